"""The API's read-only routes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from damwatch.desk import overview, search, versions
from damwatch.model.version import Record
from damwatch.records import Alarm
from damwatch.report.export import export
from damwatch.store import Deployment, series
from damwatch.web import schemas
from damwatch.web.context import Context, RequestContext, Sought

router = APIRouter(prefix="/api", tags=["reading"])

Skip = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get("/instruments", response_model=list[schemas.Instrument])
def instruments(ctx: Context) -> Any:
    """Each instrument's state and newest reading, worst first."""
    return [
        row._asdict()
        | {"unit": ctx.instrument(row.name).unit, "alarms": [alarm.id for alarm in row.alarms]}
        for row in overview.instruments(ctx.dam, ctx.store, ctx.now)
    ]


@router.get("/instruments/{name:path}/verdicts", response_model=schemas.Verdicts)
def verdicts(
    ctx: Context,
    name: str,
    start: str | None = None,
    end: str | None = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 1000,
) -> Any:
    """Every reading of a period beside what was expected, oldest first, a page at a time."""
    ctx.instrument(name)
    found = series.first(ctx.store, name, *ctx.period(start, end), limit + 1)
    if len(found) <= limit:
        return {"verdicts": found, "next": None}
    # The next page starts at a time, so the values of one time stay together.
    cut = found[-1].time
    if page := [verdict for verdict in found if verdict.time < cut]:
        return {"verdicts": page, "next": cut}
    return {"verdicts": ctx.store.verdicts(name, cut, cut), "next": cut + 0.0005}


@router.get("/instruments/{name:path}/export", response_class=FileResponse)
def exported(
    ctx: Context, name: str, start: str | None = None, end: str | None = None
) -> FileResponse:
    """A period's readings as CSV, with their predictions, loads and parts."""
    ctx.instrument(name)
    folder = TemporaryDirectory(prefix="damwatch-")
    path = Path(folder.name, "export.csv")
    export(ctx.analyst, [name], ctx.period(start, end), path, parts=True)
    return FileResponse(path, media_type="text/csv", background=BackgroundTask(folder.cleanup))


@router.get("/instruments/{name:path}/models", response_model=list[schemas.Model])
def models(ctx: Context, name: str) -> Any:
    """An instrument's model versions, oldest first."""
    ctx.instrument(name)
    deployment, held = ctx.store.deployments().get(name), versions.held(ctx.store, name)
    judging = held.version if held else deployment and deployment.active
    return [
        model._asdict()
        | {"judging": model.version == judging}
        | {"roles": roles(model.version, deployment), "record": Record(**model.record).as_json()}
        for model in ctx.store.models(name)
    ]


@router.get("/loads", response_model=list[schemas.Load])
def loads(ctx: Context) -> Any:
    """Each load's state and newest reading."""
    return overview.loads(ctx.dam, ctx.store, ctx.now)


@router.get("/alarms", response_model=list[schemas.Alarm])
def listed_alarms(ctx: Context) -> Any:
    """The alarms that are open, or over and not yet acknowledged, worst first."""
    rows = overview.listed(ctx.store, ctx.now)
    return [row.alarm.as_json() | {"handling": row.handling} for row in rows]


@router.get("/history", response_model=list[schemas.Alarm])
def all_alarms(
    ctx: Context, typed: Sought, instrument: str | None = None, skip: Skip = 0, limit: Limit = 100
) -> Any:
    """Every alarm, newest first; or those that were open in a period, or have some words."""
    found = search.alarms(ctx.store, ctx.search(instrument, typed), skip, limit)
    return [handled(ctx, alarm) for alarm in found]


@router.get("/alarms/{alarm_id}", response_model=schemas.Alarm)
def alarm(ctx: Context, alarm_id: str) -> Any:
    return handled(ctx, ctx.alarm(alarm_id))


@router.get("/alarms/{alarm_id}/story", response_model=list[schemas.Step])
def story(ctx: Context, alarm_id: str) -> Any:
    """An alarm's events, deliveries and acts, oldest first."""
    return overview.story(ctx.store, ctx.alarm(alarm_id).id)


@router.get("/audit", response_model=list[schemas.Act])
def audit(
    ctx: Context, typed: Sought, subject: str | None = None, skip: Skip = 0, limit: Limit = 100
) -> Any:
    """The audit trail, newest first. A subject is an instrument, a channel or an alarm's id."""
    sought = ctx.search(subject, typed)
    return search.acts(ctx.dam, ctx.store, ctx.zone, sought, skip, limit)


def roles(version: str, deployment: Deployment | None) -> list[str]:
    active, baseline, pinned = deployment or Deployment("", "")
    holders = {"active": active, "baseline": baseline, "pinned": pinned and active}
    return [role for role, holder in holders.items() if holder == version]


def handled(ctx: RequestContext, alarm: Alarm) -> dict[str, Any]:
    return alarm.as_json() | {"handling": overview.handling(ctx.store, alarm, ctx.now)}
