"""The context of a request: the daemon, the user, and a desk that acts in the user's name."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Annotated, Literal

import anyio
from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel

from damwatch.alarms.incidents import Incident
from damwatch.analysis.analyst import Analyst
from damwatch.analysis.memory import Memory
from damwatch.config import Settings
from damwatch.dam import Instrument
from damwatch.desk import incidents
from damwatch.desk.acts import Desk
from damwatch.desk.mending import Mender, allow, refuse
from damwatch.desk.search import Search
from damwatch.ingest import times
from damwatch.judging import would_end
from damwatch.model.version import Model
from damwatch.records import Alarm, UserError
from damwatch.store import Store
from damwatch.web.importance import Importance
from damwatch.web.users import User, Users

READ_SLOTS = 2  # each competes with the monitor for the GIL
STORE_TIMEOUT = 10.0  # seconds that a change waits while an import holds the store


class Health(BaseModel):
    """`degraded`: there are problems, but the dam is watched. `failing`: it is not watched."""

    status: Literal["starting", "ok", "degraded", "failing"]
    problems: dict[str, str]
    waiting: int  # readings whose loads are not in yet


@dataclass
class SearchFields:
    """The period and the words of a search, as they were typed."""

    start: str | None = None
    end: str | None = None
    text: str = ""


@dataclass
class DaemonHandle:
    """What the routes can use of the running daemon."""

    settings: Settings
    health: Callable[[], Health]
    workers: Callable[[], list[str]]
    clock: Callable[[], float]
    load_model: Callable[[Path], Model]
    importance: Importance
    users: Users
    answers: Memory = field(default_factory=Memory)
    read_slots: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(READ_SLOTS))
    prediction_slot: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(1))


@dataclass
class RequestContext:
    daemon: DaemonHandle
    user: User | None
    desk: Desk
    path: str

    def __post_init__(self) -> None:
        self.settings, self.zone = self.daemon.settings, self.daemon.settings.site.timezone
        self.dam, self.store, self.now = self.desk.dam, self.desk.store, self.desk.now

    @cached_property
    def analyst(self) -> Analyst:
        return Analyst(self.dam, self.store, self.daemon.load_model, self.daemon.answers)

    def instrument(self, name: str) -> Instrument:
        if name not in self.dam.instruments:
            raise HTTPException(404, f"there is no instrument {name}")
        return self.dam.instruments[name]

    def channel(self, name: str) -> str:
        """The channel of an instrument, or the channel of that name."""
        if name in self.dam.channels:
            return name
        self.instrument(name)
        return self.mender().channel(name, "see")

    def mender(self, confirmed: bool = False) -> Mender:
        review = allow if confirmed else refuse
        return Mender(self.settings, self.store, self.desk.who, self.now, would_end, review)

    def alarm(self, alarm_id: str) -> Alarm:
        if alarm := self.store.alarm(alarm_id):
            return alarm
        raise HTTPException(404, f"there is no alarm {alarm_id}")

    def incident(self, incident_id: str) -> Incident:
        if incident := incidents.find(self.store, incident_id):
            return incident
        raise HTTPException(404, f"there is no incident {incident_id}")

    def moment(self, text: str, *, exact: bool = True, end_of_day: bool = False) -> float:
        try:
            return times.typed(text, self.zone, exact=exact, end_of_day=end_of_day)
        except ValueError as error:
            raise UserError(str(error)) from None

    def period(self, start: str | None, end: str | None) -> tuple[float, float]:
        first = self.moment(start, exact=False) if start else -inf
        last = self.moment(end, exact=False, end_of_day=True) if end else inf
        if last < first:
            raise UserError("the period ends before it starts")
        return first, last

    def search(self, subject: str | None, typed: SearchFields) -> Search:
        period = self.period(typed.start, typed.end)
        return Search((subject or "").strip() or None, *period, typed.text)


async def _read_slot(request: Request) -> AsyncIterator[DaemonHandle]:
    """Reads queue, so that many open pages cannot slow the monitor. Changes do not queue."""
    daemon: DaemonHandle = request.app.state.daemon
    async with daemon.read_slots if request.method == "GET" else nullcontext():
        yield daemon


def _context(
    request: Request, daemon: Annotated[DaemonHandle, Depends(_read_slot, scope="function")]
) -> Iterator[RequestContext]:
    settings, user = daemon.settings, request.state.user
    with Store(settings.site.state_dir, patience=STORE_TIMEOUT) as store:
        desk = Desk(settings.dam, store, user.name if user else "", daemon.clock())
        yield RequestContext(daemon, user, desk, request.scope["path"])


Context = Annotated[RequestContext, Depends(_context, scope="function")]
Sought = Annotated[SearchFields, Depends()]
