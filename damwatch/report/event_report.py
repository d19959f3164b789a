"""Before and after an event: its charts, and the file that holds them."""

from datetime import tzinfo
from pathlib import Path
from typing import Any

from damwatch.analysis.analyst import Analyst
from damwatch.analysis.change import Change, Changes
from damwatch.config import Settings
from damwatch.report import analysis_charts, analysis_words, html, words
from damwatch.report.plots import Figure

MOST_BARS, MOST_CHARTED = 30, 6  # changes on one chart; and instruments with a chart of their own
AROUND = 3  # lengths of both windows, that a chart shows on each side of them


def context(analyst: Analyst, changes: Changes, zone: tzinfo) -> dict[str, Any]:
    """What the file and the page show."""
    dam, by_unit = analyst.dam, dict[str, list[Change]]()
    for each in changes.found:
        by_unit.setdefault(dam.instruments[each.instrument].unit, []).append(each)
    clearest = sorted(changes.found, key=lambda each: -each.clarity)[:MOST_CHARTED]
    return {
        "event": analysis_words.event(changes.event, zone),
        "summary": analysis_words.changes_summary(changes, dam),
        "rows": analysis_words.change_rows(changes, dam, zone),
        "unknown": changes.unknown,
        "method": analysis_words.CHANGE_METHOD,
        "by_unit": [analysis_charts.changes(own[:MOST_BARS], u) for u, own in by_unit.items()],
        "charted": {c.instrument: _around(analyst, c, changes, zone) for c in clearest},
    }


def write(path: Path, analyst: Analyst, settings: Settings, changes: Changes, now: float) -> None:
    zone = settings.site.timezone
    shown = context(analyst, changes, zone)
    html.write(path, "event.html", site=settings.site, made=words.local(now, zone), **shown)


def _around(analyst: Analyst, change: Change, changes: Changes, zone: tzinfo) -> Figure:
    name, first, last = change.instrument, change.before.start, change.after.end
    history = analyst.history(name, first - AROUND * (last - first), last + AROUND * (last - first))
    unit = analyst.dam.instruments[name].unit
    return analysis_charts.around(history, change, changes.event, unit, zone)
