"""A simulated gravity dam of four plumb lines, which swells."""

from functools import cache

from benchmarks.gravity_dam import START, GravityDam
from damwatch.backtesting import Backtest
from damwatch.records import BEHAVIOUR, DAY, YEAR
from tests.rig import QUICK

UNTIL = START + 5 * YEAR
ONSET = UNTIL + 30 * DAY
CREST = {f"B{block}-3" for block in range(1, 5)}


@cache
def source():
    return GravityDam(blocks=4, years=6, seed=2)


@cache
def baselines():
    run = Backtest(source().dam, source().readings(), UNTIL, QUICK)
    list(run.train())
    return run.baselines


def alarms(added=None):
    run = Backtest(source().dam, source().readings(added), UNTIL, QUICK, baselines())
    run.run(run.periods(None))
    return [alarm for alarm in run.alarms.values() if alarm.kind in BEHAVIOUR]


def test_a_swelling_is_one_incident_in_which_the_crest_stands_for_the_dam():
    found = alarms(source().fault("swell", ONSET, 0))
    first = [alarm for alarm in found if alarm.raised_at == found[0].raised_at]
    assert alarms() == []
    assert {alarm.instrument for alarm in first} == CREST
    assert "had drifted further upstream with the whole dam" in first[0].when_raised["message"]
    assert "did not move" not in first[0].sentence()
    assert len({alarm.incident for alarm in found}) == 1


def test_a_sensor_that_slips_while_the_dam_swells_is_still_seen():
    swell = source().fault("swell", ONSET, 0)
    slipped = alarms(swell)[0].raised_at + 10 * DAY
    found = alarms(swell | {"B2-2": swell["B2-2"] + 0.25 * (source().times >= slipped)})
    (slip,) = [alarm for alarm in found if alarm.kind == "jump"]
    assert (slip.instrument, slip.evidence["whole_dam"]) == ("B2-2", False)
    assert slip.raised_at <= slipped + 3 * DAY
