"""What is new in a watched file, given how much of it was read before and how much is history."""

import hashlib
import math
from pathlib import Path
from typing import NamedTuple

from damwatch.ingest import grids
from damwatch.ingest.arrays import Series
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.reader import Reader
from damwatch.records import Reject
from damwatch.store.readings import MAX_REJECTS


class Prefix(NamedTuple):
    """The start of a file, by which a file that grew is told from one that was replaced."""

    size: int = 0
    checksum: str = ""

    @classmethod
    def of(cls, content: bytes) -> "Prefix":
        return cls(len(content), hashlib.sha256(content).hexdigest())

    def starts(self, content: bytes) -> bool:
        return Prefix.of(content[: self.size]) == self


class News(NamedTuple):
    history: list[Series]
    live: list[Series]
    rejects: list[Reject]
    read: Prefix  # of the text in UTF-8
    finished: bool  # no last line was left for later


def read(
    path: Path,
    reader: Reader,
    horizon: Horizon,
    before: Prefix,
    history: Prefix,
    patient: bool,
    again: bool,
) -> News:
    """With `patient`, a last line that has no line end is left for later. With `again`, the rows
    that were read before give readings once more, but no more news of a wrong clock."""
    content, encoding = grids.load(path), reader.layout.encoding
    finished, known_lines = True, 0
    history_lines = math.inf if history == Prefix.of(content) else 0
    if not grids.is_workbook(path):
        if not history_lines and history.starts(content):
            history_lines = _lines(grids.utf8(content[: history.size], encoding))
        content = grids.utf8(content, encoding)
        if patient:
            end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
            content, finished = content[:end], end == len(content)
        if before.starts(content):
            known_lines = _lines(content[: before.size])
    if not content:
        return News([], [], [], before, finished)
    after_line, old_lines = 0 if again else known_lines, max(history_lines, known_lines)
    found = reader.of_utf8().read(path, content, horizon, after_line, old_lines)
    return News(
        [each.only(each.lines <= history_lines) for each in found.series],
        [each.only(each.lines > history_lines) for each in found.series],
        found.rejects[-MAX_REJECTS:],
        Prefix.of(content),
        finished,
    )


def _lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
