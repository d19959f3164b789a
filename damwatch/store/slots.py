"""Which of the values for one channel and time counts: the rules, with no I/O.

A status is what these rules give when the claims in force are applied in the order they were made.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from damwatch.records import Status

Validity = Callable[[float], bool]


class Claim(IntEnum):
    """What a source or an engineer says of a value."""

    OFFER = 0  # it was read; it counts unless a valid value already does
    REPLACE = 1  # it counts in place of the others
    ACCEPT = 2  # the same, but only while somebody offers it
    VOID = 3


@dataclass(slots=True)
class Row:
    id: int
    value: float | None  # SQLite keeps NaN as NULL
    act: int | None
    status: int


class Slot:
    """The rows of one channel and time. An offer needs only its own row and the one that counts."""

    __slots__ = "_is_valid", "counting", "rows"

    def __init__(self, rows: Iterable[Row], is_valid: Validity) -> None:
        self.rows, self._is_valid = {row.value: row for row in rows}, is_valid
        self.counting = next((r for r in self.rows.values() if r.status == Status.COUNTS), None)

    def apply(self, claim: int, row: Row) -> None:
        offered = row.status != Status.UNDONE
        if claim == Claim.OFFER and not offered:
            self._offer(row)
        elif claim == Claim.REPLACE or (claim == Claim.ACCEPT and offered):
            for other in self.rows.values():
                if other.status in (Status.COUNTS, Status.CONFLICT):
                    other.status = Status.REPLACED
            self._count(row)
        elif claim == Claim.VOID and row.status in (Status.COUNTS, Status.CONFLICT):
            row.status = Status.VOID
            if row is self.counting:
                self.counting = None

    def _offer(self, row: Row) -> None:
        if not self.counting:
            self._count(row)
        elif not self._valid(row):
            row.status = Status.REPLACED
        elif self._valid(self.counting):
            row.status = Status.CONFLICT
        else:
            self.counting.status = Status.REPLACED
            self._count(row)

    def _count(self, row: Row) -> None:
        self.counting, row.status = row, Status.COUNTS

    def _valid(self, row: Row) -> bool:
        return row.value is not None and self._is_valid(row.value)
