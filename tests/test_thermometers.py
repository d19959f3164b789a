"""A thermometer that is read otherwise, fails or comes back is no movement of the dam."""

from functools import cache

import pytest

from damwatch.backtesting import Backtest
from damwatch.dam import Dam, Instrument, Loads
from damwatch.demo.simulate import START, simulate
from damwatch.records import BEHAVIOUR, DAY, HOUR
from tests.rig import QUICK, TOP

TRAINED = START + 4 * 365 * DAY
LOADS = Loads(level="reservoir", temperature="air", others={"T1": "temperature"})
DAM = Dam(loads=LOADS, instruments={TOP: Instrument()})


@cache
def readings():
    """The air is read every three hours, and the rest daily. T1 hangs beside it."""
    every = simulate(5, 3 * HOUR, stations=1, seed=4).readings()
    every += [r._replace(channel="T1") for r in every if r.channel == "air"]
    return sorted(
        (r for r in every if r.channel == "air" or r.time % DAY == 0), key=lambda r: r.time
    )


@cache
def baselines():
    run = Backtest(DAM, readings(), TRAINED, QUICK)
    list(run.train())
    return run.baselines


def judged(channel, kept):
    """`kept(days since training)` says which of the channel's later samples there are."""
    left = [
        r
        for r in readings()
        if r.channel != channel or r.time <= TRAINED or kept((r.time - TRAINED) / DAY)
    ]
    run = Backtest(DAM, left, TRAINED, QUICK, baselines())
    run.run(run.periods(None))
    return run


@pytest.mark.parametrize(
    "kept",
    [
        pytest.param(lambda days: days < 20 or days % 1 == 0, id="only at midnight"),
        pytest.param(lambda days: not 20 < days < 35, id="out for 15 days"),
        pytest.param(lambda days: not 20 < days < 140, id="out for 4 months"),
    ],
)
def test_the_airs_thermometer_raises_no_drift(kept):
    assert [a.kind for a in judged("air", kept).alarms.values() if a.kind in BEHAVIOUR] == []


def raised(run):
    return [(a.kind, a.raised_at) for a in run.alarms.values() if a.instrument == TOP]


def test_a_further_thermometer_that_fails_blinds_no_instrument():
    run = judged("T1", lambda days: days < 20)
    assert not any("unwatched" in each.quality or "stale" in each.quality for each in run.verdicts)
    assert raised(run) == raised(judged("T1", lambda _: True))
