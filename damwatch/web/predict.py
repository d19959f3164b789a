"""Predicting from planned loads, on the page and in the API. Nothing is stored."""

import io
import re
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import to_json

from damwatch.config.sources import Layout
from damwatch.ingest import numbers
from damwatch.ingest.names import listed, quoted
from damwatch.records import Reading, UserError
from damwatch.scenario import plan as plans
from damwatch.scenario.crew import crew_table
from damwatch.scenario.outlook import HEADER, Outlook, Predictor
from damwatch.scenario.plan import Plan
from damwatch.section import Section
from damwatch.web.context import Context, RequestContext
from damwatch.web.rendering import render
from damwatch.web.schemas import DurationText, SiteTime, TypedNumber

MOST_ROWS = 100_000  # of times by instruments: the work competes with the monitor


async def _in_turn(request: Request) -> AsyncIterator[None]:
    """One prediction at a time, so that the other pages stay quick."""
    async with request.app.state.daemon.prediction_slot:
        yield


IN_TURN = [Depends(_in_turn, scope="function")]
router = APIRouter(prefix="/api", tags=["predicting"], dependencies=IN_TURN)
pages = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

Output = Literal["table", "csv"]
Days = Annotated[
    DurationText, BeforeValidator(lambda text: re.sub(r"^([\d.]+)$", r"\1d", str(text).strip()))
]


class LevelPlan(Section):
    """A steady change of the level. A bare number for `over` or `hold` is in days."""

    drawdown: TypedNumber | None = None
    level: TypedNumber | None = Field(None, description="To reach, in place of `drawdown`.")
    over: Days
    hold: Days | None = None
    start: SiteTime | None = None
    instrument: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too."""
        return {key: value for key, value in given.items() if value not in ("", [""])}


class PlannedRow(BaseModel):
    """A time, and the value of any loads by their channels."""

    model_config = ConfigDict(extra="allow")
    time: SiteTime


class LoadsPlan(Section):
    loads: list[PlannedRow] = Field(min_length=1)
    instrument: list[str] = Field(default_factory=list)


class Predicted(BaseModel):
    time: str
    instrument: str
    expected: float | None
    lower: float | None
    upper: float | None
    quality: str
    base: float | None
    hydrostatic: float | None
    thermal: float | None
    other: float | None
    irreversible: float | None


class Predictions(BaseModel):
    notes: list[str] = Field(description="What was assumed, left out or extrapolated.")
    predictions: list[Predicted]


@router.get("/predict", response_model=Predictions)
def under_a_level_plan(ctx: Context, asked: Annotated[LevelPlan, Query()]) -> Response:
    """Expected values, bands and parts, as the level changes steadily."""
    return _json(_outlook(*_level_plan(ctx, asked)))


@router.post("/predict", response_model=Predictions)
def under_given_loads(ctx: Context, body: LoadsPlan) -> Response:
    """Expected values, bands and parts under given loads. A reader may ask: nothing changes."""
    plan = plans.of_readings(ctx.dam, _readings(ctx, body.loads))
    return _json(_outlook(_predictor(ctx, body.instrument), plan))


@pages.get("/predict")
def forms(ctx: Context) -> str:
    level = ctx.dam.loads.level
    newest = ctx.store.newest_reading(level) if level else None
    return render(ctx, "predict.html", {}, newest=newest, trained=ctx.store.deployments())


@pages.get("/predict/{output}", dependencies=IN_TURN)
def of_a_level_plan(ctx: Context, output: Output, asked: Annotated[LevelPlan, Query()]) -> Response:
    return _document(ctx, output, *_level_plan(ctx, asked))


@pages.post("/predict/{output}", dependencies=IN_TURN)
def of_a_file(
    ctx: Context,
    output: Output,
    file: UploadFile,
    layout: Annotated[str, Form()] = "",
    instrument: Annotated[str, Form()] = "",
) -> Response:
    settings, name = ctx.settings, re.sub(r"[/\\\0]", "_", file.filename or "")[-60:]
    if layout and layout not in settings.layouts:
        raise UserError(f"the settings have no layout {quoted(layout)}")
    chosen = settings.layouts.get(layout or settings.layout_of(name) or "", Layout())
    with TemporaryDirectory() as folder:
        path = Path(folder, name.lstrip(".") or "plan.csv")
        path.write_bytes(file.file.read())
        try:
            plan = plans.of_file(path, settings, chosen, strict=output == "csv")
        except UserError as refusal:
            raise UserError(str(refusal).replace(f"{folder}/", "")) from None
    return _document(ctx, output, _predictor(ctx, [instrument] if instrument else []), plan)


def _predictor(ctx: RequestContext, names: list[str]) -> Predictor:
    return Predictor.of(ctx.settings, ctx.store, names, ctx.daemon.load_model)


def _level_plan(ctx: RequestContext, asked: LevelPlan) -> tuple[Predictor, Plan]:
    start = ctx.moment(asked.start, exact=False) if asked.start else None
    predictor = _predictor(ctx, asked.instrument)
    return predictor, plans.of_level(
        ctx.dam,
        predictor.past(),
        drawdown=asked.drawdown,
        level=asked.level,
        start=start,
        over=asked.over,
        hold=asked.hold or 0.0,
    )


def _readings(ctx: RequestContext, rows: list[PlannedRow]) -> list[Reading]:
    channels, found = plans.channels(ctx.dam), []
    for row in rows:
        time = ctx.moment(row.time)
        for channel, value in (row.model_extra or {}).items():
            if channel not in channels:
                raise UserError(f"{quoted(channel)} is not a load; there are {listed(channels)}")
            try:
                found.append(Reading(channel, time, numbers.value(value)))
            except ValueError as error:
                raise UserError(f"{channel} at {row.time}: {error}") from None
    return sorted(found, key=lambda reading: reading.time)


def _outlook(predictor: Predictor, plan: Plan) -> Outlook:
    rows = len(plan.times) * (len(predictor.models) + len(predictor.lacking))
    if rows > MOST_ROWS:
        raise UserError(
            f"that is {rows:,} predictions, and the most here is {MOST_ROWS:,}: choose an"
            " instrument, or use the command damwatch predict"
        )
    return predictor.outlook(plan)


def _json(outlook: Outlook) -> Response:
    rows = [dict(zip(HEADER, row, strict=True)) for row in outlook.rows()]
    body = to_json({"notes": outlook.notes, "predictions": rows})
    return Response(body, media_type="application/json")


def _document(ctx: RequestContext, output: Output, predictor: Predictor, plan: Plan) -> Response:
    if output == "table":
        return HTMLResponse(crew_table(predictor, plan, ctx.now)[0])
    _outlook(predictor, plan).write(text := io.StringIO())
    attached = {"Content-Disposition": 'attachment; filename="predictions.csv"'}
    return Response(text.getvalue(), headers=attached, media_type="text/csv")
