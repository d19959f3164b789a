"""Finding the table in a file: its header below any title, and its first rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, islice, takewhile, zip_longest

from damwatch.config.sources import Layout
from damwatch.ingest import numbers, times
from damwatch.ingest.grids import End, Grid, Row
from damwatch.ingest.names import folded, listed, quoted
from damwatch.records import UserError

HEADER_WITHIN = 100  # rows
SAMPLE = 20  # rows
TOA5 = "TOA5"  # the first cell of a Campbell logger's file

Cells = list[str]


@dataclass
class Table:
    grid: Grid
    titles: list[Cells]  # the rows above the header
    header: Cells
    units: list[Cells]  # the rows between the header and the readings
    start: int  # the rows before the readings
    sample: list[Cells]  # the first rows of readings
    known: int = 0  # how many of the header's names were looked for

    @property
    def is_toa5(self) -> bool:
        return bool(self.titles) and self.titles[0][0] == TOA5

    def rows(self) -> Iterator[Row]:
        return islice(self.grid(), self.start, None)

    def has_numbers(self) -> bool:
        cells = (cell.strip(" +-") for _, row, _ in self.rows() for cell in row)
        return any(map(times.NUMERIC.fullmatch, cells))

    def name(self, at: int) -> str:
        return self.header[at] or f"column {at + 1}"

    def position(self, name: str) -> int | None:
        if name in self.header:
            return self.header.index(name)
        names = (folded(self.name(at)) for at in range(len(self.header)))
        return next((at for at, own in enumerate(names) if own == folded(name)), None)

    def column(self, name: str) -> int:
        if (at := self.position(name)) is None:
            raise self.lacks(quoted(name))
        return at

    def lacks(self, what: str, advice: str = "") -> UserError:
        names = listed(filter(None, self.header), 100)
        return UserError(f"has no column {what}. Its columns are {names}{advice}")

    def cells(self, at: int) -> Cells:
        """The first few of a column that are filled."""
        return self._first_cells.get(at, [])

    @cached_property
    def _first_cells(self) -> dict[int, Cells]:
        """A column may be filled only from some year on, so the empty ones are read to the end."""
        found: dict[int, Cells] = defaultdict(list)
        for row in self.sample:
            for at, cell in enumerate(row):
                if not numbers.is_absent(cell):
                    found[at].append(cell.strip())
        empty = {at for at in range(len(self.header)) if at not in found}
        for _, row, _ in takewhile(lambda _: empty, self.rows()):
            for at in empty.intersection(compress(count(), row)):
                if not numbers.is_absent(row[at]) and row[at].strip() != self.header[at]:
                    found[at].append(row[at].strip())
                    if len(found[at]) == SAMPLE:
                        empty.remove(at)
        return found

    def holds(self, at: int, kind: Callable[[str], object]) -> bool:
        """Whether at least half of a column's first cells are of a kind."""
        cells = self.cells(at)
        return 2 * sum(bool(kind(cell)) for cell in cells) >= len(cells) > 0


def find(grids: Sequence[Grid], layout: Layout, known: Callable[[Cells], int]) -> Table | None:
    """Of the first rows of all the grids, the one most like a header starts the table.

    `known` counts the names in a row that are looked for.
    """
    starts = [(grid, list(islice(grid(), 2 * HEADER_WITHIN))) for grid in grids]
    if layout.columns:
        return _headless(starts, list(layout.columns))
    scored = (
        ((known(cells), sum(any(map(str.isalpha, name)) for name in set(cells))), grid, rows, at)
        for grid, rows in starts
        for at, (_, cells, _) in enumerate(rows[:HEADER_WITHIN])
        if len(cells) > 1 and not any(map(times.is_date, cells))
    )
    best = max(scored, key=lambda each: each[0], default=None)
    if not best or best[0] <= (0, 1):
        return None
    (score, _), grid, rows, at = best
    # A logger's new file has its rows of units before it has any readings.
    only_units = rows[0][1][:1] == [TOA5] and len(rows) <= 4
    data = (n for n in range(at + 1, len(rows)) if _is_data(rows[n][1]))
    start = next(data, len(rows) if only_units else at + 1)
    titles, header, units = _filled(rows[:at]), rows[at][1], _filled(rows[at + 1 : start])
    if layout.header_rows > 1:
        titles, units = _filled(rows[:start]), []
        header = _joined(titles[-layout.header_rows :])
        del titles[-layout.header_rows :]
    header = [re.sub(r"\s*\n\s*", " ", cell.strip()) for cell in header]
    return Table(grid, titles, header, units, start, _filled(rows[start:])[:SAMPLE], score)


def _headless(starts: list[tuple[Grid, list[Row]]], names: Cells) -> Table | None:
    def fits(cells: Cells) -> bool:
        return len(cells) >= len(names) and _is_data(cells)

    grid, rows = max(starts, key=lambda each: sum(fits(cells) for _, cells, _ in each[1]))
    if not any(fits(cells) for _, cells, _ in rows):
        return None
    start = next(
        at
        for at, (_, cells, _) in enumerate(rows)
        if fits(cells) or times.is_date("".join(cells[:1]))
    )
    return Table(grid, _filled(rows[:start]), names, [], start, _filled(rows[start:])[:SAMPLE])


def _is_data(cells: Cells) -> bool:
    return any(numbers.is_number(cell) or times.is_date(cell) for cell in cells)


def _filled(rows: list[Row]) -> list[Cells]:
    return [cells for _, cells, end in rows if end is not End.BROKEN and "".join(cells).strip()]


def _joined(rows: list[Cells]) -> Cells:
    """Names from a header of several rows. A merged cell stands for those empty ones after it."""
    names, above = [], [""] * len(rows)
    for column in zip_longest(*rows, fillvalue=""):
        parts = [cell.strip() for cell in column]
        first = next((at for at, part in enumerate(parts) if part), 0)
        above = above[:first] + parts[first:]
        names.append(" ".join(filter(None, above)))
    return names
