"""What a model version says of itself: its data, its settings and its scores."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from damwatch.records import iso


class Change(NamedTuple):
    """Something that training found in the record."""

    kind: Literal["step", "scatter"]
    since: float
    until: float
    size: float  # of the step; or how many times larger the scatter was

    def sentence(self) -> str:
        day = iso(self.since)[:10]
        if self.kind == "step":
            return (
                f"the record steps by {self.size:+.3g} on {day}, and the model starts from the"
                " later position: find the cause, and record an offset if it was the sensor"
            )
        return (
            f"from {day} to {iso(self.until)[:10]} the readings fit the loads {self.size:.1f} times"
            " worse than at other times, and do not count towards the band: check that period's"
            " sensors and clocks"
        )


class Record(NamedTuple):
    """Where a version came from. Scores are RMSE on forward validation."""

    instrument: str
    trained_from: float
    trained_until: float
    last_value: float
    readings: int
    loads: list[str]  # those that it cannot do without
    seed: int
    settings: dict[str, dict[str, Any]]  # of each member, the regression first
    combiner: str
    scores: dict[str, float]
    weights: dict[str, float]  # each member's share in the linear stack
    search: dict[str, list[float]]  # the loss at each point that the optimizer tried, by search
    shifts: list[tuple[float, float]]  # lasting movements that an engineer accepted: since, size
    thermometers: Sequence[str] = ()  # further loads, which stand in for each other
    soil: dict[str, float] | None = None
    changes: Sequence[tuple[Any, float, float, float]] = ()  # the fields of each `Change`
    classic: dict[str, Any] | None = None  # see training/yardstick.py; release 0.1.0 kept none

    @property
    def remarks(self) -> list[str]:
        return [Change(*change).sentence() for change in self.changes]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "trained_from": iso(self.trained_from),
            "trained_until": iso(self.trained_until),
            "shifts": [{"since": iso(since), "size": size} for since, size in self.shifts],
            "changes": [
                {"kind": kind, "since": iso(since), "until": iso(until), "size": size}
                for kind, since, until, size in self.changes
            ],
        }
