"""The short cut through calm readings changes nothing but the time that judging takes."""

import random
from dataclasses import asdict

import pytest

from damwatch.monitor import instrument
from tests.rig import FOOT, LOADS, MIDDLE, TOP, Rig, changed, days

SPOILERS = [
    lambda size, held: lambda value, since: value + size,
    lambda size, held: lambda value, since: value + size * since / 20,
    lambda size, held: lambda value, since: value + size * (round(since) % 9 == 0),
    lambda size, held: lambda value, since: held,
    lambda size, held: lambda value, since: None,
    lambda size, held: lambda value, since: -7999 if round(since) % 5 == 0 else value,
    lambda size, held: lambda value, since: value if round(since) % 7 == 0 else None,
]


def spoiled(seed):
    dice, readings = random.Random(seed), days(1, 400)
    for _ in range(8):
        channel, first = dice.choice([TOP, TOP, MIDDLE, FOOT, *LOADS]), dice.randrange(2, 380)
        held = next(r.value for r in days(first, first) if r.channel == channel)
        change = dice.choice(SPOILERS)(dice.choice([-1, 1]) * 2 ** dice.uniform(-3, 3), held)
        readings = list(changed(readings, channel, first, first + dice.randrange(1, 60), change))
    return readings


def judged(seed):
    limits = {"warning": {"rate": 2.0}} if seed % 2 else {}
    rig = Rig.whole_line(**limits).feed(spoiled(seed))
    states = [asdict(each.state) for each in rig.engine.monitor.instruments.values()]
    alarms = [(a.instrument, a.raised_at, a.cleared_at, a.sentence()) for a in rig.of()]
    return repr(rig.verdicts), repr(states), sorted(alarms, key=repr), rig.paged()


@pytest.mark.parametrize("seed", range(8))
def test_calm_readings_get_the_verdicts_and_leave_the_state_of_the_full_checks(seed, monkeypatch):
    taken, short_cut = [], instrument.calm_verdicts

    def counted(*arguments):
        taken.extend(verdicts := short_cut(*arguments))
        return verdicts

    monkeypatch.setattr(instrument, "calm_verdicts", counted)
    quick = judged(seed)
    monkeypatch.setattr(instrument, "is_calm", lambda *_: False)
    assert len(taken) > 100
    assert quick == judged(seed)
