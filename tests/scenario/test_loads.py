"""Rain, hourly records and thermometers in the concrete."""

import numpy as np
import pytest

from damwatch.records import DAY, HOUR, YEAR
from damwatch.scenario import analogues
from damwatch.scenario.course import Course
from damwatch.scenario.past import LoadRecord, Samples
from damwatch.scenario.plan import Plan
from damwatch.scenario.predict import Scenario
from tests.model.kit import AIR, LEVEL, RAIN, TIMES
from tests.model.test_parts import TAILWATER, known

END = 4 * 365 + 1  # days that are stored
GIVEN = {"level": LEVEL, "temperature": AIR, "rainfall": RAIN, "level:tail": TAILWATER}


def recorded(times, values):
    return LoadRecord(Samples(times, values), Samples(times, values))


def test_with_a_soil_each_analogue_gives_what_its_own_loads_would_alone():
    model, times = known()[0], TIMES[END : END + 40]
    past = {name: recorded(TIMES[:END], values[:END]) for name, values in GIVEN.items()}
    plan = Plan(times, {"level": Samples(times, LEVEL[END : END + 40])})
    scenario = Scenario({"PL1": model}, past, plan)
    found = scenario.predictions()["PL1"].columns
    each = []
    for shift in analogues.shifts(4):
        loads = {name: course.series(shift) for name, course in scenario.courses.items()}
        each.append(model.predict(model.factors.at(loads, times)))
    np.testing.assert_allclose(found["expected"], np.mean(each, axis=0), atol=1e-9)
    assert (found["upper"] - found["expected"] > 2.576 * np.std(each, axis=0)).all()


def test_a_rain_gauge_that_is_silent_while_dry_is_dry_until_the_other_loads_end():
    wet = np.flatnonzero(RAIN[: END - 30])
    past = {
        "level": recorded(TIMES[:END], LEVEL[:END]),
        "rainfall": recorded(TIMES[wet], RAIN[wet]),
    }
    times = TIMES[END : END + 100]
    series = Course("rainfall", past, Plan(times, {}), times).series(365 * DAY)
    totals = series.total(TIMES[[END - 30, END - 1]], TIMES[[END - 1, END + 99]])
    np.testing.assert_allclose(totals, [0, RAIN[END - 365 : END - 265].sum()])


def test_a_past_year_keeps_its_season_and_its_time_of_day_however_long_the_plan():
    def air(times):
        return 10 * np.sin(2 * np.pi * times / YEAR) + 4 * np.sin(2 * np.pi * times / DAY)

    stored = np.arange(0, 2.3 * YEAR, HOUR)
    times = stored[-1] + np.arange(6 * HOUR, 5 * YEAR, 30 * HOUR)
    course = Course(
        "temperature", {"temperature": recorded(stored, air(stored))}, Plan(times, {}), times
    )
    assert course.years.count == 2
    assert course.series(365 * DAY).at(times)[:, 0] == pytest.approx(air(times), abs=0.4)


def test_a_thermometer_in_the_concrete_is_left_for_the_model_to_estimate():
    name, times = "temperature:T1", TIMES[END : END + 40]
    course = Course(name, {name: recorded(TIMES[:END], AIR[:END])}, Plan(times, {}), times)
    assert (course.gaps, course.series(0).end) == ([], TIMES[END - 1])
