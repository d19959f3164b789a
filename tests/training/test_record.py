"""What training makes of its record: where the dam stood, steps, noisy stretches and flows."""

from dataclasses import replace

import numpy as np
import pytest

from damwatch.backtesting import Backtest
from damwatch.config.training import Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.model.calibration import BAND
from damwatch.records import BEHAVIOUR, DAY, Reading, iso
from damwatch.training.fit import fit
from damwatch.training.history import Archive, History
from damwatch.training.replay import Replay, residuals, rows
from damwatch.training.stacking import stack
from tests.model.kit import LATER, LEVEL, TIMES, TRAINING, scatter, series
from tests.rig import QUICK

DAYS = TIMES / DAY


def gauge(added):
    return History("PZ1", TIMES, LEVEL + scatter(1, 0.1) + added, {"level": series("level", LEVEL)})


def tried(record):
    """The model, its later residuals, and its band's first half-width."""
    model, later = fit(record.only(TRAINING), QUICK), record.only(LATER)
    return model, residuals(model, later), BAND * model.expect(rows(model, later))[0].sigma


def test_predictions_start_from_where_the_dam_stood_and_make_no_trend_of_that():
    _, left, _ = tried(gauge(np.clip((DAYS - 1300) / 300, 0, 1)))
    assert abs(left[:60].mean()) < 0.15
    assert abs(left[-60:].mean()) < 0.4


@pytest.mark.parametrize("added", [3, 0.3 * (LEVEL - LEVEL.min())], ids=["offset", "gain"])
def test_a_step_is_named_and_is_not_taken_for_noise(added):
    model, left, band = tried(gauge(added * (DAYS >= 1095)))
    ((kind, since, _, size),) = model.record.changes
    assert (kind, since) == ("step", 1095 * DAY)
    assert size == pytest.approx(np.mean(added), rel=0.2)
    assert iso(since)[:10] in model.record.remarks[0]
    assert np.abs(left).mean() < 0.2
    assert band < 1.5 * tried(gauge(0))[2]


def test_a_noisy_stretch_is_named_and_does_not_widen_the_band():
    model, _, band = tried(gauge(scatter(2, 0.5) * ((DAYS > 700) & (DAYS < 1200))))
    ((kind, since, until, _),) = model.record.changes
    assert (kind, since / DAY, until / DAY) == (
        "scatter",
        *(pytest.approx(n, abs=40) for n in (700, 1200)),
    )
    assert band < 1.5 * tried(gauge(0))[2]


def test_a_sound_or_steadily_drifting_record_has_no_remark():
    assert not tried(gauge(0))[0].record.changes
    assert not tried(gauge(DAYS / 200))[0].record.changes


@pytest.mark.parametrize("combiner", ["linear", "vote", "bma", "mlp", "lightgbm"])
def test_no_combiner_adds_an_offset_that_it_saw_in_forward_errors(combiner):
    rng = np.random.default_rng(0)
    truths = list(rng.normal(0, 5, (4, 100)))
    opinions = [y[:, None] - 2 + rng.normal(0, 0.3, (100, 2)) + [0, 0.5] for y in truths]
    stacked = stack(Training(combiners=[combiner]), ["hst", "rf"], opinions, truths)
    assert stacked.combiner.predict(np.array([[7.0, 7.0]])) == pytest.approx(7)


def test_a_flows_band_stays_above_zero_so_that_a_blocked_drain_leaves_it():
    flow = (LEVEL - LEVEL.min() + 2) * np.exp(scatter(3, 0.5)) / 5
    flow[-100:] = 0.01 * (np.arange(100) % 3)
    channels = {"level": LEVEL, "weir": flow}
    readings = [
        Reading(name, *sample)
        for name, values in channels.items()
        for sample in zip(TIMES.tolist(), values.tolist(), strict=True)
    ]
    dam = Dam(loads=Loads(level="level"), instruments={"weir": Instrument(unit="l/s")})
    record = Archive(dam, readings).record("weir", readings)
    model, later = fit(record.only(TRAINING), QUICK), record.only(LATER)
    expected = model.expect(rows(model, later))
    assert min(each.expected - BAND * each.sigma for each in expected) < 0
    assert min(each.expected - BAND * each.facing(0).sigma for each in expected) > 0
    assert Replay(model, later, 0.4).in_alarm[-50:].all()
    assert not fit(replace(record.only(TRAINING), flow=False), QUICK).calibration.floor
    run = Backtest(dam, sorted(readings, key=lambda r: r.time), later.times[0] - 1, QUICK)
    run.baselines["weir"] = model
    run.run(run.periods(None))
    alarms = [alarm for alarm in run.alarms.values() if alarm.kind in BEHAVIOUR]
    assert min(alarm.lower for alarm in alarms) > 0
    assert not any("band -" in alarm.message for alarm in alarms)
