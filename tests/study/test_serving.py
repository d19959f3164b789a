"""Every learner and combiner in the daemon: fitted, saved, loaded, watching and explained."""

from typing import get_args

import pytest

from damwatch.backtesting import Backtest
from damwatch.config.training import Combiner, Member, Training
from damwatch.demo.simulate import simulate
from damwatch.records import DAY, YEAR
from tests.sites import shifted
from tests.study.kit import NAME

# Soft voting gives every member a share, so each is really asked.
STACKS = [([member], "vote") for member in get_args(Member)]
STACKS += [(["stepwise", "bp"], combiner) for combiner in get_args(Combiner)]


@pytest.mark.parametrize(("members", "combiner"), STACKS, ids=str)
def test_a_saved_model_raises_and_explains_the_alarm_for_a_step(members, combiner, tmp_path):
    simulation = simulate(3.15, every=5 * DAY, stations=1)
    until = simulation.times[0] + 3 * YEAR
    step = until + 15 * DAY
    readings = shifted(simulation.readings(), NAME, step, float("inf"), 25)
    training = Training(members=members, combiners=[combiner], budget=0.05, jobs=1)
    trained, served = (Backtest(simulation.dam, readings, until, training) for _ in range(2))
    list(trained.train())
    trained.save(tmp_path)
    served.load(tmp_path)
    for run in trained, served:
        run.run(run.periods(None))

    model = served.baselines[NAME]
    assert (list(model.ensemble.members), model.record.combiner) == (members, combiner)
    assert [v.expected for v in served.verdicts] == [v.expected for v in trained.verdicts]
    alarm = next(a for a in served.alarms.values() if a.kind in ("bound", "jump"))
    assert step <= alarm.raised_at <= step + 10 * DAY
    assert alarm.base_value + sum(alarm.attributions.values()) == pytest.approx(alarm.expected)
