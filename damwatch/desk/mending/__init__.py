"""An engineer's changes to the record, for the command line and the page alike.

Each is made within a transaction, so that what it would do is known, and is rolled back unless
the questions about it are confirmed.
"""

from damwatch.desk.mending.amendments import accept, can_undo, exclude, offset, proposal, undo, void
from damwatch.desk.mending.entries import discard, enter, import_readings
from damwatch.desk.mending.mender import Mender, Outcome, allow, refuse
from damwatch.desk.mending.verdicts import refit, rejudge

__all__ = [
    "Mender", "Outcome", "accept", "allow", "can_undo", "discard", "enter", "exclude",
    "import_readings", "offset", "proposal", "refit", "refuse", "rejudge", "undo", "void",
]  # fmt: skip
