"""Readings from the files that loggers and people leave in a folder. No file is touched."""

import json
import logging
import os
import re
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
from pathlib import Path

from damwatch.config import Settings
from damwatch.config.sources import Layout, matches_file
from damwatch.ingest import grids, progress
from damwatch.ingest.arrays import Series, in_time_order
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.names import quoted
from damwatch.ingest.progress import Prefix
from damwatch.ingest.reader import Reader
from damwatch.ingest.source import ServiceError, Source, Stopped, digest, unless_stopped
from damwatch.ingest.worker import Worker
from damwatch.records import MINUTE, Reject, UserError
from damwatch.store import Store

GROWING_FOR = MINUTE  # a file that keeps changing is read all the same after this
UNFINISHED_FOR = 5 * MINUTE  # a last line with no line end may be half of one until then
MAX_BATCH = 500_000  # readings and rejects
SMALL_TEXT = 300_000  # bytes; too few to exhaust the daemon, so no worker is started for them
# Cursors. The refused files are kept so that a restart does not end their alarm.
REFUSED, WATCHED = "folder refused", "folder watched"

log = logging.getLogger(__name__)


@dataclass
class _FileState:
    version: str
    changed: float
    unread_since: float
    read: bool = False
    finished: bool = False


@dataclass
class _Batch:
    history: list[Series] = field(default_factory=list)
    live: list[Series] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    cursors: dict[str, str] = field(default_factory=dict)
    size: int = 0


class FolderSource(Source):
    name = "folder"

    def prepare(self, settings: Settings) -> None:
        assert settings.folder
        self._table = settings.folder
        self._readers: dict[str | None, tuple[Reader, str]] = {}
        for name, own in [(None, Layout()), *settings.layouts.items()]:
            layout, channels = self._table.under(own), settings.dam.raw_channels
            reader = Reader(channels, settings.site.timezone, layout)
            self._readers[name] = reader, _names_digest(channels, layout)
        self._seen: dict[Path, _FileState] = {}
        self._worker = Worker()

    def work(self, store: Store, stop: threading.Event) -> None:
        self._seen = {}  # a failure may have lost what had been read
        while not stop.is_set():
            self.poll(store, stop)
            stop.wait(self._table.poll_every)

    def poll(self, store: Store, stop: threading.Event) -> None:
        """Files are stored together and by time, since loads and instruments may be apart."""
        self._mark_history(store)
        now, batch = self.clock(), _Batch()
        horizon = Horizon(now, store.newest_time())
        due, before = self._due(now), json.loads(store.cursor(REFUSED) or "{}")
        refused = {path.name: before[path.name] for path in self._seen if path.name in before}
        self.refused = _problem(refused)
        with closing(self._worker):
            for path in takewhile(lambda _: not stop.is_set(), due):
                try:
                    self._read(path, store, horizon, batch, stop)
                    refused.pop(path.name, None)
                except UserError as refusal:  # it is tried again when it or the settings change
                    refused[path.name] = cause = self._with_keys(str(refusal), path)
                    if cause != before.get(path.name):
                        batch.rejects.append(Reject(path.name, "", f"the file {cause}"))
                if batch.size > MAX_BATCH:
                    self._keep(batch, store, now)
                    batch = _Batch()
        if refused != before:
            batch.cursors[REFUSED] = json.dumps(refused)
        self._keep(batch, store, now)
        self.problem, self.refused = None, _problem(refused)

    def _reader(self, path: Path) -> tuple[Reader, str]:
        """The file's reader, and a digest of the names that it reads."""
        return self._readers[self.settings.layout_of(path.name)]

    def _with_keys(self, message: str, path: Path) -> str:
        """A message with the settings' keys in place of the command line's options."""
        name = self.settings.layout_of(path.name)
        table = f"layouts.{name}" if name else "folder"
        return re.sub(
            r"(?<= )--([a-z-]+)", lambda key: f"{table}.{key[1].replace('-', '_')}", message
        )

    def _mark_history(self, store: Store) -> None:
        """What a folder holds when it is first watched is history. All that comes later is live."""
        # It is the same folder if the whole site has moved, or only the state folder.
        places = (
            str(self._table.path),
            os.path.relpath(self._table.path, self.settings.site.state_dir),
        )
        if (watched := store.cursor(WATCHED)) == (folder := json.dumps(places)):
            return
        # The migration writes "" for the folder that 0.1.0 watched.
        same = watched == "" or any(map(eq, places, json.loads(watched or "[]")))
        cursors = {}
        if not same and self._table.path.exists():
            for path in self._versions(["*"]):  # `patterns` may be widened later
                with suppress(UserError):  # it is refused when it is read
                    cursors[f"history of {_key(path)}"] = json.dumps(Prefix.of(grids.load(path)))
        with store.transaction():
            for cursor in (cursors | {WATCHED: folder}).items():
                store.set_cursor(*cursor)

    def _due(self, now: float) -> list[Path]:
        versions, due = self._versions(self._table.patterns), []
        self._seen = {path: seen for path, seen in self._seen.items() if path in versions}
        for path, version in versions.items():
            seen = self._seen.get(path)
            if seen is None or seen.version != version:
                since = seen.unread_since if seen and not seen.read else now
                self._seen[path] = _FileState(version, now, since)
                if abs(now - since) >= GROWING_FOR:
                    due.append(path)
            elif not seen.read or (not seen.finished and abs(now - seen.changed) >= UNFINISHED_FOR):
                due.append(path)
        return due

    def _versions(self, patterns: Sequence[str]) -> dict[Path, str]:
        """The files to read, oldest first, each with a text that changes when it does."""
        found = []
        try:
            for path in self._table.path.iterdir():
                wanted = matches_file(path.name, patterns)
                if wanted and not path.name.startswith((".", "~$")) and path.is_file():
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size, path))
        except OSError as error:
            raise ServiceError(f"cannot read {error.filename}: {error.strerror}") from None
        return {path: digest(self._reader(path)[1], *status) for *status, path in sorted(found)}

    def _read(
        self, path: Path, store: Store, horizon: Horizon, batch: _Batch, stop: threading.Event
    ) -> None:
        seen, key, (reader, prefix) = self._seen[path], _key(path), self._reader(path)
        seen.read = seen.finished = True
        version, size, checksum = json.loads(store.cursor(key) or '["", 0, ""]')
        if version == seen.version:
            return
        before = Prefix(size, checksum[len(prefix) :])
        history = Prefix(*json.loads(store.cursor(f"history of {key}") or "[]"))
        patient = abs(horizon.now - seen.changed) < UNFINISHED_FOR
        given = path, reader, horizon, before, history, patient, not checksum.startswith(prefix)
        try:
            if grids.is_workbook(path) or not _is_small(path):
                news = unless_stopped(stop, lambda: self._worker.call(progress.read, *given))
            else:
                news = progress.read(*given)
        except (UserError, Stopped):
            raise
        except Exception as error:  # one file must not hold up the others
            log.exception("%s could not be read", quoted(path.name))
            raise UserError(f"made damwatch fail with {type(error).__name__}") from None
        seen.finished = news.finished
        batch.history += news.history
        batch.live += news.live
        batch.rejects += news.rejects
        batch.size += sum(len(each.times) for each in news.history + news.live) + len(news.rejects)
        version = seen.version if seen.finished else ""  # empty while its last line waits
        batch.cursors[key] = json.dumps([version, news.read.size, prefix + news.read.checksum])

    def _keep(self, batch: _Batch, store: Store, now: float) -> None:
        """The cursors go last: after a crash the file is read again, and repeats are ignored."""
        if batch.rejects or batch.cursors:
            is_valid = self.settings.alarms.is_valid
            for series, imported in (batch.history, True), (batch.live, False):
                for readings in in_time_order(series):
                    store.add(readings, now=now, imported=imported, is_valid=is_valid)
            with store.transaction():
                store.add((), batch.rejects, now=now)
                for cursor in batch.cursors.items():
                    store.set_cursor(*cursor)
            self.on_stored()


def _names_digest(channels: list[str], layout: Layout) -> str:
    """With other channels or names, a file gives other readings and must be read again."""
    keys = {"header_rows", "columns", "channel", "value", "ignore"} & layout.model_fields_set
    return digest(sorted(channels), layout.fields, *(getattr(layout, key) for key in sorted(keys)))


def _is_small(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size <= SMALL_TEXT
    return False


def _key(path: Path) -> str:
    return f"folder {os.fsencode(path.name)!r}"


def _problem(refused: dict[str, str]) -> str | None:
    """The newest file comes last, and is the likeliest to hold what is being missed."""
    if not refused:
        return None
    *others, (name, cause) = refused.items()
    more = f" (and {len(others)} more; see damwatch rejects)" if others else ""
    return f"the file {quoted(name)}{more} is not imported: {cause}"
