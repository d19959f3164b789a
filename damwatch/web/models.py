"""The page of an instrument's model."""

from math import inf

import numpy as np
from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from damwatch.desk import record, versions
from damwatch.detect import allowance
from damwatch.model.record import Record
from damwatch.records import UserError
from damwatch.report import charts
from damwatch.report.performance import Errors
from damwatch.report.plots import Figure
from damwatch.report.trust import Trust
from damwatch.store import ModelVersion, series
from damwatch.training.drill import kept
from damwatch.web.context import Context, RequestContext
from damwatch.web.rendering import render

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

MOST_READINGS = 2000  # past which an even sample is assessed


@router.get("/models/{name:path}")
def model(ctx: Context, name: str, version: str | None = None) -> str:
    """It shows the version that judges, unless another is asked for."""
    ctx.instrument(name)
    deployment, held = ctx.store.deployments().get(name), versions.held(ctx.store, name)
    made = {model.version: model for model in reversed(ctx.store.models(name))}
    if version and version not in made:
        raise HTTPException(404, f"{name} has no model {version}")
    judging = held.version if held else deployment.active if deployment else ""
    shown, trust, failure = made.get(version or judging), None, None
    drawn: dict[str, Figure] = {}
    if shown:
        # Retraining replaces the version every week or so, and its forerunners speak for it.
        lineage = [
            each for each in made.values() if each.record["shifts"] == shown.record["shifts"]
        ]
        assessed = lineage if shown.version == judging else [shown]
        trust = _trust(ctx, shown, assessed, deployment.baseline if deployment else "")
        drawn, failure = _figures(ctx, shown, trust)
    return render(
        ctx,
        "model.html",
        drawn,
        name=name,
        shown=shown,
        trust=trust,
        failure=failure,
        deployment=deployment,
        held=held,
        judging=judging,
        versions=list(made.values()),
        pending=record.Pending([], {}, record.pending(ctx.dam, ctx.store, name).outdated),
    )


def _trust(
    ctx: RequestContext, shown: ModelVersion, assessed: list[ModelVersion], baseline: str
) -> Trust:
    store, name = ctx.store, shown.instrument
    records = {each.version: Record(**each.record) for each in assessed}
    start = min(each.trained_until for each in records.values())
    verdicts = sorted(series.sample(store, name, start, most=MOST_READINGS))
    level = series.values_at(store, ctx.dam.loads.level, [verdict.time for verdict in verdicts])
    return Trust(
        records[shown.version],
        ctx.instrument(name).unit,
        ctx.zone,
        Errors.of(verdicts, np.array(level, float), records),
        [alarm for alarm in store.alarms(name, start) if alarm.model in records],
        allowance.each(ctx.dam),
        kept(store, baseline),
        sampled=series.around(store, name, start, MOST_READINGS)[1] < inf,
    )


def _figures(
    ctx: RequestContext, shown: ModelVersion, trust: Trust
) -> tuple[dict[str, Figure], str | None]:
    """With why the importance of the loads is missing, if it has failed."""
    drawn = {"search": charts.search(shown.record["search"], trust.unit)}
    if errors := charts.errors(trust.errors, trust.unit, ctx.dam.loads.level_unit, ctx.zone):
        drawn["errors"] = errors
    if shown.pruned:
        return drawn, "This version was never used, so its file has been deleted."
    if ctx.daemon.health().status != "starting":  # until then, the explainer is warming up
        try:
            if found := ctx.daemon.importance.of(ctx.store.model_path(shown.version)):
                drawn["importance"] = charts.ranked(found, trust.unit)
        except UserError as refusal:
            return drawn, str(refusal)
    return drawn, None
