"""The charts of readings, alarms and models, for the page and the reports."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from damwatch.dam import Instrument
from damwatch.quality.flags import Flag, flags_of
from damwatch.records import Alarm, Offset, Verdict
from damwatch.report import plots, words
from damwatch.report.performance import Errors
from damwatch.report.plots import AMBER, BLUE, GREY, INK, Figure, places, thinned, wall

# Verdicts, or a table of the valid ones by time: time, observed, expected, lower, upper, corrected.
History = Sequence[Verdict] | np.ndarray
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
    """Measured and expected values with the band, above the residual; alarms are shaded.
    With no expected value, it has the measured ones alone."""
    table, alarms = _table(verdicts), list(alarms)
    table = table[thinned(table[:, 1], table[:, 1] - table[:, 2])]
    time, observed, expected, lower, upper = table[np.isfinite(table[:, 2]), :5].T
    x, runs, end = wall(time, zone), plots.runs(time), table[:, 0].max(initial=0)
    shades = [_shade(alarm, end, zone) for alarm in alarms]
    data, predicted = [plots.dots(wall(table[:, 0], zone), table[:, 1], "measured")], len(time) > 0
    if predicted:
        data = [
            plots.band(x, np.r_[lower, upper], runs, "y"),
            plots.line(plots.broken(x, runs), plots.broken(expected, runs), "expected", BLUE),
            *data,
            plots.band(x, np.r_[lower - expected, upper - expected], runs, "y2"),
            plots.dots(x, observed - expected, "residual", yaxis="y2", showlegend=False),
        ]
    return plots.figure(
        [*data, *_marks(alarms, zone)],
        520 if predicted else 360,
        hovermode="x unified",
        xaxis={"type": "date", "anchor": "y2" if predicted else "y"},
        yaxis=plots.axis(unit, domain=[0.4 if predicted else 0, 0.96]),
        yaxis2=plots.axis(f"residual, {unit}", domain=[0, 0.34], visible=predicted),
        yaxis3={"domain": [0.96, 1], "visible": False, "fixedrange": True},
        shapes=[
            *shades,
            *_limits(limits or {}, table[:, 1], unit),
            *plots.offset_lines(offsets, zone),
        ],
    )


def limits_of(station: Instrument) -> dict[str, float]:
    """Its fixed limits by their labels, each of which starts with the severity."""
    return {
        f"{severity} limit, {side}:": value
        for severity, limit in (("warning", station.warning), ("critical", station.critical))
        for side, value in (("low", limit.low), ("high", limit.high))
        if value is not None
    }


def errors(found: Errors, unit: str, level_unit: str, zone: tzinfo) -> Figure | None:
    """The model's errors beside classic HST's, above the level at which they were made."""
    if not len(found.time):
        return None
    rows = thinned(found.own, found.classic)
    time, own, classic, half, _, level = (column[rows] for column in found)
    x, layout = wall(time, zone), {"yaxis": plots.axis(f"measured less expected, {unit}")}
    data = [plots.band(x, np.r_[-half, half], plots.runs(time), "y")]
    if np.isfinite(classic).any():
        rings = {"size": 5, "color": AMBER, "symbol": "circle-open"}
        data.append(plots.dots(x, classic, "classic HST", marker=rings))
    data.append(plots.dots(x, own, "this model"))
    if has_level := np.isfinite(level).any():
        data.append(plots.line(x, level, "level", BLUE, yaxis="y2", showlegend=False))
        layout["yaxis"]["domain"] = [0.36, 1]
        layout["yaxis2"] = plots.axis(f"level, {level_unit}", domain=[0, 0.28])
    xaxis = {"type": "date", "anchor": "y2" if has_level else "y"}
    return plots.figure(data, 440 if has_level else 320, xaxis=xaxis, **layout)


def loads(tables: Mapping[str, np.ndarray], zone: tzinfo) -> Figure:
    """A strip for each load, from its times and values."""
    data, layout = [], {"xaxis": {"type": "date"}, "grid": {"rows": len(tables), "columns": 1}}
    for n, (load, table) in enumerate(tables.items(), 1):
        time, value = table[:, np.isfinite(table[1])]
        rows, axis = thinned(value), "" if n == 1 else str(n)
        data.append(plots.line(wall(time[rows], zone), value[rows], load, BLUE, yaxis=f"y{axis}"))
        layout[f"yaxis{axis}"] = plots.axis(load)
    return plots.figure(data, 75 + 110 * len(tables), showlegend=False, **layout)


def plain(times: np.ndarray, values: np.ndarray, name: str, title: str, zone: tzinfo) -> Figure:
    data = [plots.dots(wall(times, zone), values, name)]
    return plots.figure(data, 260, xaxis={"type": "date"}, yaxis=plots.axis(title))


def against_level(
    level: np.ndarray, observed: np.ndarray, unit: str, level_unit: str = "m"
) -> Figure:
    """Readings in time order. The newest tenth stand out, to show whether they keep to the loop."""
    known = np.isfinite(level)
    level, observed, recent = level[known], observed[known], int(0.9 * known.sum())
    newest = {"size": 12, "symbol": "star", "color": AMBER, "line": {"width": 1, "color": "white"}}
    data = [
        plots.dots(
            level[:recent], observed[:recent], "earlier", marker={"size": 3, "color": "#9aa5b1"}
        ),
        plots.dots(level[recent:], observed[recent:], "recent", marker={"size": 5, "color": BLUE}),
        plots.dots(level[-1:], observed[-1:], "last", marker=newest),
    ]
    return plots.figure(
        data, 300, xaxis=plots.axis(f"reservoir level, {level_unit}"), yaxis=plots.axis(unit)
    )


def deflection(stations: Mapping[str, tuple[float, Verdict]], title: str) -> Figure:
    """A plumb line's shape, from each station's elevation and last verdict."""
    names = sorted(stations, key=lambda name: stations[name][0])
    table = np.array([(stations[name][0], *stations[name][1][2:6]) for name in names])
    elevation, observed, expected, _, upper = table.T
    band = {"array": plots.listed(upper - expected), "color": BLUE, "thickness": 1, "width": 5}
    data = [
        plots.line(expected, elevation, "expected, 99% band", BLUE, dash="dash", error_x=band),
        plots.line(observed, elevation, "measured", INK, marker={"size": 7}, mode="lines+markers"),
    ]
    return along_line(data, {name: stations[name][0] for name in names}, title)


def along_line(data: list[Figure], elevations: Mapping[str, float], title: str) -> Figure:
    """Traces against the elevation, with a tick at each station."""
    labels = [f"{escape(name)}<br>{elevation:g}" for name, elevation in elevations.items()]
    ticks = {"tickvals": list(elevations.values()), "ticktext": labels}
    return plots.figure(data, 300, xaxis=plots.axis(title), yaxis=plots.axis("elevation", **ticks))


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
    return plots.figure(
        [cells],
        min(max(60 + 18 * len(shares), 160), 700),
        showlegend=False,
        plot_bgcolor="#cbd2d9",
        margin={"l": 10, "r": 10, "t": 5, "b": 45},
        xaxis={"type": "date", "showgrid": False, "tickangle": 0},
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
        plots.line(
            np.r_[ends, ends[-1]], [first, *rows, last], "", GREY, line=path, hoverinfo="skip"
        ),
        plots.bars(
            rows, shares, base=plots.listed(ends[:-1]), marker={"color": colours}, hoverinfo="y"
        ),
        plots.dots(
            ends[[0, -1]], [first, last], "", marker={"size": 11, "color": INK}, hoverinfo="y"
        ),
    ]
    return _ranking(data, len(rows) + 2, unit)


def ranked(values: Mapping[str, float], title: str) -> Figure:
    """Bars, the longest on top."""
    names = sorted(values, key=lambda name: -values[name])
    digits = places(max(values.values()) / 10)
    rows = [f"{_words(name)} <b>{values[name]:.{digits}f}</b>" for name in names]
    bars = plots.bars(rows, [values[name] for name in names], marker={"color": BLUE}, hoverinfo="y")
    return _ranking([bars], len(rows), title)


def search(losses: Mapping[str, Sequence[float]], unit: str) -> Figure:
    """Each member's least error so far, as the optimizer tries one setting after another."""
    dashes, colours = ("solid", "dash", "dot"), (BLUE, AMBER, INK, GREY)
    data = []
    for n, (name, own) in enumerate(losses.items()):
        line = {"color": colours[n % 4], "dash": dashes[n % 3], "shape": "hv"}
        counts, best = np.arange(1, len(own) + 1), np.minimum.accumulate(own)
        style: Figure = {"line": line, "mode": "lines+markers", "marker": {"size": 4}}
        data.append(plots.line(counts, best, escape(words.method(name), quote=False), INK, **style))
    return plots.figure(
        data, 280, xaxis=plots.axis("settings tried"), yaxis=plots.axis(f"least error, {unit}")
    )


def _table(verdicts: History) -> np.ndarray:
    if isinstance(verdicts, np.ndarray):
        return verdicts
    valid = [(*v[1:6], v.corrected) for v in verdicts if Flag.INVALID not in flags_of(v.quality)]
    return np.array(sorted(valid), float).reshape(-1, 6)


def _ranking(data: list[Figure], rows: int, title: str) -> Figure:
    names = {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "}
    margin = {"l": 10, "r": 10, "t": 5, "b": 45}
    axes = {"xaxis": plots.axis(title), "yaxis": names}
    return plots.figure(data, 60 + 34 * rows, showlegend=False, margin=margin, **axes)


def _words(name: str) -> str:
    return escape(name.replace("_", " "))


def _limits(limits: Mapping[str, float], observed: np.ndarray, unit: str) -> list[Figure]:
    """Only those near the readings: a far one would flatten the chart."""
    low, high = observed.min(initial=np.inf), observed.max(initial=-np.inf)
    lines = []
    for name, y in limits.items():
        colour = ALARM_MARKS[name.split()[0]][1]
        label: Figure = {
            "text": escape(f"{name} {y:g} {unit}"),
            "font": {"size": 12, "color": colour},
        }
        place = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
        style = {"line": {"color": colour, "width": 1, "dash": "dash"}}
        if low - (high - low) / 2 <= y <= high + (high - low) / 2:
            label |= {"textposition": "start", "xanchor": "left", "yanchor": "top", "padding": 2}
            lines.append(place | style | {"label": label})
    return lines


def _marks(alarms: list[Alarm], zone: tzinfo) -> Iterable[Figure]:
    """Where each alarm was raised, along the top: a short one's shade is too thin to see."""
    for severity, (symbol, colour) in ALARM_MARKS.items():
        if own := [alarm for alarm in alarms if alarm.severity == severity]:
            yield plots.dots(
                wall([alarm.raised_at for alarm in own], zone),
                [0] * len(own),
                severity,
                yaxis="y3",
                marker={"symbol": symbol, "color": colour, "size": 10},
                text=[f"{severity}: {words.KINDS[alarm.kind]}" for alarm in own],
                hoverinfo="text",
            )


def _shade(alarm: Alarm, end: float, zone: tzinfo) -> Figure:
    x0, x1 = wall([alarm.raised_at, alarm.cleared_at or max(end, alarm.raised_at)], zone)
    style = {"fillcolor": ALARM_COLOURS[alarm.severity], "line": {"width": 0}, "layer": "below"}
    return {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": x0, "x1": x1} | style
