"""The parts of a chart, as plotly's own JSON: building its objects would take far longer."""

from collections.abc import Iterable, Sequence
from datetime import UTC, tzinfo
from html import escape
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from damwatch.records import Offset

Figure = dict[str, Any]
MOST_POINTS = 4000
INK, BLUE, BAND = "#1f2933", "#1565c0", "rgba(21,101,192,0.16)"
GREY, AMBER = "#7b8794", "#b45309"


def thinned(*series: np.ndarray) -> np.ndarray:
    """The rows to draw. Each stretch keeps its highest and lowest, so no peak is lost."""
    count = len(series[0])
    if count <= MOST_POINTS:
        return np.arange(count)
    width = -(-count * 2 * len(series) // MOST_POINTS)
    kept = [np.array([0, count - 1])]
    for values in series:
        grid = np.pad(values, (0, -count % width), constant_values=np.nan).reshape(-1, width)
        starts = width * np.arange(len(grid))
        kept += [starts + np.nan_to_num(way * grid, nan=-np.inf).argmax(1) for way in (1, -1)]
    return np.unique(np.concatenate(kept))


def places(size: float) -> int:
    """The decimals that show a difference of this size."""
    return min(9, 1 - floor(log10(size))) if 0 < size < 0.1 else 2


def wall(times: ArrayLike, zone: tzinfo) -> list[str]:
    """As the site's clocks show them. plotly knows no zones, and would read numbers in the
    browser's."""
    utc = pd.DatetimeIndex(np.round(np.multiply(times, 1000)).astype("datetime64[ms]"), tz=UTC)
    local = utc.tz_convert(zone).tz_localize(None).to_numpy()
    return [time.removesuffix(".000") for time in np.datetime_as_string(local, "ms").tolist()]


def figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    common = {
        "height": height,
        "margin": {"l": 55, "r": 10, "t": 30, "b": 45},
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
    }
    return {"data": data, "layout": common | layout}


def axis(title: str, **style: Any) -> Figure:
    label = {"text": escape(title, quote=False), "standoff": 8, "font": {"size": 13}}
    return {"title": label, "zeroline": False, "automargin": True} | style


def listed(values: Any) -> list:
    if not isinstance(values, np.ndarray):
        return values
    return np.where(np.isfinite(values), values.round(5), None).tolist()  # type: ignore[call-overload]


def line(
    x: Any, y: Any, name: str, colour: str, width: float = 1.2, dash: str = "solid", **style: Any
) -> Figure:
    pen = {"color": colour, "width": width, "dash": dash}
    return {"x": listed(x), "y": listed(y), "name": name, "mode": "lines", "line": pen} | style


def dots(x: Any, y: Any, name: str, **style: Any) -> Figure:
    marker = {"size": 3 if len(x) > 400 else 5}
    return line(x, y, name, INK, mode="markers", marker=marker) | style


def bars(rows: list[str], lengths: Any, **style: Any) -> Figure:
    return {"type": "bar", "orientation": "h", "y": rows, "x": listed(lengths)} | style


def runs(time: np.ndarray) -> list[np.ndarray]:
    """The rows between long gaps, across which nothing was expected and so nothing is drawn."""
    steps = np.diff(time)
    long = max(10 * np.median(steps), steps.sum() / 50) if len(steps) else 0
    return np.split(np.arange(len(time)), np.flatnonzero(steps > long) + 1)


def broken(values: Sequence | np.ndarray, runs: list[np.ndarray]) -> list:
    padded = [*listed(values), None]
    return [padded[row] for run in runs for row in (*run.tolist(), -1)]


def band(x: list[str], edges: np.ndarray, runs: list[np.ndarray], axis: str) -> Figure:
    """Each run is a loop: out along the lower edge, and back along the upper."""
    loops = [np.r_[run, len(x) + run[::-1]] for run in runs]
    style: Figure = {"yaxis": axis, "hoverinfo": "skip", "width": 0, "showlegend": axis == "y"}
    outline = broken(x + x, loops), broken(edges, loops)
    return line(*outline, "99% band", BLUE, fill="toself", fillcolor=BAND, **style)


def offset_lines(offsets: Iterable[Offset], zone: tzinfo) -> list[Figure]:
    place = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    style = {"line": {"color": GREY, "width": 1.5, "dash": "dash"}}
    return [
        place | style | {"x0": x, "x1": x, "label": {"text": f"offset {offset.amount:+g}"}}
        for offset in offsets
        for x in wall([offset.since], zone)
    ]
