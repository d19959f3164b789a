"""A stored state must open in every later release. Add samples; never change or remove one."""

import json
from pathlib import Path

import pytest

from damwatch.records import Alarm
from tests.rig import TOP, Rig, day, days, moved

SAMPLES = sorted(Path(__file__).with_name("samples").glob("*.json"))


def readings():
    return moved(days(1, 60), 10, 40, 8)


def before_the_stop():
    """In alarm, with a rate limit, and with the last reading still waiting for its loads."""
    early = [r for r in readings() if r.time <= day(20) or (r.time, r.channel) == (day(21), TOP)]
    return Rig(warning={"rate": 50}).feed(early), [r for r in readings() if r not in early]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_the_monitor_goes_on_from_each_stored_state(sample):
    (rig, rest), stored = before_the_stop(), json.loads(sample.read_text())
    rig.states, rig.alarms = stored["states"], {a["id"]: Alarm(**a) for a in stored["alarms"]}
    ((kind, _, raised, cleared),) = rig.restart().feed(rest).story()
    assert (kind, raised, cleared > 40) == ("bound", 10, True)
    assert [v.time for v in rig.verdicts] == [day(n) for n in range(1, 61)]


def test_the_newest_sample_has_every_field_that_is_stored_today():
    def fields(state):
        return {k: fields(v) for k, v in state.items()} if isinstance(state, dict) else None

    stored = json.loads(SAMPLES[-1].read_text())
    assert fields(stored["states"]) == fields(before_the_stop()[0].states)
