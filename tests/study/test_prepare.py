import numpy as np
import pytest

from damwatch.demo.simulate import simulate
from damwatch.model.factors import Factors
from damwatch.records import DAY, HOUR, UserError
from damwatch.study.factor_sets import table
from damwatch.study.prepare import MOST_READINGS, prepare
from damwatch.training.history import Archive
from tests.study.kit import NAME, prepared


def table_of(record):
    history, split = record.history, record.split
    return table(record, Factors.fit(record.measured, history.times[:split]))


def without(channel, days):
    return prepared(lambda day, r: None if r.channel == channel and day in days else r)


def moved(channel, days, by):
    return prepared(
        lambda day, r: r._replace(value=r.value + by) if r.channel == channel and day in days else r
    )


def levels(record):
    return record.history.loads["level"].at(record.history.times)[:, 0]


def test_a_clean_record_is_split_by_time_and_left_as_it_is():
    record = prepared()
    assert (len(record.history.times), record.split, record.notes) == (731, 584, [])
    assert (np.diff(record.history.times) == DAY).all()


def test_a_gap_in_a_load_is_bridged_in_training():
    record = without("reservoir", range(101, 120))
    found = levels(record)
    assert found[100:121] == pytest.approx(np.linspace(found[100], found[120], 21))
    assert record.notes == ["Readings whose level was filled in: 19."]


def test_a_load_left_blank_beside_an_irregular_reading_is_filled_too():
    kept = {day for day in range(731) if day % 40 in (0, 12, 24, 37, 38)}

    def change(day, r):
        return r if day in kept and (day, r.channel) != (118, "reservoir") else None

    assert "Readings whose level was filled in: 1." in prepared(change).notes


def test_a_gap_that_ends_after_training_holds_the_last_value():
    found = levels(without("reservoir", range(580, 590)))
    assert (found[580:590] == found[579]).all()


def test_a_load_is_not_guessed_for_more_than_a_month():
    assert "Readings left out for want of a load: 70." in without("air", range(100, 200)).notes


def test_a_load_that_is_mostly_missing_is_not_used():
    record = without("air", range(100, 731))
    assert (list(record.history.loads), len(record.history.times)) == (["level"], 731)
    assert record.notes == ["The temperature is known at too few readings, and is not used."]


def test_a_missing_reading_is_never_made_up():
    assert len(without(NAME, range(100, 110)).history.times) == 721


def test_a_loggers_code_is_neither_a_reading_nor_a_load():
    record = prepared(lambda day, r: r._replace(value=-9999) if day == 50 else r)
    assert min(record.history.values.min(), levels(record).min()) > -100
    assert "Readings left out as invalid: 1." in record.notes
    assert "Values of the level refused as invalid, stuck or wild: 1." in record.notes


def test_spikes_are_flagged_and_only_those_in_training_are_set_aside():
    record = moved(NAME, (200, 650), 8)
    assert np.flatnonzero(record.outliers).tolist() == [200, 650]
    assert set(range(584)) - set(record.training) == {200}
    assert len(record.history.times) == 731


def test_a_lasting_step_is_no_outlier():
    assert not moved(NAME, range(650, 731), 8).outliers.any()


def test_the_seven_spikes_of_the_moehne_record_are_found(shared):
    from benchmarks.study import cases, record

    found = record(cases()["Möhne"])
    days = found.history.times[found.outliers].astype("datetime64[s]").astype("datetime64[D]")
    assert " ".join(map(str, days)) == (
        "2017-01-17 2018-10-18 2018-10-23 2019-06-26 2019-08-26 2019-09-06 2019-10-19"
    )


def test_a_long_record_is_thinned_from_end_to_end():
    simulation = simulate(1.1, every=3 * HOUR, stations=1)
    times = prepare(Archive(simulation.dam, ()), NAME, simulation.readings(), 0.8).history.times
    assert len(times) == MOST_READINGS
    assert (times[[0, -1]] == simulation.times[[0, -1]]).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda day, r: r if day < 11 else None, "11 usable readings"),
        (lambda day, r: None if r.channel == NAME else r, "0 usable readings"),
        (lambda day, r: None if r.channel == "reservoir" else r, "0 usable readings"),
        (lambda day, r: r._replace(value=1.0) if r.channel == NAME else r, "nothing to model"),
    ],
)
def test_a_record_with_nothing_to_learn_is_refused(change, cause):
    with pytest.raises(UserError, match=cause):
        prepared(change)


def test_the_papers_sets_have_22_and_15_factors_the_first_relative_to_the_first_day():
    record = prepared()
    found = table_of(record)
    assert [len(found.sets[name]) for name in ("ensemble", "wavelet")] == [22, 15]
    assert not found.x[0, found.sets["ensemble"]].any()


def test_a_lag_is_the_level_that_many_days_before_and_a_mean_is_of_the_days_between():
    record = prepared()
    found = table_of(record)
    own = dict(zip(found.columns("ensemble"), found.x[:, found.sets["ensemble"]].T, strict=True))
    assert own["level_10d"][10:] == pytest.approx(own["level"][:-10])
    assert own["mean_level_30d"][100] == pytest.approx(own["level"][70:100].mean())


def test_no_factor_looks_ahead_even_across_a_gap():
    def x(later):
        def change(day, r):
            if r.channel == NAME or day < 640:
                return r
            return r._replace(value=r.value + later) if day >= 660 else None

        record = prepared(change)
        return table_of(record).x

    assert np.array_equal(x(0)[:660], x(3)[:660])
    assert not np.array_equal(x(0)[660], x(3)[660])
