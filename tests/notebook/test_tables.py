"""Tables as people have them in notebooks."""

import pickle
import sqlite3
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import damwatch
from damwatch import UserError
from damwatch.notebook import arguments
from damwatch.records import Alarm, Event, Offset
from tests.rig import MIDDLE, QUICK, TOP, TRAINED, day
from tests.rig import model as commands_model
from tests.scenario.kit import END, predicted, table, trained

LOADS = {"level": "reservoir", "temperature": "air"}


@pytest.fixture(scope="module", autouse=True)
def quick_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arguments, "training", lambda seed, budget: QUICK)
        yield


@pytest.fixture(scope="module")
def model():
    return damwatch.fit(table(last=0), target=TOP, **LOADS)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("site"), 'site.timezone = "Europe/Rome"')


@pytest.fixture
def later():
    return table(1, 12)


def same(one, other):
    assert_frame_equal(one.reset_index(drop=True), other.reset_index(drop=True), check_dtype=False)


def test_the_model_and_its_predictions_are_those_of_the_commands(model, site, later):
    assert model.record["version"] == commands_model().version
    for loads in later[["reservoir", "air"]], later[["reservoir"]]:
        same(model.predict(loads), predicted(site, loads))
        same(model.predict(loads), damwatch.Site(site.config).model(TOP).predict(loads))


def test_an_untidy_table_gives_the_same_model_and_is_not_changed(model):
    clean = table(last=0)
    undated = clean[:1].set_axis(pd.DatetimeIndex([pd.NaT], tz="UTC"))
    blank = (clean[:3] * np.nan).assign(air=[-9999, np.inf, np.nan])
    untidy = pd.concat([blank, clean.sample(frac=1, random_state=0), clean[:9] + 1, undated])
    untidy = untidy.tz_convert("Asia/Tokyo").astype({"air": object, "reservoir": "Float64"})
    untidy["remark"], untidy["air"] = "read by hand", untidy["air"].map(str)
    before = untidy.copy(deep=True)
    assert damwatch.fit(untidy, TOP, **LOADS).record == model.record
    assert_frame_equal(untidy, before)


@pytest.mark.parametrize(
    "index",
    [
        lambda times: times.tz_localize(None),
        lambda times: times.tz_convert("America/Lima"),
        lambda times: times.as_unit("s"),
        lambda times: times.tz_localize(None).to_period("D"),
        lambda times: pd.Index(times.date),
        lambda times: times.strftime("%Y-%m-%d"),
        lambda times: times.tz_convert("Europe/Rome").map(pd.Timestamp.isoformat),
    ],
)
def test_any_index_of_times_gives_the_same_values_on_that_index(model, later, index):
    given = later.set_axis(index(later.index))
    found = model.predict(given)
    assert found.index.equals(given.index)
    same(found, model.predict(later))


def test_rows_keep_their_order_and_each_gets_its_times_value(model, later):
    rows = [5, 0, 5, *range(11, -1, -1)]
    same(model.predict(later.iloc[rows]), model.predict(later).iloc[rows])
    undated = model.predict(later.set_axis(later.index.where(np.arange(12) < 11)))
    assert list(undated.expected.isna()) == [False] * 11 + [True]
    assert list(model.predict(later[:0])) == list(undated)


def test_times_before_the_loads_have_no_prediction(model):
    early = pd.DataFrame({"reservoir": 1850.0}, index=pd.to_datetime(["2001-01-01"]))
    assert list(model.predict(early).quality) == ["no_loads"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: t.reset_index(), "the index must hold times"),
        (lambda t: t.set_axis(t.index.strftime("%d/%m/%Y")), "pandas.to_datetime"),
        (lambda t: t["air"], "not a Series"),
        (lambda t: t[[TOP]], 'no column "reservoir", "air"'),
        (lambda t: t[["air", "air"]], 'two columns named "air"'),
        (lambda t: t.assign(air="mild"), 'air at 2016-01-01.*"mild" is not a number'),
        (lambda t: t.rename(columns={"reservoir": "lake"}), 'no value of the level.*"lake"'),
        (lambda t: t * np.nan, "no value of a load"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(model, later, spoil, cause):
    with pytest.raises(UserError, match=cause):
        model.predict(spoil(later))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "at least one load"),
        ({"level": TOP}, "a column of its own"),
        ({"level": "lake"}, 'no column "lake"'),
        ({"loads": {"air": "heat"}}, "air: Input should be 'level'"),
        ({"level": "reservoir", "timezone": "Rome"}, "not a time zone"),
        ({"level": "reservoir"}, "a model needs 20 over 360 days"),
    ],
)
def test_arguments_that_give_no_model_are_refused_with_the_cause(later, given, cause):
    with pytest.raises(UserError, match=cause):
        damwatch.fit(later, TOP, **given)


def test_a_night_on_which_the_clocks_change_is_settled_by_the_order_of_the_rows(site):
    model = damwatch.Site(site.config).model(TOP)
    night = pd.date_range("2016-10-30", periods=6, freq="h", tz="Europe/Rome")
    plan = pd.DataFrame({"reservoir": range(1850, 1856), "air": 5}, index=night)
    same(model.predict(plan.tz_localize(None)), model.predict(plan))
    with pytest.raises(UserError, match="skipped or repeated"):
        model.predict(plan.tz_localize(None)[:3])


def test_a_saved_or_pickled_model_predicts_the_same_in_its_zone(site, later, tmp_path):
    model, plan = damwatch.Site(site.config).model(TOP), later[["reservoir"]].tz_localize(None)
    model.save(path := tmp_path / "top.model")
    for loaded in damwatch.Model.load(str(path)), pickle.loads(pickle.dumps(model)):
        assert_frame_equal(loaded.predict(plan), model.predict(plan))
        assert repr(loaded) == repr(model)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="is damaged"):
        damwatch.Model.load(path)


def test_a_site_is_read_while_another_connection_writes_and_can_write_nothing(tmp_path):
    made = trained(tmp_path, f"instruments.{TOP}.sign = -1")
    site, period = damwatch.Site(made.config), {"start": date(2015, 12, 29), "end": "2015-12-31"}
    with made.store() as store:
        store.add_offset(Offset(TOP, TRAINED, 2.0), who="test", reason="a new sensor", now=0)
        alarm = Alarm("a1", TOP, "drift", "warning", TRAINED, "it has moved")
        store.add_event(Event("raised", alarm), now=0)
        with store.transaction():
            store.add_offset(Offset(TOP, day(-9), 50.0), who="test", reason="not yet", now=0)
            readings, raw = site.readings(**period), site.readings(TOP, raw=True, **period)
    assert list(readings) == ["reservoir", "air", TOP, MIDDLE]
    assert list(readings.index) == list(table(-2, 0).index)
    np.testing.assert_allclose(raw[TOP], table(-2, 0)[TOP])
    np.testing.assert_allclose(readings[TOP], [0, 0, 2] - raw[TOP])
    (row,) = site.alarms().itertuples()
    assert (row.raised_at, row.cleared_at, row.message) == (END, pd.NaT, "it has moved.")
    assert site.alarms(MIDDLE).empty
    assert site.verdicts().empty
    with made.store(read_only=True) as store, pytest.raises(sqlite3.OperationalError):
        store.set_cursor("any", "1")


def test_a_site_with_no_store_is_not_given_one(site, tmp_path):
    (tmp_path / "config.toml").write_text(site.config.read_text())
    with pytest.raises(UserError, match="there is no store"):
        damwatch.Site(tmp_path / "config.toml").readings()
    assert not (tmp_path / "state").exists()
