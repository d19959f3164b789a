"""The rows below a table's header, kept as the columns that are needed."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from damwatch.ingest.grids import MAX_CELLS, End
from damwatch.ingest.names import folded
from damwatch.ingest.tables import Table
from damwatch.records import Reading, Reject, UserError

CUT = "the row seems to be cut short"
BROKEN = f"{CUT}, or has a stray quotation mark"
DECIMAL_NUMBER = re.compile(r"(.*\d)[.,]\d+")


class Body:
    """Rows up to `after_line` give no rejects. Rows past the line `history` are live."""

    def __init__(
        self, name: str, table: Table, kept: Iterable[int], after_line: int, history: float
    ) -> None:
        self._name, self._table, self._after_line = name, table, after_line
        self._rejects: list[tuple[int, Reject]] = []
        self.lines: list[int] = []
        self.columns: dict[int, list[str]] = {at: [] for at in sorted(set(kept))}
        self.cut = self._cut(self._take_rows())
        self.first_live = bisect_right(self.lines, history)

    def rejects(self) -> list[Reject]:
        return [reject for _, reject in sorted(self._rejects, key=lambda each: each[0])]

    def reject(self, row: int, reason: str, misdated: Reading | None = None) -> None:
        cells = [column[row] for column in self.columns.values()]
        self._refuse(self.lines[row], cells, reason, misdated)

    def reject_rows(self, faults: dict[int, str], time: int) -> None:
        """Reject these rows, but not blank ones or the header over again."""
        header = [folded(self._table.header[at]) for at in self.columns]
        time_name = folded(self._table.header[time])
        for row, reason in faults.items():
            cells = [folded(column[row]) for column in self.columns.values()]
            if cells == header or not any(cells):
                continue
            if time_name and time_name in cells:  # its columns may be in another order
                raise UserError(f"has another header at line {self.lines[row]}; split it there")
            self.reject(row, reason)

    def _take_rows(self) -> list["_Unfinished"]:
        header, unfinished = self._table.header, []
        width, named = len(header), max(at + 1 for at, name in enumerate(header) if name or not at)
        keepers = [(at, column.append) for at, column in self.columns.items()]
        for line, cells, end in self._table.rows():
            if not cells:
                continue
            if line * width > MAX_CELLS:
                raise UserError(f"holds more than the limit of {MAX_CELLS:,} cells; split it")
            if len(cells) != width or end is not End.WHOLE:
                if not "".join(cells).strip():
                    continue
                if fault := self._fault(cells, end, named):
                    self._refuse(line, cells, fault)
                    continue
                if (short := len(cells) < named) or end is End.OPEN:
                    likely = end is End.OPEN and (short or self._table.is_toa5)
                    unfinished.append(_Unfinished(len(self.lines), len(cells) - 1, likely))
                cells += [""] * (width - len(cells))
            self.lines.append(line)
            for at, keep in keepers:
                keep(cells[at])
        return unfinished

    def _fault(self, cells: list[str], end: End, named: int) -> str | None:
        width = len(self._table.header)
        if end is End.BROKEN:
            return BROKEN
        if "".join(cells[width:]).strip():
            return f"the row has {len(cells)} cells, and the header {width}"
        return CUT if len(cells) < named and self._table.is_toa5 else None

    def _cut(self, unfinished: list["_Unfinished"]) -> dict[int, str]:
        """People leave off empty cells and the last line end too, so a cut must show."""
        found = {}
        habit = len(unfinished) > max(2, len(self.lines) // 100)
        for row, at, likely in unfinished[-1:] if habit else unfinished:
            if column := self.columns.get(at):
                before = [cell for each in column[max(row - 50, 0) : row] if (cell := each.strip())]
                if _is_truncated(column[row].strip(), before, likely and not habit):
                    found[row] = CUT
        return found

    def _refuse(
        self, line: int, cells: list[str], reason: str, misdated: Reading | None = None
    ) -> None:
        if line > self._after_line:
            content = " | ".join(cells)[:1000]
            self._rejects.append((line, Reject(f"{self._name}:{line}", content, reason, misdated)))


class _Unfinished(NamedTuple):
    """A row with too few cells, or no line end."""

    row: int
    last: int  # the column of its last cell
    likely: bool  # its writer would hardly leave it so


def _is_truncated(cell: str, before: list[str], likely: bool) -> bool:
    """Whether a cell is only the start of one like those before it: 81, after 812.41."""
    if not cell or not before or len(cell) >= min(map(len, before)):
        return False
    wholes = [match[1] for each in before if (match := DECIMAL_NUMBER.fullmatch(each))]
    if likely or len(wholes) < len(before) or DECIMAL_NUMBER.fullmatch(cell):
        return likely
    return len(cell) < min(map(len, wholes)) or (len(before) >= 10 and before[-1].startswith(cell))
