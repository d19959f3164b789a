"""What the tests of intake share."""

import io
import threading
import zipfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from damwatch.config import Settings
from damwatch.store import Store
from tests.servers import wait_until

CHANNELS = ["PL1", "reservoir", "air"]
SAMPLES = Path(__file__).parent / "samples"


def at(text):
    """An ISO time in seconds; UTC unless it says otherwise."""
    time = datetime.fromisoformat(text)
    return time.timestamp() if time.tzinfo else at(f"{time.isoformat()}Z")


NOW = at("2025-01-15T12:00")
T0 = at("2024-03-12T06:00")


def plain(readings):
    """Readings as tuples that can be compared, with "nan" for NaN."""
    return [(r.channel, r.time, r.value if r.value == r.value else "nan") for r in readings]


def repeating_workbook(path):
    """A few kilobytes, whose 100,000 cells all show one shared string of a megabyte."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.save(saved)
    rows = b'<row><c t="s"><v>0</v></c></row>' * 100_000
    with zipfile.ZipFile(saved) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = b"<worksheet><sheetData>%s</sheetData></worksheet>" % rows
    parts["xl/sharedStrings.xml"] = b"<sst><si><t>%s</t></si></sst>" % (b"x" * 10**6)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return path


def settings(root, instruments=("PL1",), **tables):
    given = {
        "site": {"name": "Test dam"},
        "loads": {"level": "reservoir", "temperature": "air"},
        "instruments": {name: {} for name in instruments},
    }
    return Settings.model_validate(given | tables, context={"folder": root})


@contextmanager
def running(link, healthy=True):
    """The source or publisher at work in its thread."""
    stop = threading.Event()
    thread = threading.Thread(target=link.run, args=[stop], daemon=True)
    thread.start()
    try:
        if healthy:
            wait_until(lambda: link.problem is None, what=f"{link.name} to be healthy")
        yield link
    finally:
        stop.set()
        thread.join(20)
    assert not thread.is_alive()


def problem(link, words):
    return wait_until(lambda: words in (text := link.problem or "") and text, what=repr(words))


def stored(settings, at_least=0):
    """Every stored reading in order of arrival, once there are that many."""
    with Store(settings.site.state_dir) as store:
        wait_until(lambda: store.last_reading() >= at_least, what=f"{at_least} readings")
        return store.readings_after(0, 10**9)


def rejected(settings, at_least=0):
    with Store(settings.site.state_dir) as store:
        wait_until(lambda: len(store.rejects()) >= at_least, what=f"{at_least} rejects")
        return [reject for _, reject in reversed(store.rejects())]


def real_sample(shared, name):
    if not (path := shared / "data/formats" / name).exists():
        pytest.skip(f"there is no ../shared/data/formats/{name}")
    return path
