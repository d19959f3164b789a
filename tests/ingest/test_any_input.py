"""Seeded properties: no input crashes a parser, and what was written is what is read."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest import TestCase
from zoneinfo import ZoneInfo

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from damwatch.config.sources import Layout, Mqtt
from damwatch.ingest.arrays import as_stored
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.messages import Decoder
from damwatch.ingest.reader import Reader
from damwatch.ingest.times import EARLIEST
from damwatch.records import DAY, UserError
from tests.ingest.kit import CHANNELS, NOW, at, plain

seeded = settings(
    derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
ROME = ZoneInfo("Europe/Rome")
KEYS = (
    "time value PL1 air channel n v bn bt t bv head fields name data vals properties object"
    " observationNames observations uplink_message decoded_payload received_at deviceInfo"
)
keys = st.sampled_from(KEYS.split())
cells = st.text('0123456789-/.:, TZe+"', max_size=20) | st.datetimes().map(str) | st.text()
documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | cells | keys,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)


def read(text, zone=ROME, **options):
    reader = Reader(CHANNELS, zone, Layout(**options))
    return as_stored(reader.read(Path("in.csv"), text.encode(), Horizon(NOW)).series, math.isfinite)


def assert_sound(readings):
    for channel, time, value, *_ in readings:
        assert channel in CHANNELS
        assert EARLIEST <= time <= NOW + DAY
        assert not math.isinf(value)


@seeded
@given(documents.map(json.dumps).map(str.encode) | cells.map(str.encode) | st.binary())
def test_any_message_gives_sound_readings_or_a_reject(payload):
    decoder = Decoder(Mqtt(topics=["#"]), CHANNELS, ROME)
    with TestCase().assertNoLogs("damwatch"):
        assert_sound(decoder.decode("dam/PL1", payload, Horizon(NOW)).readings)


@seeded
@given(st.lists(st.lists(cells | st.floats().map(str), max_size=4), max_size=5))
def test_any_rows_give_sound_readings_or_a_refusal(rows):
    with suppress(UserError):
        assert_sound(read("time;PL1;air\n" + "\n".join(map(";".join, rows))))


@seeded
@given(
    values=st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=8),
    start=st.integers(int(at("2001-01-01")), int(at("2024-01-01"))),
    spelling=st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d %b %y %I:%M:%S %p"]),
    marks=st.sampled_from([",.", ";,", ";.", "\t,"]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_what_is_saved_in_any_style_is_read_back(values, start, spelling, marks, line_end):
    separator, decimal = marks
    written = [("PL1", start + 50_000 * n, value) for n, value in enumerate(values)]
    rows = [
        f"{datetime.fromtimestamp(time, UTC):{spelling}}{separator}{str(v).replace('.', decimal)}"
        for _, time, v in written
    ]
    text = line_end.join([f"time{separator}PL1", *rows])
    assert plain(read(text, UTC, dates="day-first", decimal=decimal)) == written
