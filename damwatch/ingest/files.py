"""The readings in a file: wide or long CSV, a workbook, TOA5 or Loadsensing."""

import atexit
import time as clock
from collections.abc import Callable, Iterable
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple

from damwatch.config.sources import Layout
from damwatch.dam import Alarms
from damwatch.ingest import grids
from damwatch.ingest.arrays import as_stored
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.reader import Reader
from damwatch.ingest.worker import Worker
from damwatch.records import Reading, Reject, UserError, uncollected


class Contents(NamedTuple):
    readings: list[Reading]  # in order of time
    rejects: list[Reject]  # in order of line
    channels: list[str]  # those that the file has
    skipped: list[str]  # columns, or a long file's names, that are no channel


USUAL_ALARMS = Alarms()
_WORKER = Worker()
atexit.register(_WORKER.close)


def read(
    path: Path,
    channels: Iterable[str] | None,
    zone: tzinfo,
    layout: Layout | None = None,
    *,
    days: str | None = None,
    require: bool = False,
    now: float | None = None,
    is_valid: Callable[[float], bool] = USUAL_ALARMS.is_valid,
) -> Contents:
    """Read the channels named, or with None every column of numbers.

    `days` names a column of day numbers, in place of a time; day 0 becomes time 0. With `require`,
    a channel that has no reading is a UserError. `zone` is that of times that state none.
    """
    horizon = Horizon(clock.time() if now is None else now)
    layout = (layout or Layout()).under(Layout(time=(days,)) if days else Layout())
    wanted = None if channels is None else list(dict.fromkeys(channels))
    reader = Reader(wanted, zone, layout, bool(days), require)
    try:
        given = path, grids.load(path), horizon
        found = (
            _WORKER.call(reader.read, *given) if grids.is_workbook(path) else reader.read(*given)
        )
        with uncollected():
            readings = as_stored(found.series, is_valid)
    except UserError as refusal:
        raise UserError(f"{path}: {refusal}") from None
    except MemoryError:
        raise UserError(f"{path}: needs more memory than this computer has; split it") from None
    return Contents(readings, found.rejects, [each.channel for each in found.series], found.skipped)
