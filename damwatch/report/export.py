"""The stored readings with their predictions, loads and parts, as one CSV file."""

import csv
from collections.abc import Iterable, Iterator
from math import inf, nextafter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from damwatch.analysis.analyst import Analyst, Unanswerable
from damwatch.analysis.readings import PART_COLUMNS, loads_at, parts_of
from damwatch.records import PREDICTION_COLUMNS, Verdict
from damwatch.report.table import as_text, cells, history
from damwatch.store import series

AT_ONCE = 5000  # readings in memory


class Exported(NamedTuple):
    readings: int
    without_parts: dict[str, str]  # the instruments whose predictions lack them, and why


def export(
    analyst: Analyst, names: Iterable[str], period: tuple[float, float], path: Path, parts: bool
) -> Exported:
    """By instrument, and then by time. With `parts`, it has the loads too."""
    count, failures = 0, dict[str, str]()
    more = [*analyst.dam.loads.channels, *PART_COLUMNS, "parts_model"]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*PREDICTION_COLUMNS, *more * parts])
        for name in names:
            for rows in _batches(analyst, name, *period):
                lines = map(cells, rows)
                if parts:
                    lines = map(tuple.__add__, lines, _more_cells(analyst, name, rows, failures))
                writer.writerows(lines)
                count += len(rows)
    return Exported(count, failures)


def _batches(analyst: Analyst, name: str, start: float, end: float) -> Iterator[list[Verdict]]:
    while start <= end and start < inf:
        last = min(series.around(analyst.store, name, start, AT_ONCE)[1], end)
        if rows := history(analyst.store, analyst.dam, name, start, last):
            yield rows
        start = nextafter(last, inf)


def _more_cells(
    analyst: Analyst, name: str, rows: list[Verdict], failures: dict[str, str]
) -> Iterator[tuple[str, ...]]:
    try:
        parts = parts_of(analyst, name, rows)
    except Unanswerable as reason:
        parts, failures[name] = np.full((len(rows), len(PART_COLUMNS)), np.nan), str(reason)
    table = np.c_[loads_at(analyst, np.array([row.time for row in rows])), parts] + 0.0  # no -0
    layout, split = "%.9g," * table.shape[1], np.isfinite(parts[:, -1]).tolist()
    version = as_text(analyst.version(name)) if any(split) else ""
    for numbers, has_parts in zip(table.tolist(), split, strict=True):
        *written, _ = (layout % tuple(numbers)).replace("nan", "").split(",")
        yield *written, version * has_parts
