from dataclasses import replace

import numpy as np
import pytest

from damwatch.config.training import Training
from damwatch.dam import Dam, Instrument, Loads
from damwatch.demo.simulate import simulate
from damwatch.records import DAY, YEAR, Alarm, Exclusion, Reading
from damwatch.training import fleet, gate
from damwatch.training.drill import drill
from damwatch.training.fit import fit
from damwatch.training.folds import forward, rmse
from damwatch.training.history import Archive, TooLittleHistory
from damwatch.training.replay import residuals, rows
from tests.rig import MIDDLE, QUICK, TOP, TRAINED, changed, day, history, model, simulation


def later(until=700):
    record = history(until=day(until))
    return record.only(record.times > TRAINED)


def error(fitted, record=None):
    return rmse(residuals(fitted, record or later()))


def test_folds_only_ever_look_forward_and_cover_the_later_record():
    folds = forward(np.arange(1000) * DAY, 4)
    assert all(fold.past == slice(0, fold.next.start) for fold in folds)
    assert [fold.next.stop for fold in folds] == [*(fold.next.start for fold in folds[1:]), 1000]


def test_the_same_data_and_seed_give_the_same_version():
    weekly, training = history().only(slice(None, None, 7)), Training(budget=0.15)
    assert fit(weekly, training).version == fit(weekly, training).version


def test_the_band_holds_what_it_promises_over_many_dams():
    scores = []
    for seed in range(8):  # errors last for months, so one dam's two years prove little
        dam = simulate(8, seed=seed)
        record = Archive(dam.dam, dam.readings()).record(TOP, dam.readings())
        record = record.only(slice(None, None, 7))
        fitted, tested = fit(record.only(slice(313)), QUICK), record.only(slice(313, None))
        sigma = np.array([each.sigma for each in fitted.expect(rows(fitted, tested))])
        scores += (residuals(fitted, tested) / sigma).tolist()
        assert sigma[-20:].mean() > sigma[:20].mean()
    assert np.mean(np.abs(scores) < 2.576) > 0.95
    assert rmse(np.array(scores)) > 0.6


def test_spikes_do_not_bend_the_fit_or_blow_up_the_band():
    values = history().values.copy()
    values[::97] += 30
    spiked, x = fit(replace(history(), values=values), QUICK), rows(model(), later())
    assert rmse(spiked.predict(x) - model().predict(x)) < 0.25
    assert spiked.expect(x)[0].sigma < 1.5 * model().expect(x)[0].sigma


def test_a_dam_that_really_swells_gets_a_lasting_trend():
    def swelling(record):
        return replace(record, values=record.values + 2.0 * (record.times - TRAINED) / YEAR)

    assert error(fit(swelling(history()), QUICK), swelling(later())) < 1.5 * error(model())


def test_rain_is_used_where_it_is_measured():
    rng, times = np.random.default_rng(0), np.arange(1500) * DAY
    rain, level = (
        rng.exponential(12, 1500) * (rng.random(1500) < 0.2),
        100 + 5 * np.sin(times / 9e6),
    )
    flow = (
        level / 10 + np.convolve(rain, 0.1 * 0.7 ** np.arange(20))[:1500] + rng.normal(0, 0.1, 1500)
    )
    channels = {"level": level, "rain": rain, "weir": flow}
    readings = [
        Reading(k, t, v) for k, vs in channels.items() for t, v in zip(times, vs, strict=True)
    ]
    errors = []
    for loads in Loads(level="level", rainfall="rain"), Loads(level="level"):
        record = Archive(Dam(loads=loads, instruments={"weir": Instrument()}), readings).record(
            "weir", readings
        )
        errors.append(error(fit(record.only(slice(1200)), QUICK), record.only(slice(1200, None))))
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize(
    "odd",
    [
        pytest.param(lambda h: h.only(slice(0, 730, 30)), id="two years, monthly"),
        pytest.param(lambda h: h.only(slice(365)), id="one year"),
        pytest.param(lambda h: replace(h, values=0 * h.values + 3), id="it never moves"),
        pytest.param(lambda h: replace(h, values=h.values.round(-1)), id="coarse"),
        pytest.param(lambda h: replace(h, values=h.values * 1e-6), id="tiny units"),
        pytest.param(lambda h: h.only(np.r_[0, 2000:2030]), id="one early reading"),
    ],
)
def test_odd_records_still_give_finite_bands(odd):
    record = odd(history())
    fitted = fit(record.only(slice(None, None, 1 + len(record.times) // 400)), Training(budget=0.1))
    table = np.array(fitted.expect(rows(fitted, later())))
    assert np.isfinite(table).all()
    assert (table[:, 1] > 0).all()


def test_less_than_a_year_is_too_little():
    with pytest.raises(TooLittleHistory, match="300 usable readings over 299 days"):
        fit(history().only(slice(300)), QUICK)


def test_a_thermometer_fitted_lately_is_done_without():
    past = [
        r for r in simulation().readings(end=TRAINED) if r.channel != "air" or r.time > day(-200)
    ]
    record = Archive(simulation().dam, past).record(TOP, past)
    assert (list(record.loads), len(record.times)) == (["level"], len(history().times))


def test_readings_in_alarm_invalid_excluded_or_without_a_level_never_train():
    past = changed(simulation().readings(end=TRAINED), TOP, -500, -498, lambda *_: -7999)
    past = list(changed(past, "reservoir", -400, -390, lambda *_: 0.0))
    archive = Archive(simulation().dam, past, exclusions=[Exclusion("air", day(-300), day(-299))])
    alarms = [
        Alarm("a", TOP, "jump", "warning", day(-200), "", day(-198), model="v1"),
        Alarm("d", TOP, "jump", "critical", day(-250), "seen with no model", day(-220)),
        Alarm("e", TOP, "limit", "critical", day(-260), "", day(-255), withdrawn=True),
        Alarm("b", MIDDLE, "jump", "warning", day(-150), ""),
        Alarm("c", TOP, "drift", "warning", day(-10), ""),
    ]
    kept = archive.sound(archive.record(TOP, past), alarms).times
    left_out = {round((time - TRAINED) / DAY) for time in set(history().times) - set(kept)}
    periods = (-500, -498), (-399, -390), (-300, -299), (-201, -198), (-100, 0)
    assert left_out == {n for first, last in periods for n in range(first, last + 1)}


def test_the_gate_takes_a_better_model_and_refuses_a_worse_or_a_blunter_one():
    recent, good = later(60), model()
    good = good.shifted(0, np.mean(residuals(good, recent)))
    worse = good.shifted(0, 1.0)
    blunt = replace(
        good, calibration=good.calibration._replace(scale=9 * good.calibration.scale, calm=900)
    )
    assert gate.rule(good, worse, worse, recent, 0.5).passed
    assert gate.rule(worse, good, good, recent, 0.5).reason.startswith("it does worse")
    assert gate.rule(blunt, good, good, recent, 0.5).reason.startswith("it catches 0 injected")


def test_a_candidate_never_trains_on_the_readings_that_judge_it():
    job = fleet.Job(history(until=day(400)), 0.5, model(), model())
    (outcome,) = fleet.train([job], QUICK)
    assert outcome.model.record.trained_until == day(339)
    assert "61 held-out readings" in outcome.reason


def test_one_instruments_failure_does_not_stop_the_rest():
    broken = replace(history(), values=history().values[:-1])
    jobs = [fleet.Job(each, 0.5) for each in (broken, history().only(slice(9)), history())]
    assert [o.result for o in fleet.train(jobs, QUICK)] == ["failed", "waiting", "first"]


def test_a_drill_finds_a_noisier_instrument_less_sensitive():
    calm = history(until=day(730))  # the two years before are mostly in alarm, which voids trials
    noisy = replace(
        calm, values=calm.values + np.random.default_rng(0).normal(0, 1.5, len(calm.times))
    )
    fine, coarse = (drill(record, QUICK, 0.5, 0.5, None) for record in (calm, noisy))
    assert fine.drift.size < coarse.drift.size / 2
    assert 0.3 < fine.step.size < coarse.step.size / 2
    assert fine.step.days <= 2
    assert 30 < fine.drift.days < fine.drift_days


def test_a_drill_shows_what_sharing_the_dams_allowance_costs():
    found = drill(history(), QUICK, 0.002, 0.4, None)
    assert found.unshared.step.size < found.step.size
    assert found.unshared.drift.size <= found.drift.size
    assert "did not share the dam's allowance" in found.told("mm")


def test_a_frozen_stretch_of_the_history_does_not_train():
    past = list(changed(simulation().readings(end=TRAINED), TOP, -500, -411, lambda *_: 12.34))
    archive = Archive(simulation().dam, past)
    assert len(archive.sound(archive.record(TOP, past), []).times) == len(history().times) - 90


def test_an_unrecorded_change_of_zero_in_the_history_is_named():
    stepped = replace(history(), values=history().values + 5 * (history().times >= day(-400)))
    sound, odd = fleet.train([fleet.Job(history(), 0.5), fleet.Job(stepped, 0.5)], QUICK)
    assert "steps by" not in sound.reason
    assert "on 2014-11-26" in odd.reason
