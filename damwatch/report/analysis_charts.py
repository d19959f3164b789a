"""The charts of the parts, the drift, the envelope, a line's shapes and an event's changes."""

from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from html import escape

import numpy as np

from damwatch.analysis.analyst import History
from damwatch.analysis.change import Change, Event
from damwatch.analysis.drift import Drift
from damwatch.analysis.envelope import Envelope
from damwatch.analysis.lines import Shape, Station
from damwatch.model import Array
from damwatch.records import Offset
from damwatch.report import charts, plots, words
from damwatch.report.plots import AMBER, BAND, BLUE, GREY, INK, Figure

GREEN, PURPLE = "#00796b", "#7b3fa0"
PART_COLOURS = {"hydrostatic": BLUE, "thermal": AMBER, "other": GREEN}
DATE_STYLES = [
    (INK, "circle"), (BLUE, "square"), (AMBER, "diamond"),
    (GREEN, "triangle-up"), (PURPLE, "cross"), (GREY, "x"),
]  # fmt: skip
MOST_DATES = len(DATE_STYLES)


def parts(history: History, unit: str, zone: tzinfo) -> Figure:
    """A strip for the readings, and one for each part that the model has. All have one scale."""
    x, runs, own = plots.wall(history.time, zone), plots.runs(history.time), history.parts

    def line(values: Array, name: str, colour: str) -> Figure:
        return plots.line(plots.broken(x, runs), plots.broken(values, runs), name, colour)

    left = history.corrected - own.base
    strips = [("measured", history.observed, [plots.dots(x, history.observed, "measured")])]
    for name, colour in PART_COLOURS.items():
        if np.ptp(values := getattr(own, name)) > 1e-6 * np.ptp(own.expected):
            strips.append((name, values, [line(values, name, colour)]))
    grey = {"size": 3, "color": GREY}
    rest = plots.dots(x, left, "irreversible and residual", marker=grey)
    traces = [rest, line(own.irreversible, "irreversible, in the model", PURPLE)]
    strips.append(("irreversible", np.r_[left, own.irreversible], traces))

    # No strip is so thin that its label cannot be read.
    spans = np.array([np.ptp(values) for _, values, _ in strips])
    spans = 1.1 * np.maximum(spans, (spans.max() or 1.0) / 2)
    gap = 0.025
    heights = spans / spans.sum() * (1 - gap * (len(strips) - 1))
    tops, data, axes = 1 - np.r_[0, (heights + gap).cumsum()], [], {}
    for at, (name, values, traces) in enumerate(strips):
        number, middle = str(at + 1) if at else "", (values.max() + values.min()) / 2
        data += [
            trace | {"yaxis": f"y{number}", "showlegend": bool(traces[1:])} for trace in traces
        ]
        axes[f"yaxis{number}"] = plots.axis(
            f"{name}, {unit}" if not at else name,
            domain=[max(float(tops[at] - heights[at]), 0.0), float(tops[at])],
            range=[float(middle + way * spans[at] / 2) for way in (-1, 1)],
        )
    xaxis = {"type": "date", "anchor": f"y{len(strips)}"}
    legend = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"}
    layout: Figure = {"xaxis": xaxis, "legend": legend, "hovermode": "x"}
    return plots.figure(data, 110 + 125 * len(strips), **layout, **axes)


def corrected(
    history: History, drift: Drift | None, unit: str, zone: tzinfo, offsets: Iterable[Offset] = ()
) -> Figure:
    """The readings less what the loads explain, and the line that the drift is taken from."""
    first, last = history.time[[0, -1]]
    data = [
        plots.dots(plots.wall(history.time, zone), history.corrected, "corrected for the loads")
    ]
    if drift:
        corners = [drift.middle, *(step.time - lead for step in drift.steps for lead in (1, 0))]
        times = np.unique(np.clip([first, last, *corners], first, last))
        told = drift.rate.sign or drift.later.sign
        style = (
            ("drift", AMBER, 2, "solid")
            if told
            else ("drift, too uncertain to tell", GREY, 1.5, "dash")
        )
        data.append(plots.line(plots.wall(times, zone), drift.at(times), *style))
    shapes = plots.offset_lines((each for each in offsets if first <= each.since <= last), zone)
    return plots.figure(data, 300, xaxis={"type": "date"}, yaxis=plots.axis(unit), shapes=shapes)


def envelope(own: Envelope, history: History, unit: str, level_unit: str) -> Figure:
    """The response to the level, with some readings beside it."""
    outline = np.r_[own.level, own.level[::-1]], np.r_[own.lower, own.upper[::-1]]
    fill = {"fill": "toself", "fillcolor": BAND, "hoverinfo": "skip"}
    data = [
        plots.line(*outline, "seasonal envelope", BLUE, 0, "solid", **fill),
        plots.line(own.level, own.median, "median", BLUE, 2),
        plots.dots(history.level, history.observed, "measured"),
    ]
    xaxis = plots.axis(f"reservoir level, {level_unit}")
    return plots.figure(data, 320, xaxis=xaxis, yaxis=plots.axis(unit))


def shapes(dated: Sequence[Shape], title: str, zone: tzinfo) -> dict[str, Figure]:
    """A line as measured on each date; and its movement since the first, less what the loads
    explain. A chart with nothing to show is left out."""
    dated = [shape for shape in dated if shape.stations]
    first = {each.instrument: each.corrected for shape in dated[:1] for each in shape.stations}
    drawn = {
        "measured": _shapes(dated, lambda each: each.verdict.observed, title, zone),
        "moved": _shapes(
            dated, lambda each: each.corrected - first.get(each.instrument, np.nan), title, zone
        ),
    }
    least = {"measured": 1, "moved": 2}
    return {key: figure for key, figure in drawn.items() if len(figure["data"]) >= least[key]}


def _shapes(
    dated: Sequence[Shape], value: Callable[[Station], float], title: str, zone: tzinfo
) -> Figure:
    elevations = {each.instrument: each.elevation for shape in dated for each in shape.stations}
    data = []
    for shape, (colour, symbol) in zip(dated, DATE_STYLES, strict=False):
        x, y = np.array([(value(each), each.elevation) for each in shape.stations]).T
        if np.isfinite(x).any():
            read = [f"read {words.day(s.verdict.time, zone)}" for s in shape.stations]
            name, marker = words.day(shape.time, zone), {"size": 7, "symbol": symbol}
            style: Figure = {"mode": "lines+markers", "marker": marker, "text": read}
            data.append(plots.line(x, y, name, colour, **style))
    return charts.along_line(data, elevations, title)


def changes(found: Sequence[Change], unit: str) -> Figure:
    """Each change of one unit with its interval, the largest on top."""
    data = []
    for name, colour, clear in ("clear", AMBER, True), ("cannot be told", GREY, False):
        if own := [each for each in found if bool(each.size.sign) == clear]:
            value, _, upper = np.array([each.size for each in own]).T
            bars = {"array": plots.listed(upper - value), "color": colour, "thickness": 1.5}
            marker = {"size": 9, "color": colour, "symbol": "diamond" if clear else "circle"}
            names = [escape(each.instrument) for each in own]
            data.append(plots.dots(value, names, name, marker=marker, error_x=bars))
    order = [escape(each.instrument) for each in reversed(found)]
    rows = {"type": "category", "categoryarray": order, "automargin": True, "ticksuffix": " "}
    xaxis = plots.axis(f"change in corrected reading, {unit}", zeroline=True, rangemode="tozero")
    return plots.figure(data, 100 + 26 * len(found), xaxis=xaxis, yaxis=rows)


def around(history: History, change: Change, event: Event, unit: str, zone: tzinfo) -> Figure:
    """The corrected readings around an event, with the median of each window."""
    figure = corrected(history, None, unit, zone, change.offsets)
    for name, window, colour in ("before", change.before, BLUE), ("after", change.after, AMBER):
        x, y = plots.wall(window[:2], zone), [window.corrected] * 2
        ends: Figure = {"mode": "lines+markers", "marker": {"symbol": "square", "size": 6}}
        figure["data"].append(plots.line(x, y, name, colour, 3, "solid", **ends))
    x0, x1 = plots.wall(event[:2], zone)
    place = {"type": "rect", "yref": "paper", "x0": x0, "x1": x1, "y0": 0, "y1": 1}
    style = {"fillcolor": BAND, "line": {"color": GREY, "width": 1}, "layer": "below"}
    figure["layout"]["shapes"].append(place | style)
    figure["data"][0]["showlegend"], figure["layout"]["height"] = False, 240
    return figure
