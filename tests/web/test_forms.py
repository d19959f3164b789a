"""The page's forms and charts in Chromium, on a phone in a zone that is not the site's."""

import csv
import io
import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from damwatch.judging import catch_up
from damwatch.records import DAY, HOUR, Reading
from tests.web.kit import FITS, KEY, LAST_DRAWN, NOW, PARIS, REFRESH, browser


@pytest.fixture(scope="module")
def tab():
    with browser() as page:
        yield page


@pytest.fixture
def visit(webapp, tab):
    """Opens a page, signed in."""

    def opened(path):
        tab.goto(url + path)
        return tab

    with webapp.served() as url:
        tab.request.post(f"{url}/api/session", data={"name": "engineer", "key": KEY})
        yield opened
        tab.goto("about:blank")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_shelf_typed_for_a_warning_is_refused_once_it_is_critical(webapp, visit):
    webapp.sound()
    page = visit("/alarms/a1")
    page.get_by_text("Shelve for a while").click()
    page.get_by_label("For", exact=True).fill("4.5")
    page.get_by_label("Reason").fill("wire being cleaned")
    webapp.worsen()
    page.evaluate(REFRESH)
    expect(page.locator("#summary .state")).to_have_text("critical")
    press(page, "Shelve")
    expect(page.locator("#shelve .refusal")).to_contain_text("has become critical")
    assert webapp.state() == "unacknowledged"
    press(page, "Shelve")
    expect(page.locator("#summary")).to_contain_text("shelved by engineer, until 2024-07-03 16:16")

    page.get_by_label("Comment").fill("half done")
    page.keyboard.press("Enter")
    expect(page.locator("#story")).to_contain_text("half done")
    assert webapp.state() == "shelved"
    assert page.evaluate(FITS)


def test_an_alarm_that_grows_while_a_comment_is_typed_can_be_acknowledged_again(webapp, visit):
    webapp.sound()
    page = visit("/alarms/a1")
    press(page, "Acknowledge")
    expect(page.get_by_role("button", name="Add the comment")).to_be_enabled()
    page.get_by_label("Comment").fill("at the gallery")
    webapp.worsen()
    page.evaluate(REFRESH)
    press(page, "Acknowledge")
    expect(page.locator("#answer .refusal")).to_contain_text("has become critical")
    press(page, "Acknowledge")
    expect(page.locator("#summary")).to_contain_text("at the gallery")


def test_a_limit_alarm_leads_with_its_present_size_and_severity(webapp, request):
    limits = "instruments.weir = { unit = 'l/s', warning.high = 11, critical.high = 100 }"
    webapp.start(f"{webapp.users}\n{limits}")
    for hour, value in enumerate([12.0, 60.0, 250.0], -2):
        webapp.store.add([Reading("weir", NOW + hour * HOUR, value)], now=NOW + hour * HOUR)
        catch_up(webapp.settings)
    page = request.getfixturevalue("visit")("/")
    expect(page.locator("#listed")).to_contain_text("250 l/s, above its critical limit of 100")
    page.locator("#listed a").click()
    expect(page.locator("#summary .lead")).to_contain_text("weir reads 250 l/s")
    expect(page.locator("#chart-behaviour")).to_contain_text("critical limit, high: 100 l/s")
    assert not re.search("residual|expected", page.locator("#chart-behaviour").text_content())


@pytest.mark.parametrize("reading", ["", "web.anonymous_read = true"])
def test_a_comment_outlives_the_end_of_a_sign_in(webapp, request, reading):
    webapp.start(f"{webapp.users}\n{reading}")
    webapp.sound()
    page = request.getfixturevalue("visit")("/alarms/a1")
    page.get_by_label("Comment").fill("On my way")
    page.context.clear_cookies()
    page.evaluate(REFRESH)
    press(page, "Acknowledge")
    page.locator(".refusal").get_by_role("link", name="Sign in").click()
    page.get_by_label("Name").fill("engineer")
    page.get_by_label("Key").fill(KEY)
    press(page, "Sign in")
    expect(page.locator("header")).to_contain_text("Sign out")
    press(page, "Acknowledge")
    expect(page.locator("#story")).to_contain_text("On my way")
    assert page.locator("#answer").count() == 1


def test_a_reading_is_typed_as_a_person_would_through_a_refresh(webapp, visit):
    webapp.store.add(
        [Reading("PL2", NOW - n * DAY, 12.8 + n % 3 / 10) for n in range(1, 30)], now=0
    )
    page = visit("/")
    page.get_by_text("Enter a manual reading").click()
    page.get_by_label("Of").select_option(label="PL2, in mm")
    page.get_by_label("Time, in Europe/Paris").focus()
    page.keyboard.type("070320")
    webapp.sound()
    page.evaluate(REFRESH)
    expect(page.locator("#summary")).to_contain_text("The dam is in alarm")
    page.keyboard.type("24")
    page.keyboard.press("Tab")
    page.keyboard.type("0800A")
    expect(page.get_by_label("Time, in")).to_have_value("2024-07-03T08:00")

    press(page, "Now")
    page.get_by_label("Raw value").fill("12,905")
    press(page, "Store")
    expect(page.locator("#said")).to_contain_text("PL2 read 12.905 at 2024-07-03 11:46 CEST")
    expect(page.get_by_label("Of")).to_have_value("PL2")
    assert page.evaluate(FITS)


def test_one_answer_takes_all_that_ended_and_another_a_whole_incident(webapp, visit):
    for name in "a", "b":
        webapp.end(webapp.sound(name, severity="critical"))
    for name in "PL1", "PL2":
        webapp.sound(name, name, incident="line")
    page = visit("/alarms")
    expect(page.locator("#ended")).to_contain_text("ended, was critical")
    press(page, "Acknowledge them all")
    expect(page.locator("#ended")).to_have_count(0)
    assert [webapp.state(name) for name in ("a", "b", "PL1")] == [*["closed"] * 2, "unacknowledged"]
    page.get_by_role("link", name=re.compile("Movement at 2 stations")).click()
    press(page, "Acknowledge")
    expect(page.locator("#summary")).to_contain_text("acknowledged by engineer")
    assert webapp.state("PL1") == webapp.state("PL2") == "acknowledged"


def test_a_chart_is_in_the_sites_time_zooms_there_and_is_saved_under_its_name(webapp, visit):
    webapp.judge("PL1", [n / 100 for n in range(49)])
    readings = [Reading("PL1", v.time, v.observed) for v in webapp.store.verdicts("PL1")]
    webapp.store.add(readings, now=NOW)
    page = visit("/instruments/PL1")
    points = page.locator("#chart-behaviour .subplot.xy .point")
    points.nth(12).scroll_into_view_if_needed()
    assert page.evaluate(LAST_DRAWN) == (NOW + PARIS) * 1000
    first, last = (points.nth(n).bounding_box() for n in (12, 36))
    page.mouse.move(first["x"], first["y"])
    page.mouse.down()
    page.mouse.move(last["x"] + last["width"], first["y"], steps=3)
    page.mouse.up()
    expect(points).to_have_count(25)
    assert parse_qs(urlsplit(page.url).query)["end"][0].startswith("2024-07-03 00:")

    def saved(button, chart="behaviour"):
        with page.expect_download() as download:
            page.locator(f"#chart-{chart} + .saving").get_by_text(button).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    name, content = saved("Picture")
    assert name == "North-dam-PL1-Measured-and-expected-2024-07-01-2024-07-02.png"
    assert content.startswith(b"\x89PNG")
    rows = list(csv.DictReader(io.StringIO(saved("Data")[1].decode())))
    assert [float(row["observed"]) for row in rows] == [n / 100 for n in range(12, 37)]

    visit("/readings/PL1").locator("#chart-raw .point").first.wait_for()
    rows = list(csv.DictReader(io.StringIO(saved("Data", "raw")[1].decode("utf-8-sig"))))
    assert (rows[0]["time in Europe/Paris"], rows[0]["value"]) == ("2024-07-03T11:46:40", "0.48")
