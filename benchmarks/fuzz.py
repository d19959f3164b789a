"""Fuzz the parsers of messages and files with atheris (`pip install atheris`).

    python benchmarks/fuzz.py message|text|layout|workbook|formula [-max_total_time=60]

An input must give sound readings, a reject or a refusal. One that does not is saved as crash-*.
"""

import io
import logging
import math
import sys
import tempfile
import zipfile
from contextlib import suppress
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

import atheris
import openpyxl

from damwatch.records import DAY, UserError

with atheris.instrument_imports(include=["damwatch.ingest", "damwatch.formula"]):
    from damwatch.config.sources import Layout, Mqtt
    from damwatch.formula import parse
    from damwatch.ingest.arrays import as_stored
    from damwatch.ingest.horizon import Horizon
    from damwatch.ingest.messages import Decoder
    from damwatch.ingest.reader import Reader
from damwatch.ingest.times import EARLIEST

CHANNELS = ["PL1", "reservoir", "PanelT"]
ZONE = ZoneInfo("Europe/Rome")
HORIZON = Horizon(1.8e9, 1.7e9)
ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests/ingest/samples", ROOT.parent / "shared/data/formats"
SHEET = "xl/worksheets/sheet1.xml"
MESSAGES = [
    b"12.5",
    b'{"time": "27/10/2024 2:30 am", "value": "1 234,5"}',
    b'{"d": "2024-03-13", "t": "08:00", "z": "CET", "PL1": nan, "qc": "Bad", "values": {}}',
]
TEXTS = [
    b"Timezone;UTC+1\nDate;Time;PL1\n27/10/24;02:30;1.234,5\n27-Oct-24;2:30 pm;NAN\n",
    b"time,channel,value\n2024-10-27 02:30,PL1,1\n2024-10-27 02:00,PL1,2\n45364.25,PL1,3\n",
]
LAYOUTS = [
    Layout(),
    Layout(time=["Year", "Julian Day", "HHMM"], time_format="%Y %j %H%M"),
    Layout(separator="space", header_rows=2),
    Layout(columns=["time", "n", "PL1"], quality="n", good="101"),
    Layout(channel="{instrument}-{column}", fields={"PZ1-value": "PL1"}, ignore="parameter"),
    Layout(channel="{file}", value="value", timezone="+01:00"),
]


class Crash(logging.Handler):
    """The decoder logs what it did not foresee, and goes on."""

    def emit(self, record):
        raise record.exc_info[1]


def check(readings, channels=CHANNELS):
    for channel, time, value, *_ in readings:
        assert channels is None or channel in channels
        assert EARLIEST <= time <= HORIZON.now + DAY
        assert not math.isinf(value)


def message(payload):
    check(Decoder(Mqtt(topics=["#"]), CHANNELS, ZONE).decode("dam/PL1", payload, HORIZON).readings)


def text(content, name="in.csv", layout=LAYOUTS[0], channels=CHANNELS):
    with suppress(UserError):
        found = Reader(channels, ZONE, layout).read(Path(name), content, HORIZON, history=3)
        check(as_stored(found.series, math.isfinite), channels)


def with_layout(content):
    """The first byte chooses the layout, and whether every column is a channel."""
    choice = sum(content[:1])
    text(
        content[1:],
        "PL1.csv",
        LAYOUTS[choice // 2 % len(LAYOUTS)],
        CHANNELS if choice % 2 else None,
    )


def formula(written):
    with suppress(ValueError):
        parsed = parse.__wrapped__(written.decode())
        curves = {name: [(0, 1), (2, 5)] for name in parsed.curves}
        if curves.keys().isdisjoint(parsed.variables):  # as the settings demand
            assert math.isfinite(parsed.value(dict.fromkeys(parsed.variables, 1.5) | curves))


def small_workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in CHANNELS[:1], ["time", *CHANNELS], [date(2024, 3, 12), 1.5, "#N/A", True]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


PARTS = small_workbook()


def workbook(sheet):
    """Only the sheet is mutated, since a damaged archive never gets as far as the reader."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, part in (PARTS | {SHEET: sheet}).items():
            archive.writestr(name, part)
    text(packed.getvalue(), "in.xlsx")


def samples(*suffixes):
    paths = [path for folder in SAMPLES for path in folder.rglob("*") if path.suffix in suffixes]
    return [path.read_bytes()[:4000] for path in paths]


def main():
    target, seeds = {
        "message": (message, MESSAGES + samples(".json", ".txt")),
        "text": (text, TEXTS + samples(".csv", ".dat", ".txt")),
        "layout": (
            with_layout,
            [bytes([n]) + each for n in range(12) for each in samples(".csv", ".txt")],
        ),
        "formula": (formula, [b"a * x**2.5 - f(x) / max(x, 1e3) if x > 0 else sqrt(-x)"]),
        "workbook": (workbook, [PARTS[SHEET]]),
    }[sys.argv[1]]
    logging.getLogger("damwatch").addHandler(Crash())
    corpus = Path(tempfile.mkdtemp(prefix="damwatch-fuzz-"))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    options = ["-max_total_time=60", "-timeout=10", *sys.argv[2:]]
    atheris.Setup([sys.argv[0], str(corpus), *options], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
