"""Models of many loads: thermometers, rain through the soil, hysteresis, and no level at all."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from damwatch.loads.soil import Soil, SoilStore, weather
from damwatch.model.explain import explain
from damwatch.model.version import Model
from damwatch.records import DAY, HOUR
from damwatch.training.fit import fit
from damwatch.training.folds import rmse
from damwatch.training.history import History
from damwatch.training.replay import residuals, rows
from tests.model.kit import (
    AIR,
    LATER,
    LEVEL,
    RAIN,
    TIMES,
    TRAINING,
    concrete,
    heated,
    scatter,
    series,
    wander,
)
from tests.rig import QUICK

DAYS = TIMES / DAY


def trained(record, training=QUICK):
    return fit(record.only(TRAINING), training)


def error(model, record):
    return rmse(residuals(model, record.only(LATER)))


@cache
def model(count):
    return trained(heated(count))


def test_thermometers_in_the_concrete_cut_the_error_and_fifty_do_not_overfit():
    assert error(model(6), heated(6)) < 0.25 * error(model(0), heated(6))
    assert error(model(50), heated(50)) < 1.2 * error(model(6), heated(6))
    assert model(50).record.loads == ["level", "temperature"]


@pytest.mark.parametrize("count", [6, 50])
@pytest.mark.parametrize(
    "spoilt",
    [
        pytest.param(lambda own: (own, slice(1800)), id="it fails"),
        pytest.param(lambda own: (own + np.maximum(DAYS - 1800, 0) / 50,), id="it drifts"),
        pytest.param(lambda own: (np.where(DAYS > 1800, own + 15, own),), id="it leaps"),
    ],
)
def test_one_spoilt_thermometer_moves_the_prediction_by_less_than_the_band(count, spoilt):
    sound, fitted = heated(count).only(LATER), model(count)
    broken = heated(count, T2=series("temperature:T2", *spoilt(concrete(count)[0][2])))
    moved = residuals(fitted, broken.only(LATER)) - residuals(fitted, sound)
    sigma = np.mean([each.sigma for each in fitted.expect(rows(fitted, sound))])
    assert rmse(moved) < sigma
    assert np.abs(moved).max() < 2.576 * sigma


@pytest.mark.parametrize(("first", "used"), [(1000, 6), (1700, 5)])
def test_a_thermometer_that_starts_late_is_used_once_it_has_seen_every_season(first, used):
    late = heated(6, T2=series("temperature:T2", concrete(6)[0][2], slice(first, None)))
    fitted = trained(late)
    assert len(fitted.record.thermometers) == used
    assert error(fitted, late) < 1.5 * error(model(6), heated(6))


def test_with_every_thermometer_gone_the_air_stands_in_and_the_band_widens():
    record, fitted = heated(6).only(LATER), model(6)
    bare = replace(record, loads={name: record.loads[name] for name in fitted.record.loads})
    with_them, without = (fitted.expect(rows(fitted, each))[0].sigma for each in (record, bare))
    assert rmse(residuals(fitted, bare)) < 1.5 * error(model(0), heated(6))
    assert without > 2 * with_them


@cache
def well():
    """It has no reservoir, and answers rain through a soil that is not the default one."""
    loads = {"temperature": series("temperature", AIR), "rainfall": series("rainfall", RAIN)}
    recharge = SoilStore(Soil(40, 1.6, 10, 5, 1.5)).at(weather(loads, TIMES))
    return History("well", TIMES, recharge[:, 4] + scatter(7, 0.02), loads)


def test_the_optimizer_finds_the_soil_of_a_well_with_no_level():
    tuned, usual = (trained(well(), QUICK.model_copy(update={"budget": n})) for n in (0.7, 0.01))
    assert usual.record.soil == Soil()._asdict()
    assert error(tuned, well()) < 0.7 * error(usual, well())


def test_the_soil_keeps_its_water_and_holds_snow_until_the_thaw():
    days = np.ones(60)
    steps = np.c_[days, 5 * days, 0 * days, np.where(np.arange(60) < 30, -10, 10)]
    recharge, _, snow, water = Soil().run(steps, 0.0, 60.0).T
    assert (recharge[:30].sum(), snow[29], snow[-1]) == (0, 150, 0)
    assert recharge.sum() + water[-1] == pytest.approx(60 + 300)


def test_the_soil_is_the_same_however_it_is_asked_and_follows_a_mended_sample():
    loads, store = {"rainfall": series("rainfall", RAIN)}, SoilStore(Soil())
    asked = TIMES[-40:] + 5 * HOUR
    one_by_one = np.vstack([store.at(weather(loads, asked[[at]])) for at in range(40)])
    np.testing.assert_allclose(one_by_one, SoilStore(Soil()).at(weather(loads, asked)), atol=1e-9)
    mended = weather({"rainfall": series("rainfall", RAIN + 50 * (DAYS == 2100))}, asked[-1:])
    np.testing.assert_allclose(store.at(mended), SoilStore(Soil()).at(mended), atol=1e-9)


def test_hysteresis_is_the_play_operator_also_after_samples_are_taken_back():
    state, play = LEVEL[0], []
    for level in LEVEL:
        state = min(max(state, level - 1), level + 1)
        play.append(state - level)
    load = series("level", np.where(DAYS < 900, LEVEL, 0))
    load.hysteresis(TIMES, 1.0)
    load.forget_from(900 * DAY)
    for time, level in zip(TIMES[900:], LEVEL[900:], strict=True):
        load.append(time, level)
    np.testing.assert_allclose(load.hysteresis(TIMES, 1.0), play)


def test_every_kind_of_load_is_learnt_saved_and_explained_by_physical_group(tmp_path):
    tail, gate, record = 10 + wander(8, 20), wander(9, 10), heated(3)
    more = {
        "level:tail_0d": tail,
        "other:gate": gate,
        "rainfall": RAIN,
        "evaporation:pan": AIR + 30,
    }
    record.loads.update({name: series(name, values) for name, values in more.items()})
    record = replace(record, values=record.values + 2 * tail - 3 * gate)
    fitted = trained(record)
    fitted.save(tmp_path / "model.npz")
    loaded, x = Model.load(tmp_path / "model.npz"), rows(fitted, record.only(LATER))
    np.testing.assert_allclose(rows(loaded, record.only(LATER)), x, atol=1e-9)
    assert error(loaded, record) < 0.3
    at = np.abs(gate[LATER]).argmax()
    base, shares = explain(loaded, x[at].tolist())
    assert base + sum(shares.values()) == pytest.approx(fitted.predict(x)[at])
    assert set(shares) == {
        *("level", "level_history", "temperature", "season", "ageing"),
        *("rain", "evaporation", "other"),
    }
    assert shares["other"] == pytest.approx(-3 * gate[LATER][at], abs=2)
