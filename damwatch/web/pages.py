"""The pages, rendered on the server. The browser refreshes one by fetching it again."""

import re
from collections import Counter
from math import inf, isfinite
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from damwatch.alarms.incidents import Incident
from damwatch.dam import Instrument
from damwatch.desk import incidents, overview, record, search
from damwatch.desk.account import account, deflections
from damwatch.desk.summary import summary
from damwatch.records import DAY, YEAR, Alarm, UserError, iso
from damwatch.report import amended, charts
from damwatch.store import listings, series
from damwatch.web import figures
from damwatch.web.context import Context, RequestContext, Sought
from damwatch.web.rendering import ROWS, render, templates

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

AROUND = 60  # readings on each side of an alarm, in its chart
MOST_LINES = 4  # drawn for an incident
LATER = 6  # readings listed above the one that is sought
SPANS = {"week": 7 * DAY, "month": 31 * DAY, "quarter": 92 * DAY, "year": YEAR}
SPANS |= {"5 years": 5 * YEAR, "all": inf}
Page = Annotated[int, Query(ge=1, le=10**6)]


@router.get("/")
def overview_page(ctx: Context) -> str:
    rows = overview.instruments(ctx.dam, ctx.store, ctx.now)
    lines, watched = figures.lines(ctx, rows), ctx.daemon.health().status in ("ok", "degraded")
    return render(
        ctx,
        "overview.html",
        {f"line-{number}": line.figure for number, line in enumerate(lines)} | figures.whole(ctx),
        summary=summary(overview.listed(ctx.store, ctx.now), rows, watched),
        rows=rows,
        lines=lines,
        counts=Counter(row.state for row in rows),
        loads=overview.loads(ctx.dam, ctx.store, ctx.now),
        pending=record.pending(ctx.dam, ctx.store),
        workers=ctx.daemon.workers(),
    )


@router.get("/instruments/{name:path}")
def instrument(
    ctx: Context, name: str, span: str = "year", start: str | None = None, end: str | None = None
) -> str:
    """A span ends at the newest reading, and follows it. `start` and `end` fix a period."""
    station, (first, last) = ctx.instrument(name), ctx.period(start, end)
    if span not in SPANS:
        raise UserError(f"a span is one of: {', '.join(SPANS)}")
    whole = series.span(ctx.store, name)
    if whole and not (start or end) and whole[0] < whole[1] - SPANS[span]:
        first = whole[1] - SPANS[span]
    period, fitted_until = (
        figures.period(ctx, name, first, last),
        series.fitted_until(ctx.store, name),
    )
    return render(
        ctx,
        "instrument.html",
        period.figures,
        name=name,
        station=station,
        row=_states(ctx, [name])[0],
        period=period,
        fitted_until=fitted_until if first < fitted_until else None,
        spans=SPANS,
        csv=_export_address(name, first, last),
        query=_query(start=start, end=end),
        span=None if start or end else span,
        alarms=_handled(ctx, listings.latest_alarms(ctx.store, name, 0, 10)),
        pending=record.pending(ctx.dam, ctx.store, name),
        amendments=record.amendments(ctx.dam, ctx.store, name)[-ROWS:],
    )


@router.get("/readings/{name:path}")
def readings(
    ctx: Context,
    name: str,
    at: str | None = None,
    only: Literal["superseded", "conflicts"] | None = None,
    page: Page = 1,
) -> str:
    """The newest raw values of an instrument or a channel, or those around the time `at`."""
    store, channel, sought, end = ctx.store, ctx.channel(name), None, inf
    if at and (later := listings.readings_from(store, channel, ctx.moment(at, exact=False), LATER)):
        sought, end = later[0].time, later[-1].time
    rows = listings.latest_readings(store, channel, end, (page - 1) * ROWS, ROWS + 1, only)
    valid = [reading for reading in rows[:ROWS] if ctx.dam.alarms.is_valid(reading.value)]
    exclusions = [each for each in store.exclusions() if each.name in (name, channel)]
    return render(
        ctx,
        "readings.html",
        {"raw": amended.raw(valid, exclusions, ctx.zone)} if valid and not only else {},
        name=name,
        rows=rows,
        acts={line: store.act(line) for line in {reading.act for reading in rows} if line},
        sought=sought,
        only=only,
        page=page,
        query=_query(at=at, only=only),
        pending=record.pending(ctx.dam, store, name),
        amendments=record.amendments(ctx.dam, store, name)[-ROWS:],
    )


@router.get("/alarms")
def alarms(ctx: Context, typed: Sought, instrument: str | None = None, page: Page = 1) -> str:
    sought = ctx.search(instrument, typed)
    rows = _handled(ctx, search.alarms(ctx.store, sought, (page - 1) * ROWS, ROWS + 1))
    query = _query(instrument=sought.subject, **vars(typed))
    return render(ctx, "alarms.html", {}, rows=rows, query=query, names=_names(ctx), page=page)


@router.get("/incidents/{incident_id}")
def incident(
    ctx: Context, incident_id: str, start: str | None = None, end: str | None = None
) -> str:
    found = ctx.incident(incident_id)
    drawn, context = _account(ctx, found)
    return render(
        ctx,
        "incident.html",
        drawn | _around(ctx, found.lead, start, end) | (figures.whole(ctx) if found.open else {}),
        handling=incidents.standing(ctx.store, found, ctx.now).handling,
        rows=_handled(ctx, list(found.alarms)),
        story=incidents.story(ctx.store, found),
        **context,
    )


def _account(ctx: RequestContext, found: Incident) -> tuple[dict[str, charts.Figure], dict]:
    """The charts and the context of an incident's account."""
    lines = deflections(found, ctx.dam, ctx.store, MOST_LINES)
    context = {"account": account(found, ctx.settings, ctx.store), "deflections": lines}
    return figures.deflections(ctx, lines), context | {"incident": found}


@router.get("/alarms/{alarm_id}")
def alarm(ctx: Context, alarm_id: str, start: str | None = None, end: str | None = None) -> str:
    alarm = ctx.alarm(alarm_id)
    name, station, drawn = alarm.instrument, _station(ctx, alarm), _around(ctx, alarm, start, end)
    if alarm.attributions and alarm.base_value is not None:
        unit = station.unit if station else ""
        drawn["shap"] = charts.waterfall(alarm.base_value, alarm.attributions, unit)
    whole = Incident.of(ctx.store.incident(alarm.incident))
    lines, context = ({}, {"incident": whole}) if whole.alarms[1:] else _account(ctx, whole)
    return render(
        ctx,
        "alarm.html",
        drawn | lines,
        alarm=alarm,
        station=station,
        handling=overview.handling(ctx.store, alarm, ctx.now),
        story=overview.story(ctx.store, alarm.id),
        stations=_states(ctx, [name, *ctx.dam.neighbours(name)]) if station else [],
        **context,
    )


@router.get("/audit")
def audit(ctx: Context, typed: Sought, subject: str | None = None, page: Page = 1) -> str:
    sought = ctx.search(subject, typed)
    # A search by words reads the whole trail, and each refresh of the page would repeat it.
    acts = ctx.daemon.answers.recall(
        (sought, page, ctx.store.revision()),
        lambda: search.acts(ctx.dam, ctx.store, ctx.zone, sought, (page - 1) * ROWS, ROWS + 1),
    )
    query = _query(subject=sought.subject, **vars(typed))
    return render(ctx, "audit.html", {}, acts=acts, query=query, names=_names(ctx), page=page)


@router.get("/sign-in")
def sign_in(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> str:
    web = request.app.state.daemon.settings.web
    wanted = wanted if re.fullmatch(r"/(?!/)[\w/%?=&+.:~-]*", wanted) else "/"  # never another site
    page = templates.get_template("sign_in.html")
    return page.render(next=wanted, web=web)


def error(status: int, cause: str) -> HTMLResponse:
    return HTMLResponse(templates.get_template("error.html").render(cause=cause), status)


def _station(ctx: RequestContext, alarm: Alarm) -> Instrument | None:
    return None if alarm.kind == "system" else ctx.dam.instruments.get(alarm.instrument)


def _around(
    ctx: RequestContext, alarm: Alarm, start: str | None, end: str | None
) -> dict[str, charts.Figure]:
    """The chart of its instrument, around its onset unless a period is given."""
    if not _station(ctx, alarm):
        return {}
    usual = series.around(ctx.store, alarm.instrument, alarm.raised_at, AROUND)
    period = ctx.period(start, end) if start or end else usual
    return figures.behaviour(ctx, alarm.instrument, *period)


def _states(ctx: RequestContext, names: list[str]) -> list[overview.InstrumentState]:
    part = ctx.dam.model_copy(update={"instruments": {n: ctx.instrument(n) for n in names}})
    return sorted(overview.instruments(part, ctx.store, ctx.now), key=lambda r: names.index(r[0]))


def _handled(ctx: RequestContext, alarms: list[Alarm]) -> list[overview.Listed]:
    return [overview.Listed(a, overview.handling(ctx.store, a, ctx.now)) for a in alarms]


def _export_address(name: str, start: float, end: float) -> str:
    period = {key: iso(time) for key, time in (("start", start), ("end", end)) if isfinite(time)}
    return f"/api/instruments/{quote(name, safe='')}/export?{urlencode(period)}"


def _query(**fields: str | None) -> dict[str, str]:
    """Those of an address that are filled in."""
    return {name: value for name, value in fields.items() if value}


def _names(ctx: RequestContext) -> list[str]:
    return [*ctx.dam.instruments, *ctx.dam.loads.channels.values()]
