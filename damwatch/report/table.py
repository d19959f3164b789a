"""Readings beside their predictions, as a table for spreadsheets."""

import csv
from collections.abc import Iterable
from functools import lru_cache
from math import inf, isnan, nan
from pathlib import Path

from damwatch.dam import Dam
from damwatch.quality.flags import Flag
from damwatch.records import PREDICTION_COLUMNS, Verdict, iso
from damwatch.report import words
from damwatch.store import Store


def history(
    store: Store, dam: Dam, name: str, start: float = -inf, end: float = inf
) -> list[Verdict]:
    """An instrument's verdicts by time, with a blank one for each reading that has none."""
    verdicts, instrument = store.verdicts(name, start, end), dam.instruments[name]
    if instrument.parts:
        return verdicts
    judged, rows = {verdict.reading: verdict for verdict in verdicts}, []
    offsets = [offset for offset in store.offsets() if offset.instrument == name]
    for reading in store.readings(instrument.channel or name, start, end, everything=True):
        observed = reading.value
        if dam.alarms.is_valid(observed):
            observed = instrument.calibrated(observed, reading.time, offsets)
        verdict = judged.get(reading.id)
        # A verdict on another value predates an offset, and is about to be made again.
        if reading.status or not verdict or abs(verdict.observed - observed) > 1e-9:
            quality = words.status(reading) if reading.status else Flag.UNSCORED
            blank = nan, nan, nan, nan, nan
            verdict = Verdict(name, reading.time, observed, *blank, quality, None, reading.id)
        rows.append(verdict)
    return rows


def write_predictions(verdicts: Iterable[Verdict], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(PREDICTION_COLUMNS)
        writer.writerows(map(cells, verdicts))


def cells(v: Verdict) -> tuple[str | float, ...]:
    """In `PREDICTION_COLUMNS`."""
    numbers = v.observed, v.expected, v.lower, v.upper, v.forecast
    written = ["" if isnan(number) else float(number) for number in numbers]
    return iso(v.time), as_text(v.instrument), *written, v.quality, as_text(v.model or "")


@lru_cache(maxsize=1024)
def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell
