"""A stored state must open in every later release. Add samples; never change or remove one.

tests/upgrade has the state of release 0.1.0.
"""

import json
from pathlib import Path

import pytest

from damwatch.monitor.arrivals import ARRIVALS
from damwatch.monitor.state import STATE
from tests.rig import TOP, Rig, days, moved, series

SAMPLES = sorted(Path(__file__).with_name("samples").glob("*.json"))
ADAPTERS = {"modelled": STATE, "unmodelled": STATE, "arrivals": ARRIVALS}


def stored_today():
    """With an alarm of each family that has a state of its own."""
    weir = series([8 + n % 3 / 10 for n in range(19)] + [50], channel="weir")
    rig = Rig(others={"weir": {"warning": {"high": 10}}}).feed(moved(days(1, 20), 10, 20, 8) + weir)
    states = [rig.store.checkpoint(name).state for name in (TOP, "weir")]
    states.append(rig.store.states()[f"arrivals {TOP}"])
    return dict(zip(ADAPTERS, map(json.loads, states), strict=True))


def leaves(state, path=()):
    if not isinstance(state, dict):
        return {path: json.dumps(state)}
    return {k: v for key, each in state.items() for k, v in leaves(each, (*path, key)).items()}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_nothing_of_a_stored_state_is_lost_on_reading_it(sample):
    for name, state in json.loads(sample.read_text()).items():
        read = ADAPTERS[name].validate_json(json.dumps(state))
        assert leaves(state).items() <= leaves(json.loads(ADAPTERS[name].dump_json(read))).items()


def test_the_newest_sample_has_every_field_that_is_stored_today():
    assert leaves(json.loads(SAMPLES[-1].read_text())).keys() == leaves(stored_today()).keys()
