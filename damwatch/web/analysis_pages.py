"""The pages of the analyses."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import HTMLResponse

from damwatch.analysis.analyst import History, answer
from damwatch.analysis.lines import lines
from damwatch.records import YEAR, UserError
from damwatch.report import analyses, analysis_words, event_report, words
from damwatch.store import series
from damwatch.web.analysis import Dates, changes_across
from damwatch.web.context import Context, RequestContext
from damwatch.web.rendering import render, templates

router = APIRouter(prefix="/analysis", include_in_schema=False, default_response_class=HTMLResponse)
templates.globals["analysis_words"] = analysis_words

DRIFTS = 25  # on one page
DATE_FIELDS = 4


@router.get("")
def drifts(ctx: Context, page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> str:
    names = list(ctx.dam.instruments)[(page - 1) * DRIFTS :]
    found = ctx.analyst.drifts(names[:DRIFTS])
    return render(
        ctx, "analysis/drifts.html", {}, drifts=found, page=page, more=bool(names[DRIFTS:])
    )


@router.get("/instruments/{name:path}")
def instrument(ctx: Context, name: str, start: str | None = None, end: str | None = None) -> str:
    """The whole history, unless `start` or `end` is given."""
    station, period, analyst = ctx.instrument(name), ctx.period(start, end), ctx.analyst
    history = answer(analyst.history, name, *period)
    return render(
        ctx,
        "analysis/instrument.html",
        analyses.instrument_charts(analyst, name, ctx.zone, period, period),
        name=name,
        station=station,
        history=history,
        ranges=analyses.ranges(history) if isinstance(history, History) else None,
        drift=answer(analyst.drift, name, period[1]),
        start=(start or "")[:10],
        end=(end or "")[:10],
    )


@router.get("/before-after")
def before_after(ctx: Context, time: str = "", until: str = "", window: str = "30d") -> str:
    shown, drawn, refusal = None, {}, ""
    try:
        if time:
            found = changes_across(ctx, time, until, window)
            shown = event_report.context(ctx.analyst, found, ctx.zone)
            drawn = {f"unit-{at}": figure for at, figure in enumerate(shown["by_unit"])}
            drawn |= {f"own-{at}": figure for at, figure in enumerate(shown["charted"].values())}
    except UserError as error:  # beside the form, which keeps what was typed
        refusal = str(error)
    typed = {"time": time, "until": until, "window": window}
    return render(ctx, "analysis/event.html", drawn, shown=shown, typed=typed, refusal=refusal)


@router.get("/lines")
def shapes(ctx: Context, line: str | None = None, date: Dates = []) -> str:  # noqa: B006
    """One line, along each of its axes. By default, its last reading and the years before."""
    every = lines(ctx.dam)
    names = list(dict.fromkeys(each.name for each in every))
    if line and line not in names:
        raise HTTPException(404, f"there is no line {line}")
    chosen = [each for each in every if each.name == (line or names[0])]
    stations = [name for each in chosen for name in each.stations]
    typed = sorted({ctx.moment(text, exact=False) for text in date if text})
    times = typed or _anniversaries(ctx, stations)
    found = analyses.drawn_lines(ctx.analyst, chosen, times, ctx.zone)
    drawn = {f"{key}-{at}": f for at, own in enumerate(found) for key, f in own.charts.items()}
    days = [words.day(time, ctx.zone) for time in times]
    days += [""] * (DATE_FIELDS - len(days))
    return render(ctx, "analysis/lines.html", drawn, names=names, found=found, days=days)


def _anniversaries(ctx: RequestContext, stations: list[str]) -> list[float]:
    spans = [span for name in stations if (span := series.span(ctx.store, name))]
    if not spans:
        return []
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    return [last - years * YEAR for years in (5, 1, 0) if last - years * YEAR >= first]
