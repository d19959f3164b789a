import re

import pytest

from damwatch.records import Reading
from tests.analysis.kit import ODD


def test_a_year_with_an_open_alarm_says_so_first_and_has_every_part(site):
    said, page = site.report("--year", 2015)
    assert said.startswith("The dam needs attention: at the end of the period")
    assert "middle: a critical alarm of 2015-06-1" in said
    assert "crest has drifted further downstream since 2010-01-01, by +1." in said
    assert "middle shows a step of -" in said
    assert "Not judged, for lack of a valid reading: weir" in said
    headings = "Conclusion", "Incidents", "Drift", "The parts of", "Amendments", "Line A, radial"
    places = [page.index(f"<h2>{heading}") for heading in headings]
    assert places == sorted(places)
    assert page.count("Response to the level") == 3
    assert ODD not in page


def test_a_past_year_quotes_its_own_last_reading_and_gives_no_all_clear_in_an_alarm(site):
    said, page = site.report("--year", 2015)
    last = site.exported("--instrument", "middle", "--to", "2015-12-31").iloc[-1]
    day, value, size = re.search(
        r"On (\S+) it read (\S+) mm, which is (\S+) mm further up", said
    ).groups()
    assert "2015-12-27" < day < "2016"
    assert (float(value), -float(size)) == pytest.approx(
        (last.observed, last.observed - last.expected), abs=0.051
    )
    assert not re.search("no drift can be told at .*middle", said)
    assert "Arch, the year 2015" in page


def test_the_years_that_a_model_trained_on_are_not_called_sound(site):
    said, _ = site.report("--year", 2012, "--instrument", ODD)
    assert said.startswith("This report cannot say whether the dam behaved as expected")
    assert f"Not judged, since the model was trained on these same readings: {ODD}" in said


def test_a_quiet_instrument_does_not_vouch_for_the_dam(site):
    said, _ = site.report("--year", 2014, "--instrument", ODD)
    assert said.startswith(f"{ODD} behaved as the loads explain")
    assert "leaves out the dam's 3 other instruments" in said
    said, _ = site.report("--year", 2014, "--instrument", ODD, "--instrument", "weir")
    assert "the dam was not fully judged: 1 of 2 instruments" in said.splitlines()[0]


def test_a_period_with_a_long_gap_is_judged_only_in_part(site):
    site.run("void", ODD, "--from", "2014-07-01", "--to", "2014-12-31", "--reason", "x", "--yes")
    said, page = site.report("--year", 2014, "--instrument", ODD)
    assert "not fully judged" in said.splitlines()[0]
    assert f"Judged for only part of the period: {ODD} (5" in said
    assert "<td>void" in page


def test_a_stored_reading_that_waits_to_be_judged_withholds_the_all_clear(site):
    site.store.add([Reading("foot", 1.4e9, 99)], now=0)
    said, _ = site.report("--year", 2014, "--instrument", ODD)
    assert "still wait to be judged" in said.splitlines()[0]


def test_a_year_is_given_alone(site):
    assert "--year alone" in site.run("report", "--year", 2014, "--last", "1y", status=1)
