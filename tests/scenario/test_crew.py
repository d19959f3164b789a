import re

import numpy as np
import pandas as pd
import pytest

from damwatch.records import Alarm, Event, Offset, Verdict
from tests.rig import TOP, TRAINED
from tests.scenario.kit import command, predicted, table, trained

DRAWDOWN = "--drawdown", 15, "--over", "30d"


def sheet(site, *arguments):
    """The page, and the cells of its one table."""
    path = site.folder / "crew.html"
    assert command(site, *arguments, "--table", path) == 0
    page = path.read_text()
    rows = re.findall(r"<tr>\n(.*?)</tr>", page, re.DOTALL)
    cells = [re.findall(r"<t[dh] .*?</t[dh]>|<td>.*?</td>", row)[:5] for row in rows]
    cells = [[re.sub(r"<[^>]+>", "", cell) for cell in row] for row in cells]
    return page, pd.DataFrame(cells, columns=["level", "date", "low", "expected", "high"])


def numbers(cells):
    return cells.str.rstrip("L!*").astype(float)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def plain(site):
    return sheet(site, *DRAWDOWN)[1]


def test_a_drawdown_has_a_row_for_each_metre_with_the_band_of_predict(site, plain):
    first = table(0, 0).reservoir.item()
    metres = np.arange(np.floor(first), first - 15, -1)
    np.testing.assert_allclose(numbers(plain.level), [first, *metres, first - 15], atol=0.005)
    out = site.folder / "out.csv"
    assert command(site, *DRAWDOWN, "--out", out) == 0
    daily = pd.read_csv(out).query("instrument == @TOP")
    for cells, column in ("low", "lower"), ("expected", "expected"), ("high", "upper"):
        between = np.interp(first - numbers(plain.level), np.linspace(0, 15, 31), daily[column])
        np.testing.assert_allclose(numbers(plain[cells]), between, atol=0.1)


def test_a_file_of_turning_points_gives_the_levels_between_them_and_rows_in_a_pause(site):
    points = table(0, 80).iloc[[0, 10, 70, 80]][["reservoir"]]
    predicted(site, points.assign(reservoir=[1870, 1860, 1860, 1870]))
    _, rows = sheet(site, site.folder / "plan.csv")
    levels = list(numbers(rows.level))
    assert levels == [*range(1870, 1860, -1), *[1860] * 7, *range(1861, 1871)]


def test_one_row_of_weather_alone_gives_one_row_by_its_date(site):
    table(1, 1)[["air"]].to_csv(plan := site.folder / "plan.csv")
    assert command(site, plan, "--table", site.folder / "crew.html") == 0
    page = (site.folder / "crew.html").read_text()
    assert (page.count('<td class="when"><time>2016-01-01'), "Level, m" in page) == (1, False)


def test_a_fixed_limit_comes_before_the_band_and_a_plan_that_passes_it_says_so(plain, tmp_path):
    limit = round(float(numbers(plain.expected).median())) + 0.125
    more = f"instruments.{TOP}.warning = {{ low = {limit}, rate = 2 }}"
    page, rows = sheet(trained(tmp_path, more), *DRAWDOWN)
    np.testing.assert_allclose(numbers(rows.low), np.maximum(numbers(plain.low), limit))
    assert list(rows.low.str.endswith("L")) == list(numbers(plain.low) < limit)
    assert list(rows.expected.str.contains("!")) == list(numbers(plain.expected) < limit)
    assert "expected to pass a fixed limit" in page
    assert f"Warning: below {limit} or a change of more than 2 in a day." in page


def test_the_numbers_are_as_the_crew_reads_them_before_sign_scale_and_offsets(plain, tmp_path):
    more = f"instruments.{TOP}.sign = -1\ninstruments.{TOP}.scale = 0.1"
    site = trained(tmp_path, f"{more}\ninstruments.{TOP}.critical.high = 90")
    with site.store() as store:
        store.add_offset(Offset(TOP, TRAINED, 3.0), who="test", reason="a new sensor", now=0)
        alarm = Alarm("a1", TOP, "drift", "warning", TRAINED, "it has moved")
        store.add_event(Event("raised", alarm), now=0)
        store.add_verdicts([Verdict(TOP, TRAINED, 12, 10, 9, 11, 10, 0, "good", "v", 0)])
    page, rows = sheet(site, *DRAWDOWN)
    for raw, own in ("low", "high"), ("expected", "expected"), ("high", "low"):
        np.testing.assert_allclose(-0.1 * numbers(rows[raw]) + 3, numbers(plain[own]), atol=0.11)
    assert "Critical: below -870." in page
    assert re.search(r"It is in alarm now.* it read 20(\.0)? below the expected value", page)
