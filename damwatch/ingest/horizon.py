"""Which times can be believed: not those of a clock that is far ahead, or was reset."""

from datetime import datetime
from typing import NamedTuple

from damwatch.ingest.times import EARLIEST, EPOCH
from damwatch.records import DAY, YEAR, Reading, iso

AHEAD = DAY  # more than any mistake of zone
# Where clocks start again after a flat battery: Unix, DOS and GPS, Campbell, and most clock chips.
RESETS = tuple(
    (datetime.fromisoformat(day) - EPOCH).total_seconds()
    for day in ("1970-01-01", "1980-01-01", "1980-01-06", "1990-01-01", "2000-01-01")
)


def follows_reset(time: float, within: float) -> bool:
    return any(-DAY <= time - reset < within for reset in RESETS)


def reset_clock(time: float) -> str:
    return f"{iso(time)[:10]} is the date of a clock that was reset"


def misdated(reading: Reading) -> Reading | None:
    """A reading refused for its time, for the clock alarm; None if no calendar has that time."""
    return reading if -1900 * YEAR < reading.time < 8000 * YEAR else None


class Horizon(NamedTuple):
    """The times that can be believed, given the wall clock and the newest stored reading."""

    now: float
    newest: float | None = None

    @property
    def latest(self) -> float:
        # A clock that is behind what is already stored has stepped back, and must refuse nothing.
        if self.newest is not None and self.newest > self.now + AHEAD:
            return self.newest + 30 * DAY
        return self.now + AHEAD

    def fault(self, time: float) -> str | None:
        """Why a time cannot be right, whatever its source."""
        if time > self.latest:
            when = iso(time)[:19] if time < 1000 * YEAR else "the time"
            return f"{when} is more than a day ahead of this computer's clock"
        return "the time is before 1900" if time < EARLIEST else None

    def live_fault(self, time: float) -> str | None:
        """Why a time cannot be right for a reading that a device sends now."""
        long_past = self.newest is not None and time < self.newest - 2 * YEAR
        if EARLIEST <= time < YEAR or (long_past and follows_reset(time, 30 * DAY)):
            return reset_clock(time)
        return self.fault(time)
