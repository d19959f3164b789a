"""Each usual mistake is made and mended, and the site then equals a clean one.

benchmarks/mending.py does the command line's part on the ICOLD dam, with a daemon too.
"""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from damwatch.demo.simulate import simulate
from tests import mistakes
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import wait_until
from tests.sites import Site
from tests.web.kit import KEY, USERS, browser

NAME, TRAINED = "PL13-1", 2 * 365


def engineer(site):
    return mistakes.Engineer(site.config, NAME, "reservoir")


@pytest.fixture(scope="module")
def record():
    rows = pd.DataFrame([reading[:3] for reading in simulate(2.3, stations=1).readings()])
    table = rows.pivot(index=1, columns=0, values=2).round(3)
    return table.set_axis(pd.to_datetime(table.index, unit="s"))


@pytest.fixture(scope="module")
def trained(record, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("trained"), [NAME]).configure()
    engineer(site).load(record[:TRAINED])
    engineer(site).run("train")
    return site


def test_on_the_command_line(record, trained, tmp_path):
    clean = engineer(trained.copy(tmp_path / "clean"))
    careless = engineer(Site(tmp_path / "careless", [NAME]).configure())
    mistakes.wrong_values_train(careless, record[:TRAINED])
    mistakes.refit(careless, record[:TRAINED])
    careless.assert_equals(clean)
    mended = list(mistakes.make_and_mend(careless, clean, record[TRAINED:]))
    assert len(mended) == len(mistakes.MISTAKES)


def test_a_refit_accepts_no_movement(record, trained, tmp_path):
    site, later = engineer(trained.copy(tmp_path / "site")), record[TRAINED:].copy()
    later.loc[later.index[20] :, NAME] += 10
    site.load(later)
    (alarm,) = site.open_alarms()
    site.run("void", NAME, "--from", record.index[400], "--to", record.index[410], *mistakes.WHY)
    assert "fitted again" in site.run("refit")
    assert site.open_alarms() == [alarm]
    first, refitted = map(json.loads, site.run("models", "--json").splitlines())
    assert refitted["trained_until"] == first["trained_until"]


def test_on_the_page(record, trained, tmp_path):
    clean, site = engineer(trained.copy(tmp_path / "clean")), trained.copy(tmp_path / "site")
    with Webhook() as hook:
        site.configure(USERS, hooks=[hook])
        settings = site.config.read_text().replace("loads = {", 'loads = { grace = "1s",')
        site.config.write_text(settings)
        with Service(site.config) as service, browser() as page:
            service.wait_healthy()
            page = Page(page, service.url)
            an_unanswered_question_raises_an_alarm(page, site, hook, record.index[TRAINED])
            mend_on_the_page(page, engineer(site), clean, record[TRAINED:], hook)


class Page:
    def __init__(self, page, url):
        self.page, self.url = page, url
        page.goto(url)
        page.get_by_label("Name").fill("engineer")
        page.get_by_label("Key").fill(KEY)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#instruments")).to_be_visible()

    def open(self, path):
        self.page.goto(self.url + path)

    def submit(self, form, asked=None, confirm=True, **fields):
        """Fill in a form, and answer the question that it must bring, if any."""
        form = self.page.locator(f"#{form}")
        form.evaluate(
            "form => { if (form.closest('details')) form.closest('details').open = true }"
        )
        self.page.locator("#said").evaluate("said => said.textContent = ''")
        for name, value in fields.items():
            typed = f"{value:%Y-%m-%dT%H:%M}" if isinstance(value, pd.Timestamp) else str(value)
            form.locator(f"[name={name}]:not([type=hidden])").fill(typed)
        form.locator("button:not([type=button])").first.click()
        if asked:
            expect(self.page.locator("#asking")).to_contain_text(re.compile(asked))
            self.page.get_by_role("button", name="Yes," if confirm else "No,").click()
        expect(self.page.locator("#said") if confirm else form).to_contain_text(
            "audit trail" if confirm else "Nothing was changed"
        )

    def press(self, row, button):
        rows = self.page.get_by_role("row").filter(has_text=row)
        rows.get_by_role("button", name=button).first.click()


def an_unanswered_question_raises_an_alarm(page, site, hook, day):
    with site.store() as store:
        store.set_unconfirmed(NAME, day.timestamp(), 302, who="script", now=0)
    assert "entered 302" in hook.wait_for(instrument=f"entry of {NAME}")["message"]
    page.open("/")
    page.page.get_by_role("button", name="Answer the question").click()
    page.page.get_by_role("button", name="No,").click()
    expect(page.page.locator("#pending")).to_have_count(0)


def an_alarm_that_grows_while_an_answer_is_typed_is_shown_first(page, site, since):
    page.page.get_by_role("link", name=re.compile("higher than expected")).first.click()
    page.page.get_by_label("Comment").fill("a new sensor")
    line = site.amend("offset", site.name, "--since", since, "--amount", 90, *mistakes.WHY)
    expect(page.page.locator(".lead")).to_contain_text(re.compile(r"is 1\d\d"))
    for answer in "has grown meanwhile", "Add the comment":
        page.page.get_by_role("button", name="Acknowledge").click()
        expect(page.page.locator("#acts")).to_contain_text(answer)
    site.run("undo", line, *mistakes.WHY)


def mend_on_the_page(page, site, clean, later, hook):
    parts = [later.iloc[rows] for rows in np.array_split(range(len(later)), 4)]
    name, why = site.name, {"reason": "a mistake"}

    def compare(part):
        clean.load(part)
        site.assert_equals(clean)

    # A file ten times too large: its import is undone.
    site.load(mistakes.tenfold(site, parts[0]))
    site.load(parts[0])
    page.open(f"/readings/{name}?only=superseded")
    expect(page.page.locator("#pending")).to_contain_text("conflicts")
    page.open("/audit")
    page.page.get_by_role("button", name="Undo").nth(1).click()
    page.submit("undoing-form", "the open critical", **why)
    compare(parts[0])

    # The same again: the conflicts are accepted.
    site.load(mistakes.tenfold(site, parts[1]))
    site.load(parts[1])
    page.open("/")
    page.page.get_by_role("link", name=re.compile(f"{name}, .* conflicts")).click()
    page.page.get_by_role("button", name="Accept all").click()
    page.submit("settling-form", "the open critical", **why)
    compare(parts[1])

    # A level is mistyped, and corrected. A far reading is declined, confirmed and voided.
    day = mistakes.read_times(site, parts[2])[-1]
    level, rest = parts[2].loc[day, site.level], parts[2].copy()
    rest.loc[day, site.level] = np.nan
    site.load(rest[:day])
    page.open(f"/readings/{site.level}")
    page.submit("enter", "far from", confirm=False, time=day, value=level * 10)
    page.submit("enter", "far from", time=day, value=round(level - 30, 3))
    site.wait_until_judged()
    alarmed = any(pd.Timestamp(raised).date() == day.date() for *_, raised in site.open_alarms())
    page.press("enter by engineer", "Correct")
    page.submit("correcting-form", "the open" if alarmed else None, value=level, **why)
    site.load(rest)
    page.open(f"/readings/{name}")
    page.submit("enter", "far from", time=rest.index[-1] + pd.Timedelta(hours=8), value=302)
    paged = wait_until(lambda: [p for p in hook.posts if p["latest"].get("observed") == 302], 60)[0]
    assert paged["severity"] == "critical"
    page.press("enter by engineer", "Void")
    page.submit("voiding-form", "the open critical", **why)
    if paged["event"] == "raised":  # or else an open warning grew, and is one again
        hook.wait_for(event="cleared", id=paged["id"], withdrawn=True)
    compare(parts[2])

    # A new zero, four readings back: the offset is mistyped, and so is an exclusion.
    since, stepped = mistakes.read_times(site, parts[3])[-4], parts[3].copy()
    stepped.loc[since:, name] += 30
    site.load(stepped)
    page.open(f"/instruments/{name}")
    an_alarm_that_grows_while_an_answer_is_typed_is_shown_first(page, site, since)
    page.open(f"/instruments/{name}")
    page.submit("offset", "An offset of -[23]", confirm=False, since=since, **why)
    page.submit("offset", "would step by", since=since, amount=30, **why)
    page.submit("exclude", "too few for a model", start="1979-01-01", end="2027-01-01", **why)
    expect(page.page.locator("#pending")).to_contain_text("damwatch refit")
    page.page.locator("#chart-behaviour").scroll_into_view_if_needed()  # or it is not redrawn
    expect(page.page.locator("#chart-behaviour")).to_contain_text(re.compile("excluded.*offset"))
    for act in "exclude", "offset":
        page.press(act, "Undo")
        page.submit("undoing-form", **why)
    site.wait_until_judged()
    page.submit("offset", "the open critical", since=since, amount=-30, **why)
    compare(parts[3])
    expect(page.page.locator("#pending")).to_have_count(0)
