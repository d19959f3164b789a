"""Readings from the files that loggers and people leave in a folder. No file is touched."""

import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from damwatch.config import Settings
from damwatch.ingest import grids
from damwatch.ingest.files import Reader
from damwatch.ingest.names import quoted
from damwatch.ingest.source import ServiceError, Source, digest
from damwatch.ingest.times import Horizon
from damwatch.records import MINUTE, Reading, Reject, UserError
from damwatch.store import Store

GROWING_FOR = MINUTE  # a file that keeps changing is read all the same after this
UNFINISHED_FOR = 5 * MINUTE  # a last line with no line end may be half of one until then
MAX_BATCH = 500_000  # readings
REFUSED = "folder refused"  # a cursor, so that a restart does not end the alarm


class _Progress(NamedTuple):
    """How much of a file has been stored."""

    version: str = ""  # empty while its last line waits
    size: int = 0
    checksum: str = ""


@dataclass
class _FileState:
    version: str
    changed: float
    unread_since: float
    read: bool = False
    finished: bool = False


@dataclass
class _Batch:
    readings: list[Reading] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    cursors: dict[str, str] = field(default_factory=dict)


class FolderSource(Source):
    name = "folder"

    def prepare(self, settings: Settings) -> None:
        assert settings.folder
        self._table = table = settings.folder
        channels, zone = settings.dam.channels, settings.site.timezone
        options = table.model_copy(update={"encoding": None})  # it is given UTF-8
        self._reader = Reader(channels, zone, options)
        self._settings_digest = digest(sorted(channels), table.fields)
        self._seen: dict[Path, _FileState] = {}

    def work(self, store: Store, stop: threading.Event) -> None:
        self._seen = {}  # a failure may have lost what had been read
        while not stop.is_set():
            self.poll(store, stop)
            stop.wait(self._table.poll_every)

    def poll(self, store: Store, stop: threading.Event) -> None:
        """Files are stored together and by time, since loads and instruments may be apart."""
        now, batch = self.clock(), _Batch()
        horizon = Horizon(now, store.newest_time())
        due, before = self._due(now), json.loads(store.cursor(REFUSED) or "{}")
        refused = {path.name: before[path.name] for path in self._seen if path.name in before}
        self.refused = _problem(refused)
        for path in takewhile(lambda _: not stop.is_set(), due):
            try:
                self._read(path, store, horizon, batch)
                refused.pop(path.name, None)
            except UserError as refusal:  # it is tried again when it or the settings change
                refused[path.name] = cause = re.sub(r"--(\w+)", r"folder.\1", str(refusal))
                if cause != before.get(path.name):
                    batch.rejects.append(Reject(path.name, "", f"the file {cause}"))
            if len(batch.readings) > MAX_BATCH:
                self._keep(batch, store, now)
                batch = _Batch()
        if refused != before:
            batch.cursors[REFUSED] = json.dumps(refused)
        self._keep(batch, store, now)
        self.problem, self.refused = None, _problem(refused)

    def _due(self, now: float) -> list[Path]:
        versions, due = self._versions(), []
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

    def _versions(self) -> dict[Path, str]:
        """The files to read, oldest first, each with a text that changes when it does."""
        found = []
        try:
            for path in self._table.path.iterdir():
                wanted = any(fnmatch(path.name.lower(), p.lower()) for p in self._table.patterns)
                if wanted and not path.name.startswith((".", "~$")) and path.is_file():
                    status = path.stat()
                    found.append((status.st_mtime_ns, status.st_ctime_ns, status.st_size, path))
        except OSError as error:
            raise ServiceError(f"cannot read {error.filename}: {error.strerror}") from None
        return {path: digest(self._settings_digest, *status) for *status, path in sorted(found)}

    def _read(self, path: Path, store: Store, horizon: Horizon, batch: _Batch) -> None:
        seen, key = self._seen[path], f"folder {os.fsencode(path.name)!r}"
        seen.read = seen.finished = True
        before = _Progress(*json.loads(store.cursor(key) or "[]"))
        if before.version == seen.version:
            return
        content, is_text = grids.load(path), not grids.is_workbook(path)
        if is_text:
            content = grids.utf8(content, self._table.encoding)
            if abs(horizon.now - seen.changed) < UNFINISHED_FOR:
                end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
                content, seen.finished = content[:end], end == len(content)
        if not content:
            return
        grown = is_text and self._checksum(content[: before.size]) == before.checksum
        after_line = content.count(b"\n", 0, before.size) if grown else 0
        found = self._reader.read(path, content, horizon, after_line)
        batch.readings += found.readings
        batch.rejects += found.rejects
        version = seen.version if seen.finished else ""
        batch.cursors[key] = json.dumps([version, len(content), self._checksum(content)])

    def _checksum(self, content: bytes) -> str:
        return self._settings_digest + hashlib.sha256(content).hexdigest()

    def _keep(self, batch: _Batch, store: Store, now: float) -> None:
        if batch.rejects or batch.cursors:
            batch.readings.sort(key=lambda reading: reading.time)
            with store.transaction():
                store.add(batch.readings, batch.rejects, now=now, imported=True)
                for cursor in batch.cursors.items():
                    store.set_cursor(*cursor)
            self.on_stored()


def _problem(refused: dict[str, str]) -> str | None:
    """The newest file comes last, and is the likeliest to hold what is being missed."""
    if not refused:
        return None
    *others, (name, cause) = refused.items()
    more = f" (and {len(others)} more; see damwatch rejects)" if others else ""
    return f"the file {quoted(name)}{more} is not imported: {cause}"
