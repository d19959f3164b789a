"""Readings from InfluxDB, whenever they were written there.

InfluxDB cannot say what is new, and loggers fill in gaps long after. So each poll asks what every
day holds, and reads the days whose summary differs from the stored one. An overwrite can leave a
summary as it was (a text, two values swapped, any value on 2.x), so all days are reread in turn.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import TypeVar

from damwatch.config import Settings
from damwatch.ingest import influx_api, numbers
from damwatch.ingest.horizon import Horizon, misdated
from damwatch.ingest.influx_api import Api, Point, QueryTooLarge, Summary
from damwatch.ingest.names import Channels, listed
from damwatch.ingest.source import Source, digest, unless_stopped
from damwatch.records import Reading, Reject, iso
from damwatch.store import Store

T = TypeVar("T")
Span = tuple[int, int]

HOUR = 3_600_000  # milliseconds, as are all times here
DAY = 24 * HOUR
YEAR = 365 * DAY
BEGINNING, END = -70 * YEAR, 230 * YEAR
PAGE = 20_000  # values in one request and one transaction, where the windows allow
SWEEP_SHARE = 0.02  # of the time, at most, goes to summarizing days long past
REREAD_EVERY = 10  # polls, unless that would take more than the same share


class InfluxSource(Source):
    name = "influxdb"

    def prepare(self, settings: Settings) -> None:
        assert settings.influxdb
        self._table = table = settings.influxdb
        self._channels = Channels(settings.dam.raw_channels, table.fields)
        self._key = f"influxdb {digest(table.database, table.retention_policy, table.measurement)}"
        # With other names, the same points give other readings, and must be read again.
        self._naming = digest(
            sorted(self._channels.names), table.fields, table.channel, table.where
        )
        self._hours: dict[int, Summary] = {}  # of the days that are still filling
        self._rejected: set[object] = set()
        self._recent = BEGINNING  # the newest day that has points and is not ahead
        self._next_sweep = self._next_reread = 0.0
        self._days: dict[int, Summary] = {}  # every day that has points
        self._to_reread: list[dict[int, Summary]] = []  # pages of those, the next one last
        self._polls = 0

    def work(self, store: Store, stop: threading.Event) -> None:
        if store.cursor(self._key) is None:
            newest = store.newest_time()
            start = BEGINNING if newest is None else int(min(newest, self.clock()) * 1000)
            store.set_cursor(self._key, str(start))
        with closing(influx_api.connect(self._table)) as api:
            while not stop.is_set():
                self.poll(api, store, stop)
                self.problem = None
                stop.wait(self._table.poll_every)

    def poll(self, api: Api, store: Store, stop: threading.Event) -> None:
        first, now = int(store.cursor(self._key) or BEGINNING), int(self.clock() * 1000)
        days = self._summarize_days(api, first, now, stop)
        changed = {}
        for day, summary in sorted(days.items()):
            if store.cursor(self._day_key(day)) != digest(self._naming, summary):
                changed[day] = summary
        for page in _pages(changed, DAY):
            self._read_days(api, store, page, first, stop)
            self.problem = None
        self._recent = max((day for day in days if day <= now), default=self._recent)
        self._hours = {
            at: summary for at, summary in self._hours.items() if at >= self._recent - DAY
        }
        self._days |= days
        self._polls += 1
        if self._polls % REREAD_EVERY == 0 and time.monotonic() >= self._next_reread:
            self._reread(api, store, first, stop)

    def _reread(self, api: Api, store: Store, first: int, stop: threading.Event) -> None:
        """The last two days, and the next page of the others. Their rejects are already stored."""
        started, recent = time.monotonic(), self._recent - DAY
        if not self._to_reread:
            older = {day: summary for day, summary in self._days.items() if day < recent}
            self._to_reread = list(_pages(older, DAY))
        last = {day: self._days[day] for day in (recent, self._recent) if day in self._days}
        for page in [*_pages(last, DAY), *self._to_reread[-1:]]:
            span = max(min(page), first), max(page) + DAY
            spans = _spans(_summarize(api, span, HOUR, stop), span) if len(page) == 1 else [span]
            for points in _read(api, spans, stop):
                self._keep(points, store, with_rejects=False)
        del self._to_reread[-1:]
        self._next_reread = started + (time.monotonic() - started) / SWEEP_SHARE

    def _summarize_days(
        self, api: Api, first: int, now: int, stop: threading.Event
    ) -> dict[int, Summary]:
        """The last days; or all of them, a year at a time, when a sweep is due."""
        started = time.monotonic()
        sweep = started >= self._next_sweep
        start = first if sweep else max(first, self._recent - DAY)
        years = [at for at in range(20 * YEAR, now, YEAR) if at > start]
        days: dict[int, Summary] = {}
        for span in pairwise([start, *years, END]):
            days |= _summarize(api, span, DAY, stop)
        if sweep:
            self._next_sweep = started + (time.monotonic() - started) / SWEEP_SHARE
        return days

    def _read_days(
        self, api: Api, store: Store, days: dict[int, Summary], first: int, stop: threading.Event
    ) -> None:
        """Summaries are taken before points, so a point written in between is found next time."""
        start, end = max(min(days), first), max(days) + DAY
        hours: dict[int, Summary] = {}
        spans = [(start, end)]
        if len(days) == 1:  # most often today: read only the hours that changed
            hours = _summarize(api, (start, end), HOUR, stop)
            hours = {at: summary for at, summary in hours.items() if self._hours.get(at) != summary}
            spans = _spans(hours, (start, end))
        for points in _read(api, spans, stop):
            self._keep(points, store)
        with store.transaction():
            for day, summary in days.items():
                store.set_cursor(self._day_key(day), digest(self._naming, summary))
        self._hours |= hours

    def _keep(self, points: list[Point], store: Store, with_rejects: bool = True) -> None:
        horizon = Horizon(self.clock(), store.newest_time())
        readings: list[Reading] = []
        rejects: dict[object, Reject] = {}
        for point in sorted(self._never_ahead(points, store, horizon), key=lambda p: p.time):
            for identity, reason, refused in self._decode(point, horizon, readings):
                if with_rejects and identity not in self._rejected and identity not in rejects:
                    origin = f"{self._table.measurement} at {iso(point.time / 1000)}"
                    rejects[identity] = Reject(
                        origin, str(point.tags | point.fields), reason, refused
                    )
        is_valid = self.settings.alarms.is_valid
        store.add(readings, rejects.values(), now=horizon.now, is_valid=is_valid)
        if len(self._rejected) > 100_000:
            self._rejected.clear()
        self._rejected.update(rejects)
        self.on_stored()

    def _never_ahead(self, points: list[Point], store: Store, horizon: Horizon) -> Iterator[Point]:
        """A point that was once rejected as ahead must not become a reading when its day comes."""
        days = defaultdict(list)
        for point in points:
            days[f"{self._day_key(point.time)} ahead"].append(point)
        latest = horizon.latest * 1000
        for key, own in days.items():
            marks = set((store.cursor(key) or "").split())
            yield from (p for p in own if p.time > latest or not marks or digest(p) not in marks)
            if ahead := {digest(point) for point in own if point.time > latest} - marks:
                store.set_cursor(key, " ".join(marks | ahead))

    def _decode(
        self, point: Point, horizon: Horizon, readings: list[Reading]
    ) -> Iterator[tuple[object, str, Reading | None]]:
        """Add the point's readings, and yield its faults, each with what tells it from others."""
        names = {self._name(point, field): each for field, each in point.fields.items()}
        known = [(found, names[name]) for name in names if (found := self._channels.find(name))]
        if not known:  # said once, and not for each point of another's series
            yield tuple(names), f"nothing in it is a channel; it names {listed(names, 10)}", None
        fault = horizon.live_fault(point.time / 1000)
        for channel, written in known:
            if written == "":
                continue
            try:
                reading = Reading(channel, point.time / 1000, numbers.value(written))
            except ValueError as error:
                yield (channel, point.time), f"{channel}: {error}", None
                continue
            if fault:
                yield (channel, point.time), f"{channel}: {fault}", misdated(reading)
            else:
                readings.append(reading)

    def _name(self, point: Point, field: str) -> str:
        if self._table.channel == "{field}":
            return field
        parts = point.tags | {"field": field}
        return re.sub(r"\{([^{}]*)\}", lambda tag: parts.get(tag[1], tag[0]), self._table.channel)

    def _day_key(self, day: int) -> str:
        return f"{self._key} {day // DAY}"


def _pages(windows: dict[int, Summary], size: int) -> Iterator[dict[int, Summary]]:
    """Windows in order, grouped so that a group is about a page and skips little that was read."""
    page: dict[int, Summary] = {}
    values = last = 0
    for start, summary in sorted(windows.items()):
        if page and (values + summary.values > PAGE or start - last > 10 * size):
            yield page
            page, values = {}, 0
        page[start], values, last = summary, values + summary.values, start
    if page:
        yield page


def _spans(hours: dict[int, Summary], within: Span) -> list[Span]:
    return [(max(min(page), within[0]), max(page) + HOUR) for page in _pages(hours, HOUR)]


def _read(api: Api, spans: list[Span], stop: threading.Event) -> Iterator[list[Point]]:
    for span in spans:
        yield from _in_parts(api.points, span, HOUR, stop)


def _in_parts(
    ask: Callable[[int, int], T], span: Span, unit: int, stop: threading.Event
) -> Iterator[T]:
    """The answers for a span, halved for as long as the server finds it too large."""
    start, end = span
    try:
        answer = unless_stopped(stop, lambda: ask(start, end))
    except QueryTooLarge:
        if end - start < 2000:
            raise
        middle = (start + end) // 2
        middle = aligned if (aligned := middle // unit * unit) > start else middle
        yield from _in_parts(ask, (start, middle), unit, stop)
        yield from _in_parts(ask, (middle, end), unit, stop)
    else:
        yield answer


def _summarize(api: Api, span: Span, every: int, stop: threading.Event) -> dict[int, Summary]:
    windows: dict[int, Summary] = {}
    for part in _in_parts(lambda start, end: api.summarize(start, end, every), span, every, stop):
        for start, summary in part.items():
            before = windows.get(start, Summary(0, []))  # halving may have cut the window
            windows[start] = Summary(
                before.values + summary.values, before.details + summary.details
            )
    return windows
