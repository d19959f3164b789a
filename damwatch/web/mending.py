"""The API's routes for the record: its raw readings, and an engineer's changes to it."""

from typing import Any

from fastapi import APIRouter

from damwatch.desk import mending, record
from damwatch.desk.mending import Outcome
from damwatch.desk.questions import Plausibility
from damwatch.records import Exclusion
from damwatch.store import listings
from damwatch.web import schemas
from damwatch.web.api import Limit, Skip
from damwatch.web.context import Context
from damwatch.web.schemas import Amended, Done

router = APIRouter(prefix="/api", tags=["the record"])
ASKS: Any = {409: {"model": schemas.Questions, "description": "Send it again with `confirm`."}}


@router.get("/instruments/{name:path}/readings", response_model=list[schemas.StoredReading])
def readings(
    ctx: Context, name: str, end: str | None = None, skip: Skip = 0, limit: Limit = 100
) -> Any:
    """The raw values of an instrument or a channel, newest first, with those that do not count."""
    return listings.latest_readings(
        ctx.store, ctx.channel(name), ctx.period(None, end)[1], skip, limit
    )


@router.get("/amendments", response_model=list[schemas.Act])
def amendments(ctx: Context, name: str | None = None) -> Any:
    """The offsets, exclusions, voidings and corrections in force, oldest first."""
    return record.amendments(ctx.dam, ctx.store, name)


@router.get("/conflicts")
def conflicts(ctx: Context) -> dict[str, int]:
    """For each channel, how many values came for a time that had another."""
    return record.conflict_counts(ctx.dam, ctx.store)


@router.post("/readings", responses=ASKS)
def enter(ctx: Context, body: schemas.Entry) -> Amended:
    """Store a reading made by hand, or correct the one of that time."""
    time = ctx.moment(body.time)
    mender, check = ctx.mender(body.confirm), Plausibility(ctx.settings, ctx.store, ctx.now)
    value = check.value_meant(mender.channel(body.channel, "enter"), time, body.value)
    return _amended(mending.enter(mender, body.channel, time, value, body.reason))


@router.delete("/unconfirmed/{name:path}")
def discard(ctx: Context, name: str) -> Done:
    """Answer that a questioned entry was a mistake. Otherwise it raises an alarm."""
    mending.discard(ctx.mender(), name)
    return Done(message="Nothing was stored.")


@router.post("/instruments/{name:path}/void", responses=ASKS)
def void(ctx: Context, name: str, body: schemas.Period) -> Amended:
    """Make a period's readings count no longer."""
    period = ctx.period(body.start, body.end)
    return _amended(mending.void(ctx.mender(body.confirm), name, *period, body.reason))


@router.post("/instruments/{name:path}/accept", responses=ASKS)
def accept(ctx: Context, name: str, body: schemas.Acceptance) -> Amended:
    """Settle conflicts: for each time, the value that came last counts, or else the first."""
    period = ctx.period(body.start, body.end)
    return _amended(
        mending.accept(ctx.mender(body.confirm), name, *period, body.reason, first=body.first)
    )


@router.post("/instruments/{name:path}/offset", responses=ASKS)
def offset(ctx: Context, name: str, body: schemas.Offset) -> Amended:
    """Record a new zero: the amount is added to each reading from then on."""
    ctx.instrument(name)
    since = ctx.moment(body.since)
    return _amended(mending.offset(ctx.mender(body.confirm), name, since, body.amount, body.reason))


@router.post("/instruments/{name:path}/exclude", responses=ASKS)
def exclude(ctx: Context, name: str, body: schemas.Period) -> Amended:
    """Keep a period of an instrument or a channel out of training."""
    exclusion = Exclusion(name, *ctx.period(body.start, body.end))
    return _amended(mending.exclude(ctx.mender(body.confirm), exclusion, body.reason))


@router.post("/audit/{line}/undo", responses=ASKS)
def undo(ctx: Context, line: int, body: schemas.Amendment) -> Amended:
    """Take back the change to the record that is on that line of the audit trail."""
    return _amended(mending.undo(ctx.mender(body.confirm), line, body.reason))


def _amended(outcome: Outcome) -> Amended:
    return Amended(message=" ".join(outcome.sentences), id=outcome.id)
