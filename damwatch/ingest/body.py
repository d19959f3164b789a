"""The rows below a table's header, kept as the columns that are needed."""

from bisect import bisect_right
from typing import NamedTuple

from damwatch.ingest.grids import MAX_CELLS
from damwatch.ingest.names import folded
from damwatch.ingest.tables import Table
from damwatch.records import Reading, Reject, UserError


class Cells(NamedTuple):
    """The cells of a column, or of one channel in it, that are not empty."""

    rows: list[int]
    texts: list[str]


class Body:
    def __init__(
        self,
        name: str,
        table: Table,
        when: list[int],
        data: list[int],
        after_line: int,
        history: float,
    ) -> None:
        self.after_line = after_line
        self._name, self._header, self._when = name, table.header, when
        self._rejects: list[tuple[int, Reject]] = []
        self.lines: list[int] = []
        self.columns: dict[int, list[str]] = {at: [] for at in sorted({*when, *data})}
        width = len(table.header)
        keepers = [(at, column.append) for at, column in self.columns.items()]
        for line, cells in table.rows():
            if not cells:
                continue
            if line * width > MAX_CELLS:
                raise UserError(f"holds more than the limit of {MAX_CELLS:,} cells; split it")
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and "".join(cells[width:]).strip():
                self._refuse(line, cells, f"the row has {len(cells)} cells, and the header {width}")
                continue
            self.lines.append(line)
            for at, keep in keepers:
                keep(cells[at])
        self.first_live = bisect_right(self.lines, history)

    def filled(self, at: int) -> Cells:
        column = self.columns[at]
        rows = [row for row, cell in enumerate(column) if cell and not cell.isspace()]
        return Cells(rows, [column[row] for row in rows])

    def rejects(self) -> list[Reject]:
        return [reject for _, reject in sorted(self._rejects, key=lambda each: each[0])]

    def reject(self, row: int, reason: str, misdated: Reading | None = None) -> None:
        self._refuse(
            self.lines[row], [column[row] for column in self.columns.values()], reason, misdated
        )

    def reject_untimed(self, faults: dict[int, str]) -> None:
        """Reject rows with no good time, but not blank rows, units, or the header over again."""
        header = [folded(self._header[at]) for at in self.columns]
        time_name = folded(self._header[self._when[0]])
        first_timed = next((row for row in range(len(self.lines)) if row not in faults), 0)
        for row, reason in faults.items():
            cells = [folded(column[row]) for column in self.columns.values()]
            numeric = any(cell.lstrip("+-")[:1].isdigit() for cell in cells)
            if cells == header or not any(cells) or (row < first_timed and not numeric):
                continue
            if time_name and time_name in cells:  # its columns may be in another order
                raise UserError(f"has another header at line {self.lines[row]}; split it there")
            self.reject(row, reason)

    def _refuse(
        self, line: int, cells: list[str], reason: str, misdated: Reading | None = None
    ) -> None:
        if line > self.after_line:
            content = " | ".join(cells)[:1000]
            self._rejects.append((line, Reject(f"{self._name}:{line}", content, reason, misdated)))
