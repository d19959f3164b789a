from datetime import timedelta

import pytest

import damwatch
from damwatch.analysis.readings import PART_COLUMNS
from tests.analysis.kit import QUAKE


@pytest.fixture
def opened(site):
    return damwatch.Site(site.folder / "config.toml")


def test_the_parts_are_those_of_export(site, opened):
    exported = site.exported("--instrument", "crest", "--from", "2015-01-01", "--to", "2015-12-31")
    found = opened.parts("crest", start="2015-01-01", end="2015-12-31")
    columns = ["observed", "level", "temperature", *PART_COLUMNS]
    assert found[columns].to_numpy() == pytest.approx(exported[columns].to_numpy(), abs=1e-5)
    assert opened.parts().index.is_monotonic_increasing
    assert opened.parts(start="2030-01-01").empty


def test_the_drifts_are_those_of_the_command(site, opened):
    (said,), found = site.listed("drift", "--instrument", "crest"), opened.drift()
    assert list(found.loc["crest", "rate":"sign"]) == list(said["rate"].values())
    assert found.summary["crest"] == said["summary"]
    assert list(found.index[found.rate.isna()]) == ["weir"]
    assert "too short" in opened.drift("crest", end="2011-01-01").summary.item()


def test_the_changes_are_those_of_the_command(site, opened):
    (said,) = site.listed("before-after", QUAKE, "--until", "2015-06-20", "--window", "20d")
    found = opened.before_after(QUAKE, until="2015-06-20", window=timedelta(days=20))
    assert list(found.index) == [*(each["instrument"] for each in said["changes"]), "weir"]
    assert list(found.loc["middle", "change":"sign"]) == list(said["changes"][0]["size"].values())
    assert found.note["weir"] == "It has no model."
    with pytest.raises(damwatch.UserError, match=r"window: .* not a duration"):
        opened.before_after(QUAKE, window="30")
