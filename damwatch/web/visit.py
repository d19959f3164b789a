"""What a route has at hand: the daemon, and a desk in the name of whoever asks."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import inf
from typing import Annotated, Literal

import anyio
from fastapi import Depends, HTTPException, Request
from pydantic import BaseModel

from damwatch.config import Settings
from damwatch.dam import Instrument
from damwatch.desk.acts import Desk
from damwatch.ingest import times
from damwatch.records import YEAR, Alarm, Refusal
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
class Visit:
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

    def moment(self, text: str, *, exact: bool = True) -> float:
        """A time with no offset is the site's. Only an `exact` one minds the clocks' changes."""
        try:
            wall, offset = times.stamp(text)
            if not -70 * YEAR < wall < 1000 * YEAR:
                raise ValueError(f"{text} is too far off")
            if offset is not None:
                return wall - offset
            if not exact:
                return (times.EPOCH + timedelta(seconds=wall)).replace(tzinfo=self.zone).timestamp()
            first, last = times.instants(wall, self.zone)
        except ValueError as error:
            raise Refusal(str(error)) from None
        if first != last:
            raise Refusal(f"the clocks of {self.zone} showed {text} twice: add its offset")
        return first

    def period(self, start: str | None, end: str | None) -> tuple[float, float]:
        """An end that is a bare date includes all of that day."""
        first = self.moment(start, exact=False) if start else -inf
        if end and ":" not in end:
            with suppress(ValueError):
                end = f"{date.fromisoformat(end.strip())}T23:59:59.999"
        last = self.moment(end, exact=False) if end else inf
        if last < first:
            raise Refusal("the period ends before it starts")
        return first, last


async def _turn(request: Request) -> AsyncIterator[Daemon]:
    """Readers queue, so that many open pages cannot slow the monitor. A change never waits here."""
    daemon: Daemon = request.app.state.daemon
    async with daemon.turns if request.method == "GET" else nullcontext():
        yield daemon


def _visit(
    request: Request, daemon: Annotated[Daemon, Depends(_turn, scope="function")]
) -> Iterator[Visit]:
    settings, user = daemon.settings, request.state.user
    with Store(settings.site.state_dir, patience=PATIENCE) as store:
        desk = Desk(settings.dam, store, user.name if user else "", daemon.clock())
        yield Visit(daemon, user, desk)


Here = Annotated[Visit, Depends(_visit, scope="function")]
