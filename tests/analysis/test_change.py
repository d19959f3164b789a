import pandas as pd
import pytest

from tests.analysis.kit import ODD, QUAKE, STEP, WEATHER


def across(site, *arguments):
    (found,) = site.listed("before-after", *arguments)
    return found


def test_the_station_that_moved_leads_and_the_others_moved_no_more_than_the_weather(site):
    found = across(site, QUAKE)
    moved, *others = found["changes"]
    assert moved["instrument"] == "middle"
    assert moved["size"]["value"] == pytest.approx(STEP, abs=WEATHER)
    assert moved["size"]["sign"] == -1
    assert [each["size"]["value"] for each in others] == pytest.approx([0, 0], abs=2 * WEATHER)
    assert moved["before"]["end"] < QUAKE < moved["after"]["start"]
    assert found["unknown"] == {"weir": "has no model"}
    assert "Not compared: weir" in found["summary"]
    assert site.get("/api/before-after", time=QUAKE) == found


def test_quiet_dates_seldom_stand_out(site):
    dates = pd.date_range("2012-01-01", "2016-10-01", freq="61D").strftime("%Y-%m-%d")
    found = [site.get("/api/before-after", time=day, instrument=ODD)["changes"] for day in dates]
    assert sum(own["size"]["sign"] != 0 for (own,) in found) <= 0.15 * len(dates)


def test_an_event_that_lasts_is_left_out_of_both_windows(site):
    moved = across(site, "2015-05-01", "--until", "2015-07-31", "--window", "14d")["changes"][0]
    assert "2015-04-16" < moved["before"]["start"] < moved["before"]["end"] < "2015-05"
    assert "2015-07-31" < moved["after"]["start"] < moved["after"]["end"] < "2015-08-15"


def test_the_first_reading_after_an_event_is_enough_and_may_be_a_spike(site):
    last = site.store.newest_verdict("middle")
    value, day = last.expected + 20, "2017-01-02"
    (site.folder / "new.csv").write_text(f"time,reservoir,air,middle\n{day},1868,5,{value}\n")
    site.run("import", site.folder / "new.csv", "--yes")
    said = site.run("before-after", "2017-01-01T12:00")
    assert "1 changed clearly: middle +" in said
    assert "may be a spike" in said
    assert "crest has no usable reading in the year after the event" in said


def test_a_long_outage_is_bridged_and_named(site):
    site.run("void", "middle", "--from", "2015-03-01", "--to", QUAKE, "--reason", "out", "--yes")
    said = site.run("before-after", QUAKE)
    assert "changed clearly: middle -" in said
    assert "middle: It was last read 10" in said


def test_an_offset_that_hides_a_movement_is_named(site):
    (raw,) = across(site, QUAKE, "--instrument", "middle")["changes"]
    site.run("offset", "middle", "--since", QUAKE, "--amount", -STEP, "--reason", "new", "--yes")
    (offset,) = across(site, QUAKE, "--instrument", "middle")["changes"]
    assert offset["size"]["value"] == pytest.approx(raw["size"]["value"] - STEP, abs=0.01)
    said = site.run("before-after", QUAKE)
    assert f"middle: An offset of +3 on {QUAKE} is in the readings" in said


@pytest.mark.parametrize("time", ["1990-01-01", "2030-01-01"])
def test_an_event_outside_the_record_is_never_called_harmless(site, time):
    assert "nothing can be said of a movement" in site.run("before-after", time)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"time": "the quake"}, "the quake"),
        ({"time": QUAKE, "until": "2015-01-01"}, "ends before it starts"),
        ({"time": QUAKE, "window": "30"}, "not a duration"),
        ({"time": QUAKE, "window": "0d"}, "window must be"),
        ({"time": QUAKE, "window": "9y"}, "at most a year"),
    ],
)
def test_a_bad_question_gets_its_cause(site, query, cause):
    options = [f"--{key}={value}" for key, value in query.items() if key != "time"]
    assert cause in site.run("before-after", query["time"], *options, status=1)
    assert cause in site.get("/api/before-after", 400, **query)["detail"]
    page = site.get("/analysis/before-after", **query)
    assert cause in page
    assert f'value="{query["time"]}"' in page


def test_the_page_and_the_file_have_the_table_and_keep_names_as_text(site):
    site.run("before-after", QUAKE, "--out", site.folder / "event.html")
    file = (site.folder / "event.html").read_text().partition("<body>")[2]
    for page in file, site.get("/analysis/before-after", time=QUAKE):
        assert "changed clearly: middle -" in page
        assert "further upstream" in page
        assert page.count('class="chart"') == 4
        assert ODD not in page
