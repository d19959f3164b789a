"""The life of an alarm among people, after ISA-18.2. It imports nothing heavy."""

from enum import Enum, StrEnum, auto


class State(StrEnum):
    """In the order in which they need attention."""

    UNACKNOWLEDGED = "unacknowledged"
    RETURNED = "returned to normal"
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    OUT_OF_SERVICE = "out of service"
    CLOSED = "closed"
    WITHDRAWN = "withdrawn"


class Trigger(Enum):
    ACKNOWLEDGE = auto()
    SHELVE = auto()
    OUTAGE = auto()  # its instrument is out of service
    WORSEN = auto()
    END = auto()
    WITHDRAW = auto()


_S, _T = State, Trigger
# A trigger that a row does not name leaves the state as it is.
TRANSITIONS: dict[State, dict[Trigger, State]] = {
    _S.UNACKNOWLEDGED: {
        _T.ACKNOWLEDGE: _S.ACKNOWLEDGED,
        _T.SHELVE: _S.SHELVED,
        _T.OUTAGE: _S.OUT_OF_SERVICE,
        _T.END: _S.RETURNED,
    },
    _S.ACKNOWLEDGED: {_T.SHELVE: _S.SHELVED, _T.WORSEN: _S.UNACKNOWLEDGED, _T.END: _S.CLOSED},
    _S.SHELVED: {_T.ACKNOWLEDGE: _S.ACKNOWLEDGED, _T.WORSEN: _S.UNACKNOWLEDGED, _T.END: _S.CLOSED},
    _S.OUT_OF_SERVICE: {
        _T.ACKNOWLEDGE: _S.ACKNOWLEDGED,
        _T.SHELVE: _S.SHELVED,
        _T.END: _S.CLOSED,
    },
    _S.RETURNED: {_T.ACKNOWLEDGE: _S.CLOSED, _T.WITHDRAW: _S.WITHDRAWN},
    _S.CLOSED: {_T.WITHDRAW: _S.WITHDRAWN},
    _S.WITHDRAWN: {},
}


def after(state: State, *triggers: Trigger) -> State:
    for trigger in triggers:
        state = TRANSITIONS[state].get(trigger, state)
    return state
