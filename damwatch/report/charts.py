"""Each chart, drawn once, as plotly's own JSON: building its objects would take far longer."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from html import escape
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from damwatch.quality.flags import Flag, flags_of
from damwatch.records import Alarm, Offset, Verdict

Figure = dict[str, Any]
# Verdicts, or a table of the valid ones by time: time, observed, expected, lower, upper, corrected.
History = Sequence[Verdict] | np.ndarray
MOST_POINTS = 4000
INK, BLUE, BAND = "#1f2933", "#1565c0", "rgba(21,101,192,0.16)"
GREY, AMBER = "#7b8794", "#b45309"
ALARM_COLOURS = {"warning": "rgba(230,145,0,0.09)", "critical": "rgba(198,40,40,0.07)"}
ALARM_MARKS = {"warning": ("triangle-up", AMBER), "critical": ("diamond", "#b71c1c")}


def behaviour(
    verdicts: History,
    alarms: Iterable[Alarm],
    unit: str,
    zone: tzinfo = UTC,
    offsets: Iterable[Offset] = (),
    limits: Mapping[str, float] | None = None,
) -> Figure:
    """Measured and expected values with the band, above the residual; alarms are shaded."""
    table, alarms = _table(verdicts), list(alarms)
    table = table[thinned(table[:, 1], table[:, 1] - table[:, 2])]
    time, observed, expected, lower, upper = table[np.isfinite(table[:, 2]), :5].T
    x, runs, end = wall(time, zone), _runs(time), table[:, 0].max(initial=0)
    shades = [_shade(alarm, end, zone) for alarm in alarms]
    data = [
        _band(x, np.r_[lower, upper], runs, "y"),
        _line(_broken(x, runs), _broken(expected, runs), "expected", BLUE),
        _dots(wall(table[:, 0], zone), table[:, 1], "measured"),
        _band(x, np.r_[lower - expected, upper - expected], runs, "y2"),
        _dots(x, observed - expected, "residual", yaxis="y2", showlegend=False),
        *_marks(alarms, zone),
    ]
    return _figure(
        data,
        520,
        hovermode="x unified",
        xaxis={"type": "date", "anchor": "y2"},
        yaxis=_axis(unit, domain=[0.4, 0.96]),
        yaxis2=_axis(f"residual, {unit}", domain=[0, 0.34]),
        yaxis3={"domain": [0.96, 1], "visible": False, "fixedrange": True},
        shapes=[*shades, *_limits(limits or {}, table[:, 1]), *_offsets(offsets, zone)],
    )


def corrected(
    verdicts: History,
    unit: str,
    zone: tzinfo = UTC,
    offsets: Iterable[Offset] = (),
    trend: Sequence[tuple[float, float]] = (),
) -> Figure:
    """The readings less what the loads explain. `trend` is a line's two ends: time and value."""
    table = _table(verdicts)
    table = table[np.isfinite(table[:, 5])]
    table = table[thinned(table[:, 5])]
    data = [_dots(wall(table[:, 0], zone), table[:, 5], "corrected for the loads")]
    if trend:
        times, values = np.array(trend).T
        data.append(_line(wall(times, zone), values, "drift", AMBER, width=2))
    shapes = _offsets(offsets, zone)
    return _figure(data, 300, xaxis={"type": "date"}, yaxis=_axis(unit), shapes=shapes)


def loads(tables: Mapping[str, np.ndarray], zone: tzinfo) -> Figure:
    """A strip for each load, from its times and values."""
    data, layout = [], {"xaxis": {"type": "date"}, "grid": {"rows": len(tables), "columns": 1}}
    for n, (load, table) in enumerate(tables.items(), 1):
        time, value = table[:, np.isfinite(table[1])]
        rows, axis = thinned(value), "" if n == 1 else str(n)
        data.append(_line(wall(time[rows], zone), value[rows], load, BLUE, yaxis=f"y{axis}"))
        layout[f"yaxis{axis}"] = _axis(load)
    return _figure(data, 75 + 110 * len(tables), showlegend=False, **layout)


def plain(times: np.ndarray, values: np.ndarray, name: str, title: str, zone: tzinfo) -> Figure:
    data = [_dots(wall(times, zone), values, name)]
    return _figure(data, 260, xaxis={"type": "date"}, yaxis=_axis(title))


def against_level(level: np.ndarray, observed: np.ndarray, unit: str) -> Figure:
    """Readings in time order. The newest tenth stand out, to show whether they keep to the loop."""
    known = np.isfinite(level)
    level, observed, recent = level[known], observed[known], int(0.9 * known.sum())
    newest = {"size": 12, "symbol": "star", "color": AMBER, "line": {"width": 1, "color": "white"}}
    data = [
        _dots(level[:recent], observed[:recent], "earlier", marker={"size": 3, "color": "#9aa5b1"}),
        _dots(level[recent:], observed[recent:], "recent", marker={"size": 5, "color": BLUE}),
        _dots(level[-1:], observed[-1:], "last", marker=newest),
    ]
    return _figure(data, 300, xaxis=_axis("reservoir level"), yaxis=_axis(unit))


def deflection(stations: Mapping[str, tuple[float, Verdict]], title: str) -> Figure:
    """A plumb line's shape, from each station's elevation and last verdict."""
    names = sorted(stations, key=lambda name: stations[name][0])
    table = np.array([(stations[name][0], *stations[name][1][2:6]) for name in names])
    elevation, observed, expected, _, upper = table.T
    band = {"array": _listed(upper - expected), "color": BLUE, "thickness": 1, "width": 5}
    labels = [f"{escape(name)}<br>{stations[name][0]:g}" for name in names]
    ticks = {"tickvals": elevation.tolist(), "ticktext": labels}
    data = [
        _line(expected, elevation, "expected, 99% band", BLUE, dash="dash", error_x=band),
        _line(observed, elevation, "measured", INK, marker={"size": 7}, mode="lines+markers"),
    ]
    return _figure(data, 300, xaxis=_axis(title), yaxis=_axis("elevation", **ticks))


def residuals(
    shares: Mapping[str, Sequence[float | None]], times: ArrayLike, zone: tzinfo
) -> Figure:
    """A row for each instrument, in half-widths of its band. Inside the band the colours are pale,
    and where there is no residual the grey ground shows."""
    colours = "#0d3c78", "#5b9bd5", "#dce9f7", "#ffffff", "#fbe3d6", "#ea8a5b", "#8f1414"
    ticks = {"tickvals": [-3, -1, 0, 1, 3], "ticktext": ["-3", "-1", "0", "+1", "+3"]}
    cells = {
        "type": "heatmap",
        "x": wall(times, zone),
        "y": [escape(name) for name in shares],
        "z": list(shares.values()),
        "zmin": -3,
        "zmax": 3,
        "colorscale": list(zip((0, 0.25, 1 / 3, 0.5, 2 / 3, 0.75, 1), colours, strict=True)),
        "colorbar": {"thickness": 10, "outlinewidth": 0, "xpad": 4, **ticks},
        "hoverongaps": False,
        "hovertemplate": "%{y}, %{x|%Y-%m-%d}: %{z:+.1f} half-widths<extra></extra>",
    }
    rows = {"type": "category", "autorange": "reversed", "automargin": True, "showgrid": False}
    return _figure(
        [cells],
        min(max(60 + 18 * len(shares), 160), 700),
        showlegend=False,
        plot_bgcolor="#cbd2d9",
        margin={"l": 10, "r": 10, "t": 5, "b": 45},
        xaxis={"type": "date", "showgrid": False},
        yaxis=rows,
    )


def waterfall(base_value: float, attributions: Mapping[str, float], unit: str) -> Figure:
    """From the usual value to the expected one. SHAP says nothing of the departure from that."""
    groups = sorted(attributions, key=lambda group: -abs(attributions[group]))
    shares = np.array([attributions[group] for group in groups])
    ends = base_value + np.r_[0, shares.cumsum()]
    # The figures are in the labels, where no narrow screen can cut them off.
    digits = f".{places(abs(shares).max())}f"
    rows = [f"{_words(group)} <b>{attributions[group]:+{digits}}</b>" for group in groups]
    first, last = f"usual value <b>{ends[0]:{digits}}</b>", f"expected <b>{ends[-1]:{digits}}</b>"
    colours = [BLUE if share > 0 else AMBER for share in shares]
    path = {"color": GREY, "width": 1, "shape": "vh", "dash": "dot"}
    data = [
        _line(np.r_[ends, ends[-1]], [first, *rows, last], "", GREY, line=path, hoverinfo="skip"),
        _bars(rows, shares, base=_listed(ends[:-1]), marker={"color": colours}, hoverinfo="y"),
        _dots(ends[[0, -1]], [first, last], "", marker={"size": 11, "color": INK}, hoverinfo="y"),
    ]
    return _ranking(data, len(rows) + 2, unit)


def ranked(values: Mapping[str, float], title: str) -> Figure:
    """Bars, the longest on top."""
    names = sorted(values, key=lambda name: -values[name])
    digits = places(max(values.values()) / 10)
    rows = [f"{_words(name)} <b>{values[name]:.{digits}f}</b>" for name in names]
    bars = _bars(rows, [values[name] for name in names], marker={"color": BLUE}, hoverinfo="y")
    return _ranking([bars], len(rows), title)


def search(losses: Mapping[str, Sequence[float]], unit: str) -> Figure:
    """Each member's least error so far, as the optimizer tries one setting after another."""
    dashes, colours = ("solid", "dash", "dot"), (BLUE, AMBER, INK, GREY)
    data = []
    for n, (name, own) in enumerate(losses.items()):
        line = {"color": colours[n % 4], "dash": dashes[n % 3], "shape": "hv"}
        counts, best = np.arange(1, len(own) + 1), np.minimum.accumulate(own)
        style: Figure = {"line": line, "mode": "lines+markers", "marker": {"size": 4}}
        data.append(_line(counts, best, _words(name), INK, **style))
    return _figure(data, 280, xaxis=_axis("evaluations"), yaxis=_axis(f"least error, {unit}"))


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


def _table(verdicts: History) -> np.ndarray:
    if isinstance(verdicts, np.ndarray):
        return verdicts
    valid = [(*v[1:6], v.corrected) for v in verdicts if Flag.INVALID not in flags_of(v.quality)]
    return np.array(sorted(valid), float).reshape(-1, 6)


def _figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    common = {
        "height": height,
        "margin": {"l": 55, "r": 10, "t": 30, "b": 45},
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
    }
    return {"data": data, "layout": common | layout}


def _ranking(data: list[Figure], rows: int, title: str) -> Figure:
    names = {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "}
    margin = {"l": 10, "r": 10, "t": 5, "b": 45}
    axes = {"xaxis": _axis(title), "yaxis": names}
    return _figure(data, 60 + 34 * rows, showlegend=False, margin=margin, **axes)


def _axis(title: str, **style: Any) -> Figure:
    label = {"text": escape(title, quote=False), "standoff": 8, "font": {"size": 13}}
    return {"title": label, "zeroline": False, "automargin": True} | style


def _words(name: str) -> str:
    return escape(name.replace("_", " "))


def _listed(values: Any) -> list:
    if not isinstance(values, np.ndarray):
        return values
    return np.where(np.isfinite(values), values.round(5), None).tolist()  # type: ignore[call-overload]


def _line(
    x: Any, y: Any, name: str, colour: str, width: float = 1.2, dash: str = "solid", **style: Any
) -> Figure:
    line = {"color": colour, "width": width, "dash": dash}
    return {"x": _listed(x), "y": _listed(y), "name": name, "mode": "lines", "line": line} | style


def _dots(x: Any, y: Any, name: str, **style: Any) -> Figure:
    marker = {"size": 3 if len(x) > 400 else 5}
    return _line(x, y, name, INK, mode="markers", marker=marker) | style


def _bars(rows: list[str], lengths: Any, **style: Any) -> Figure:
    return {"type": "bar", "orientation": "h", "y": rows, "x": _listed(lengths)} | style


def _runs(time: np.ndarray) -> list[np.ndarray]:
    """The rows between long gaps, across which nothing was expected and so nothing is drawn."""
    steps = np.diff(time)
    long = max(10 * np.median(steps), steps.sum() / 50) if len(steps) else 0
    return np.split(np.arange(len(time)), np.flatnonzero(steps > long) + 1)


def _broken(values: Sequence | np.ndarray, runs: list[np.ndarray]) -> list:
    listed = [*_listed(values), None]
    return [listed[row] for run in runs for row in (*run.tolist(), -1)]


def _band(x: list[str], edges: np.ndarray, runs: list[np.ndarray], axis: str) -> Figure:
    """Each run is a loop: out along the lower edge, and back along the upper."""
    loops = [np.r_[run, len(x) + run[::-1]] for run in runs]
    style: Figure = {"yaxis": axis, "hoverinfo": "skip", "width": 0, "showlegend": axis == "y"}
    outline = _broken(x + x, loops), _broken(edges, loops)
    return _line(*outline, "99% band", BLUE, fill="toself", fillcolor=BAND, **style)


def _limits(limits: Mapping[str, float], observed: np.ndarray) -> list[Figure]:
    """Only those near the readings: a far one would flatten the chart."""
    low, high = observed.min(initial=np.inf), observed.max(initial=-np.inf)
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    style = {"line": {"color": AMBER, "width": 1, "dash": "dash"}}
    return [
        line | style | {"y0": y, "y1": y, "label": {"text": name, "textposition": "start"}}
        for name, y in limits.items()
        if low - (high - low) / 2 <= y <= high + (high - low) / 2
    ]


def _marks(alarms: list[Alarm], zone: tzinfo) -> Iterable[Figure]:
    """Where each alarm was raised, along the top: a short one's shade is too thin to see."""
    for severity, (symbol, colour) in ALARM_MARKS.items():
        if own := [alarm for alarm in alarms if alarm.severity == severity]:
            yield _dots(
                wall([alarm.raised_at for alarm in own], zone),
                [0] * len(own),
                severity,
                yaxis="y3",
                marker={"symbol": symbol, "color": colour, "size": 10},
                text=[f"{severity} {alarm.kind} alarm" for alarm in own],
                hoverinfo="text",
            )


def _shade(alarm: Alarm, end: float, zone: tzinfo) -> Figure:
    x0, x1 = wall([alarm.raised_at, alarm.cleared_at or max(end, alarm.raised_at)], zone)
    style = {"fillcolor": ALARM_COLOURS[alarm.severity], "line": {"width": 0}, "layer": "below"}
    return {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": x0, "x1": x1} | style


def _offsets(offsets: Iterable[Offset], zone: tzinfo) -> list[Figure]:
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    style = {"line": {"color": GREY, "width": 1.5, "dash": "dash"}}
    return [
        line | style | {"x0": x, "x1": x, "label": {"text": f"offset {offset.amount:+g}"}}
        for offset in offsets
        for x in wall([offset.since], zone)
    ]
