"""Headless Chromium, on a phone's screen, with the real daemon and a real broker."""

import re

from playwright.sync_api import expect

from damwatch.demo.simulate import START, simulate
from damwatch.records import DAY
from tests.running import Service
from tests.sites import Site, message, shifted
from tests.web.kit import FITS, KEY, USERS, browser

TRAINED = START + 3 * 365 * DAY
COMMENT = "<b>On my way</b>"


def test_a_published_movement_is_acknowledged_on_the_page_and_audited_after_a_restart(
    tmp_path, mosquitto
):
    simulation = simulate(3.1, stations=1)
    site = Site(tmp_path / "site", ["PL13-1"]).train(simulation.readings(end=TRAINED))
    site.configure(f'{USERS}\ninstruments.PL13-1.silent_after = "100y"', broker=mosquitto)
    live = simulation.readings(TRAINED, TRAINED + 20 * DAY)
    live = shifted(live, "PL13-1", TRAINED + 18 * DAY, TRAINED + 30 * DAY, 15.0)

    with (
        Service(site.config) as service,
        browser() as page,
    ):
        service.wait_healthy()
        page.goto(service.url)
        page.get_by_label("Name").fill("engineer")
        page.get_by_label("Key").fill(KEY)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#instruments")).not_to_contain_text("critical")
        mosquitto.publish("dam/logger", *map(message, live))
        expect(page.locator("#instruments")).to_contain_text("critical")  # with no reload
        assert page.evaluate(FITS)

        page.get_by_role("link", name=re.compile("than expected")).first.click()
        page.locator("#chart-shap").scroll_into_view_if_needed()
        expect(page.locator("#chart-shap")).to_contain_text("usual value")
        page.get_by_label("Comment").fill(COMMENT)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#summary")).to_contain_text("acknowledged by engineer")
        assert page.evaluate(FITS)

        page.get_by_label("Comment").fill("typed before the crash")
        service.stop(kill=True)
        expect(page.locator("#lost")).to_contain_text("does not answer")
        service.start().wait_healthy()
        expect(page.locator("#lost")).to_be_hidden()
        page.get_by_role("button", name="Add the comment").click()  # and still signed in
        expect(page.locator("#story")).to_contain_text("typed before the crash")

        page.goto(f"{service.url}/audit")
        row = page.get_by_role("row").filter(has_text=COMMENT)
        expect(row).to_contain_text(re.compile(r"acknowledge\s*engineer\s*alarm of PL13-1"))
        assert page.evaluate(FITS)

        page.goto(f"{service.url}/models/PL13-1")
        page.locator("#chart-importance").scroll_into_view_if_needed()  # or it is not drawn
        expect(page.locator("#chart-importance")).to_contain_text("temperature")
        expect(page.locator("#conclusion")).to_contain_text("has been in alarm since")
        expect(page.locator("#record")).to_contain_text("20 readings that it had not trained on")
        assert page.evaluate(FITS)
    assert KEY not in service.log.read_text()
