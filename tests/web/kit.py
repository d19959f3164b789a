"""A small dam for the web application, and a real browser."""

import os
import shutil
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from damwatch.config import load
from damwatch.config.web import digest
from damwatch.desk import handling
from damwatch.model.version import Model
from damwatch.records import HOUR, Alarm, Event, Verdict
from damwatch.store import Store
from damwatch.web.app import Health, create_app
from damwatch.web.server import WebServer

NOW = 1_720_000_000.0  # 2024-07-03 09:46:40 UTC
KEY, READER_KEY = "engineer-key", "display-key"
USERS = f'web.users.engineer = "{digest(KEY)}"\nweb.readers.display = "{digest(READER_KEY)}"'
HOME = "http://127.0.0.1:8080"
ODD = 'a/b <img src=x>&"?#'
DAM = f"""
site = {{ name = "North dam", timezone = "Europe/Paris" }}
loads = {{ level = "reservoir" }}
instruments.PL1 = {{ line = "PL", elevation = 200 }}
instruments.PL2 = {{ line = "PL", elevation = 150 }}
instruments.'{ODD}' = {{}}
"""
HOOK = "http://127.0.0.1:9/hook?token=hush"
PARIS, BROWSER_ZONE = 2 * HOUR, "Asia/Tokyo"  # the site's offset at NOW
PHONE = {"width": 360, "height": 740}
# Scripts for a browser.
FITS = "document.documentElement.scrollWidth <= innerWidth"
REFRESH = "import('/static/page.js').then((page) => page.refresh())"
LAST_DRAWN = """document.getElementById('chart-behaviour').calcdata
    .find(([{ trace }]) => trace.name === 'measured').at(-1).x"""
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


class WebApp:
    users = USERS

    def __init__(self, folder):
        self.folder, self.now = folder, NOW
        self.health = Health(status="ok", problems={}, waiting=0)
        self.store = Store(folder / "state")
        self.start()

    def start(self, web=USERS, receiver=HOOK):
        notify = f'notify = [{{ name = "desk", url = "{receiver}" }}]\n'
        (self.folder / "config.toml").write_text(DAM + notify + web)
        settings = self.settings = load(self.folder / "config.toml")
        workers = ["mqtt", "receiver desk"]
        self.app = create_app(
            settings, lambda: self.health, lambda: workers, Model.load, lambda: self.now
        )
        self.visitor, self.engineer = self.client(), self.client(KEY)
        self.reader = self.client(READER_KEY)

    @contextmanager
    def served(self):
        """Its address on loopback, for a browser or a proxy."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            stop = threading.Event()
            thread = threading.Thread(target=WebServer(self.app, listener).run, args=[stop])
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                stop.set()
                thread.join()

    def client(self, key=None, url=HOME, caller="127.0.0.1"):
        """It calls the application within this process: no address here is ever dialled."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return TestClient(
            self.app, url, headers=headers, follow_redirects=False, client=(caller, 1)
        )

    def judge(self, name, values, every=HOUR, quality="good"):
        """Readings up to now, each expected to be 0 within a band of 1."""
        times = [NOW - every * n for n in reversed(range(len(values)))]
        self.store.add_verdicts(
            Verdict(name, time, value, 0.0, -1.0, 1.0, 0.0, value, quality, None, 0)
            for time, value in zip(times, values, strict=True)
        )

    def sound(self, alarm_id="a1", name="PL1", kind="bound", severity="warning", **more):
        alarm = Alarm(alarm_id, name, kind, severity, NOW, f"{name} has moved", **more)
        self.store.add_event(Event("raised", alarm), now=NOW)
        handling.call(self.store, alarm, NOW)
        return alarm

    def worsen(self, alarm_id="a1"):
        alarm = replace(self.store.alarm(alarm_id), severity="critical", pages=2)
        self.store.add_event(Event("escalated", alarm), now=NOW)
        handling.call(self.store, alarm, NOW)

    def end(self, alarm):
        self.store.add_event(Event("cleared", alarm := replace(alarm, cleared_at=NOW)), now=NOW)
        handling.close(self.store, alarm, NOW)

    def state(self, alarm_id="a1"):
        return handling.handling(self.store, self.store.alarm(alarm_id), self.now).state

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.store.close()


def program(name):
    """Where it is installed. Under CI it must be."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@contextmanager
def browser():
    """A phone's page, on which no script may fail, break the content policy or ask another host."""
    from playwright.sync_api import expect, sync_playwright

    path, faults = program("chromium"), []
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=QUIET)
        page = chromium.new_page(viewport=PHONE, timezone_id=BROWSER_ZONE, locale="en-US")
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        page.on(
            "request",
            lambda r: "//127.0.0.1:" in r.url or r.url.startswith("file:") or faults.append(r.url),
        )
        yield page
    assert faults == []
