"""An off-delay that lengthens when a fault keeps coming back (ISA-18.2, chattering alarms)."""

from typing import NamedTuple

from damwatch.records import DAY

CLEAN_SAMPLES = 3  # end a first fault
FORGOTTEN_SAMPLES, LONGEST_DELAY = 16, 30 * DAY
CHATTER = 4  # separate bursts of a fault


class Debounce(NamedTuple):
    active: bool = False
    bursts: int = 0
    run: int = 0  # faulty samples in a row
    clean: int = 0  # sound samples in a row
    last: float = 0.0  # the time of the last faulty one

    @property
    def chatters(self) -> bool:
        return self.bursts >= CHATTER

    def after(self, time: float, faulty: bool, hold: float = 0, memory: float = 0) -> "Debounce":
        """A first burst stays active for at least `hold` seconds. One that follows within
        `memory` seconds, or within a few samples, is a recurrence, and stays active for longer."""
        if faulty:
            return Debounce(True, self.bursts + (not self.run), self.run + 1, 0, time)
        if not self.bursts:
            return self
        clean, quiet = self.clean + 1, time - self.last
        long_ago = quiet >= LONGEST_DELAY and clean >= CLEAN_SAMPLES
        needed = min(CLEAN_SAMPLES * self.bursts**2, 2 * FORGOTTEN_SAMPLES)
        active = clean < needed or quiet < (hold if self.bursts == 1 else memory)
        if long_ago or not (active or clean < FORGOTTEN_SAMPLES or quiet < memory):
            return Debounce()
        return Debounce(active, self.bursts, 0, clean, self.last)
