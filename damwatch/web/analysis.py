"""The API's routes for the analyses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from pydantic import Field, FiniteFloat

from damwatch.analysis.analyst import Unanswerable, answer
from damwatch.analysis.change import Changes, Event, changes
from damwatch.analysis.envelope import envelope
from damwatch.analysis.lines import lines, shapes
from damwatch.analysis.readings import PART_COLUMNS, loads_at, parts_of
from damwatch.records import UserError
from damwatch.report import analysis_json
from damwatch.report.analysis_charts import MOST_DATES
from damwatch.report.analysis_json import Output, Time
from damwatch.section import seconds
from damwatch.web import api
from damwatch.web.context import Context, RequestContext

router = APIRouter(prefix="/api", tags=["analysing"])

Dates = Annotated[list[str], Query(max_length=MOST_DATES)]


class Reading(Output):
    time: Time
    observed: float | None
    expected: float | None
    quality: str
    loads: dict[str, float | None]
    corrected: float | None = Field(description="`observed` less the three parts of the loads.")
    base: float | None
    hydrostatic: float | None
    thermal: float | None
    other: float | None
    irreversible: float | None


class Readings(Output):
    model: str = Field(description="The active version, which gives the parts of every reading.")
    readings: list[Reading]
    next: Time | None = Field(description="The `start` of the next page, if there is one.")


class Envelope(Output):
    """At each level: the expected value on 95% of the record's days, had they that level."""

    time: Time
    level: list[FiniteFloat]
    lower: list[FiniteFloat]
    median: list[FiniteFloat]
    upper: list[FiniteFloat]


class Station(Output):
    instrument: str
    elevation: float
    time: Time = Field(description="Of its valid reading nearest to the date.")
    observed: float
    expected: float | None
    corrected: float | None


class Shape(Output):
    line: str
    axis: str | None
    unit: str
    time: Time
    stations: list[Station]
    missing: list[str] = Field(description="Stations with no valid reading near the date.")


@router.get("/instruments/{name:path}/parts", response_model=Readings)
def parts(
    ctx: Context,
    name: str,
    start: str | None = None,
    end: str | None = None,
    limit: Annotated[int, Query(ge=1, le=5000)] = 1000,
) -> Any:
    """Each reading's loads, parts and corrected value, oldest first, a page at a time."""
    page, own = api.verdicts(ctx, name, start, end, limit), ctx.analyst
    rows, names = page["verdicts"], ctx.dam.loads.channels
    with _naming(name):
        version, split = own.version(name), parts_of(own, name, rows).tolist()
    loads = loads_at(own, np.array([row.time for row in rows])).tolist()
    readings = [
        row._asdict()
        | dict(zip(PART_COLUMNS, numbers, strict=True))
        | {"loads": dict(zip(names, values, strict=True))}
        for row, numbers, values in zip(rows, split, loads, strict=True)
    ]
    return {"model": version, "readings": readings, "next": page["next"]}


@router.get("/instruments/{name:path}/drift")
def drift(ctx: Context, name: str, end: str | None = None) -> analysis_json.Drift:
    """The long-term rate of the corrected reading, over the whole record up to `end`."""
    station, found = ctx.instrument(name), answer(ctx.analyst.drift, name, ctx.period(None, end)[1])
    return analysis_json.Drift.of(name, station, found, ctx.zone)


@router.get("/instruments/{name:path}/envelope", response_model=Envelope)
def response_to_level(ctx: Context, name: str, end: str | None = None) -> Any:
    """The response to the reservoir's level, and how far the seasons move it."""
    ctx.instrument(name)
    with _naming(name):
        found = envelope(ctx.analyst, name, ctx.period(None, end)[1])
    return {key: np.asarray(value).tolist() for key, value in found._asdict().items()}


@router.get("/lines", response_model=list[Shape])
def deflected_shapes(ctx: Context, date: Dates) -> Any:
    """Each plumb line's shape on each date."""
    own, times = ctx.analyst, [ctx.moment(text, exact=False) for text in date]
    return [
        {"line": line.name, "axis": line.axis, "unit": line.unit}
        | shape._asdict()
        | {"stations": [each.verdict._asdict() | each._asdict() for each in shape.stations]}
        for line in lines(ctx.dam)
        for shape in shapes(own, line, times)
    ]


@router.get("/before-after")
def before_after(
    ctx: Context,
    time: str,
    until: str | None = None,
    window: str = "30d",
    instrument: Annotated[list[str] | None, Query()] = None,
) -> analysis_json.Changes:
    """Each instrument's change in corrected reading across an event, with its 95% interval."""
    found = changes_across(ctx, time, until, window, instrument)
    return analysis_json.Changes.of(found, ctx.dam)


def changes_across(
    ctx: RequestContext,
    time: str,
    until: str | None,
    window: str,
    names: list[str] | None = None,
) -> Changes:
    start = ctx.moment(time, exact=False)
    end = ctx.moment(until, exact=False, end_of_day=True) if until else start
    try:
        length = seconds(window.lower())
    except ValueError as error:
        raise UserError(f"the window: {error}") from None
    for name in names or ():
        ctx.instrument(name)
    return changes(
        ctx.analyst, Event(start, end, length), dict.fromkeys(names or ctx.dam.instruments)
    )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Unanswerable as reason:
        raise UserError(f"{name} {reason}") from None
