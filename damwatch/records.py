"""What flows through damwatch. A time is in seconds since 1970, UTC, to the millisecond."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from enum import IntEnum
from typing import Any, Literal, NamedTuple

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365.25 * DAY

Severity = Literal["warning", "critical"]
Kind = Literal[
    "bound", "jump", "drift", "limit", "silent", "sensor", "loads", "extrapolation", "system"
]
BEHAVIOUR = ("bound", "jump", "drift")
PREDICTION_COLUMNS = (
    "time", "instrument", "observed", "expected", "lower", "upper", "forecast", "quality", "model",
)  # fmt: skip


class UserError(Exception):
    """Something that the user can mend. Its message names the cause, and is shown as it is."""


def moment(time: float, zone: tzinfo) -> datetime:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).astimezone(zone)


def iso(time: float) -> str:
    """The time in ISO 8601, with an offset."""
    return moment(time, UTC).isoformat()


def local(time: float, zone: tzinfo) -> str:
    """Such as "2024-03-12 03:10 CET"."""
    return f"{moment(time, zone):%Y-%m-%d %H:%M %Z}"


@contextmanager
def uncollected() -> Iterator[None]:
    """Many records hold no cycles, and searching them for some can double a batch's time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Status(IntEnum):
    """Whether a stored reading counts. Of those for one channel and time, at most one does."""

    COUNTS = 0
    CONFLICT = 1  # another value came first
    REPLACED = 2
    VOID = 3
    UNDONE = 4  # every import or entry that brought it has been undone


class Origin(IntEnum):
    """Where a reading's time and value come from."""

    STATED = 0
    RECEIPT = 1  # its message had no time
    FORMULA = 2  # a load's formula gave it


class Reading(NamedTuple):
    """A value as a channel gave it. NaN stands for a logger's "no number"."""

    channel: str
    time: float
    value: float
    # The store fills in the rest.
    id: int = 0
    received: float = 0.0
    imported: bool = False  # it is history: only what is still in alarm at its end pages
    status: int = Status.COUNTS
    act: int | None = None  # the line of the audit trail, if a person imported or typed it
    origin: int = Origin.STATED


class Reject(NamedTuple):
    """Input that is not a reading, kept so that someone can see why."""

    origin: str  # a topic, or a file and line
    content: str
    reason: str
    misdated: Reading | None = None  # the reading, if only its time was at fault


class Verdict(NamedTuple):
    """A reading beside what was expected of it. NaN stands where nothing was predicted."""

    instrument: str
    time: float
    observed: float
    expected: float
    lower: float
    upper: float
    forecast: float
    corrected: float  # the reading less the reversible effect of the loads
    quality: str  # "good", or flags with spaces between
    model: str | None
    reading: int  # Reading.id; for a sum, that of its last link


class Offset(NamedTuple):
    """An amount added to an instrument's readings from a date on, as after a new sensor."""

    instrument: str
    since: float
    amount: float


class Exclusion(NamedTuple):
    """A period of a channel or an instrument that an engineer keeps out of training."""

    name: str
    start: float
    end: float


class Tenure(NamedTuple):
    """The models that judge an instrument's readings after a time."""

    since: float
    active: str
    baseline: str
    shifts: int  # how many movements an engineer has accepted into the baseline
    fitted_until: float  # the end of the instrument's first training


class Checkpoint(NamedTuple):
    """The state of an instrument's detectors after the reading at `time`."""

    instrument: str
    slot: int
    time: float
    state: str


class Residuals(NamedTuple):
    """An instrument's residual on each day of a block of days, as an array of doubles."""

    instrument: str
    block: int
    values: bytes


@dataclass
class Alarm:
    """One condition, from the reading that raised it to the one that ended it.

    While it is open, `severity`, `message`, `notes` and `latest` follow the present. Once it is
    over, they give it as people last heard of it. The other numbers are as at `raised_at`.
    """

    id: str
    instrument: str  # or the load channel, source or receiver that it is about
    kind: Kind
    severity: Severity
    raised_at: float
    message: str
    cleared_at: float | None = None
    observed: float | None = None
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    model: str | None = None
    base_value: float | None = None
    attributions: dict[str, float] | None = None
    stale: bool = False  # its instrument has since gone silent
    evidence: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # further sentences, by topic
    factors: list[float] | None = None  # what the model saw, kept for the explanation
    doubled: bool = False  # it has grown since it was critical, which no outage holds back
    withdrawn: bool = False  # the record was mended, and no longer shows it
    latest: dict[str, Any] = field(default_factory=dict)  # time, observed, expected, lower, upper
    when_raised: dict[str, str] = field(default_factory=dict)  # severity, message
    family: str = ""  # a subject has one open alarm of each
    pages: int = 1  # how often it has been raised or escalated
    paged: dict[str, Any] = field(default_factory=dict)  # an alarms.growth.Paged
    incident: str = ""  # the alarms of one event share it

    def __post_init__(self) -> None:
        self.incident = self.incident or self.id
        self.family = self.family or ("behaviour" if self.kind in BEHAVIOUR else self.kind)
        self.when_raised = self.when_raised or {"severity": self.severity, "message": self.message}
        if not self.latest:
            numbers = {key: vars(self)[key] for key in ("observed", "expected", "lower", "upper")}
            self.latest = {"time": self.raised_at} | numbers

    @property
    def has_changed(self) -> bool:
        return self.message != self.when_raised["message"]

    def sentence(self) -> str:
        """The alarm in words. SHAP explains the expected value, never the departure from it."""
        first, notes = self.when_raised["message"], list(self.notes.values())
        if self.attributions:
            first += f"; of the expected value, {_shares(self.attributions)}"
        if self.has_changed:
            return ". ".join([self.message, *notes, f"When raised: {first}"]) + "."
        return ". ".join([first, *notes]) + "."

    def as_json(self) -> dict[str, Any]:
        """The form of alarms.jsonl and of webhooks."""
        private = "factors", "notes", "family", "paged"
        return {key: value for key, value in vars(self).items() if key not in private} | {
            "raised_at": iso(self.raised_at),
            "cleared_at": None if self.cleared_at is None else iso(self.cleared_at),
            "message": self.sentence(),
            "latest": self.latest | {"time": iso(self.latest["time"])},
        }


def _shares(attributions: Mapping[str, float]) -> str:
    ranked = sorted(attributions.items(), key=lambda share: -abs(share[1]))
    (first, most), *rest = [(group.replace("_", " "), value) for group, value in ranked[:3]]
    shares = [f"{first} gives {most:+.3g}", *(f"{group} {value:+.3g}" for group, value in rest)]
    return " and ".join([", ".join(shares[:-1]), shares[-1]]) if rest else shares[0]


class Event(NamedTuple):
    """A change to an alarm, with the alarm as it then stood. Nobody is paged for `updated`."""

    name: Literal["raised", "escalated", "cleared", "updated"]
    alarm: Alarm
    imported: bool = False  # the reading behind it is history
