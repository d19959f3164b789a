"""What an engineer has changed, drawn on a chart: readings that do not count, and exclusions."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from html import escape

import numpy as np

from damwatch.dam import Dam
from damwatch.records import Exclusion, Reading
from damwatch.report import charts, plots, words
from damwatch.report.plots import Figure
from damwatch.store import Store

MAX_DRAWN = 2000
PURPLE, EXCLUDED = "#7b3fa0", "rgba(82,96,109,0.14)"
SYMBOLS = {"conflict": "square-open", "replaced": "circle-open", "void": "x-thin-open"}

Point = tuple[float, float, str]  # time, value, and the word for its status


def mark(
    figure: Figure, store: Store, dam: Dam, name: str, period: tuple[float, float], zone: tzinfo
) -> float:
    """Add them to an instrument's chart, and return the time of the last reading added."""
    instrument, points = dam.instruments[name], []
    if not instrument.parts:
        offsets = [offset for offset in store.offsets() if offset.instrument == name]
        points = [
            (r.time, instrument.calibrated(r.value, r.time, offsets), words.status(r))
            for r in store.superseded(instrument.channel or name, *period, MAX_DRAWN)
            if dam.alarms.is_valid(r.value)
        ]
    names = {name, *dam.links(name), *dam.channels_of(name), *dam.loads.channels.values()}
    exclusions = [each for each in store.exclusions() if each.name in names]
    _add(figure, points, exclusions, zone)
    return max((point[0] for point in points), default=period[0])


def raw(readings: Sequence[Reading], exclusions: Iterable[Exclusion], zone: tzinfo) -> Figure:
    """A channel's valid readings as they came."""
    times, values = np.array([r[1:3] for r in readings if not r.status]).reshape(-1, 2).T
    figure = charts.plain(times, values, "counts", "raw value", zone)
    _add(
        figure, [(r.time, r.value, words.status(r)) for r in readings if r.status], exclusions, zone
    )
    first, last = min(r.time for r in readings), max(r.time for r in readings)
    margin = max((last - first) / 50, 60)
    figure["layout"]["xaxis"]["range"] = plots.wall([first - margin, last + margin], zone)
    return figure


def _add(
    figure: Figure, points: list[Point], exclusions: Iterable[Exclusion], zone: tzinfo
) -> None:
    traces = [trace for trace in figure["data"] if trace.get("yaxis", "y") == "y"]
    values = {y for trace in traces for y in trace["y"] if y is not None}
    low, high = (min(values), max(values)) if len(values) > 1 else (-np.inf, np.inf)
    edges = low - (high - low) / 4, high + (high - low) / 4
    for status in SYMBOLS:
        if own := [point[:2] for point in points if point[2] == status]:
            figure["data"].append(_markers(np.array(own), status, edges, zone))
    drawn = [x for trace in figure["data"] for x in trace["x"] if x is not None]
    for name, *period in exclusions if drawn else ():
        start, end = plots.wall(period, zone)
        if end >= min(drawn) and start <= max(drawn):  # its label is at its left edge
            shade = _shade(f"{escape(name)} excluded", max(start, min(drawn)), end)
            figure["layout"].setdefault("shapes", []).append(shade)


def _markers(table: np.ndarray, status: str, edges: tuple[float, float], zone: tzinfo) -> Figure:
    """A value far from the others is drawn at the edge, since it would flatten the chart."""
    (times, values), (low, high) = table.T, edges
    beyond = [values > high, values < low], ["triangle-up-open", "triangle-down-open"]
    symbols = np.select(*beyond, SYMBOLS[status]).tolist()
    return {
        "x": plots.wall(times, zone),
        "y": values.clip(low, high).tolist(),
        "name": status,
        "mode": "markers",
        "marker": {"symbol": symbols, "size": 8, "color": PURPLE, "line": {"width": 1.5}},
        "text": [f"{status}: {value:.10g}" for value in values],
        "hoverinfo": "text",
    }


def _shade(text: str, x0: str, x1: str) -> Figure:
    place = {"type": "rect", "yref": "paper", "x0": x0, "x1": x1, "y0": 0, "y1": 1}
    label = {"text": text, "textposition": "bottom left", "font": {"size": 11}}
    return place | {"layer": "below", "fillcolor": EXCLUDED, "line": {"width": 0}, "label": label}
