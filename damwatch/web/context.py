"""What a route has at hand: the daemon, and a desk in the name of whoever asks."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from math import inf
from typing import Annotated, Literal

import anyio
from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel

from damwatch.config import Settings
from damwatch.dam import Instrument
from damwatch.desk.acts import Desk
from damwatch.ingest import times
from damwatch.records import Alarm, UserError
from damwatch.store import Store
from damwatch.web.importance import Importance
from damwatch.web.users import User, Users

READERS_AT_ONCE = 2  # each competes with the monitor for the GIL
PATIENCE = 10.0  # of a change, while an import holds the store


class Health(BaseModel):
    """`degraded` has problems, but the dam is being watched; `failing` is not."""

    status: Literal["starting", "ok", "degraded", "failing"]
    problems: dict[str, str]
    waiting: int  # readings whose loads are not in yet


@dataclass
class Daemon:
    settings: Settings
    health: Callable[[], Health]
    workers: Callable[[], list[str]]
    clock: Callable[[], float]
    importance: Importance
    users: Users
    turns: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(READERS_AT_ONCE))


@dataclass
class RequestContext:
    daemon: Daemon
    user: User | None
    desk: Desk

    def __post_init__(self) -> None:
        self.settings, self.zone = self.daemon.settings, self.daemon.settings.site.timezone
        self.dam, self.store, self.now = self.desk.dam, self.desk.store, self.desk.now

    def instrument(self, name: str) -> Instrument:
        if name not in self.dam.instruments:
            raise HTTPException(404, f"there is no instrument {name}")
        return self.dam.instruments[name]

    def alarm(self, alarm_id: str) -> Alarm:
        if alarm := self.store.alarm(alarm_id):
            return alarm
        raise HTTPException(404, f"there is no alarm {alarm_id}")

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


async def _turn(request: Request) -> AsyncIterator[Daemon]:
    """Readers queue, so that many open pages cannot slow the monitor. A change never waits here."""
    daemon: Daemon = request.app.state.daemon
    async with daemon.turns if request.method == "GET" else nullcontext():
        yield daemon


def _visit(
    request: Request, daemon: Annotated[Daemon, Depends(_turn, scope="function")]
) -> Iterator[RequestContext]:
    settings, user = daemon.settings, request.state.user
    with Store(settings.site.state_dir, patience=PATIENCE) as store:
        desk = Desk(settings.dam, store, user.name if user else "", daemon.clock())
        yield RequestContext(daemon, user, desk)


Here = Annotated[RequestContext, Depends(_visit, scope="function")]
