"""Each chart, drawn once, as plotly's own JSON: building its objects would take far longer."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from damwatch.records import Alarm, Verdict

Figure = dict[str, Any]
MOST_POINTS = 4000
INK, BLUE, BAND = "#1f2933", "#1565c0", "rgba(21,101,192,0.16)"
ALARM_COLOURS = {"warning": "rgba(230,145,0,0.18)", "critical": "rgba(198,40,40,0.18)"}


def behaviour(verdicts: Sequence[Verdict], alarms: Iterable[Alarm], unit: str) -> Figure:
    """Measured and expected values with the band, above the residual; alarms are shaded."""
    valid = [verdict[1:6] for verdict in verdicts if "invalid" not in verdict.quality]
    table = np.array(sorted(valid), float).reshape(-1, 5)
    time, observed, expected, lower, upper = table[
        thinned(table[:, 1], table[:, 1] - table[:, 2])
    ].T
    end = time.max(initial=0)
    return {
        "data": [
            *_band(time, lower, upper, "y"),
            _line(time, expected, "expected", BLUE),
            _line(time, observed, "measured", INK, mode="markers", marker={"size": 4}),
            *_band(time, lower - expected, upper - expected, "y2"),
            _line(time, observed - expected, "residual", INK, yaxis="y2", showlegend=False),
        ],
        "layout": {
            "height": 520,
            "margin": {"l": 60, "r": 10, "t": 30, "b": 40},
            "hovermode": "x unified",
            "legend": {"orientation": "h", "y": 1.08},
            "xaxis": {"type": "date", "anchor": "y2"},
            "yaxis": {"domain": [0.4, 1], "title": {"text": escape(unit)}},
            "yaxis2": {"domain": [0, 0.34], "title": {"text": f"residual, {escape(unit)}"}},
            "shapes": [_shade(alarm, end) for alarm in alarms],
        },
    }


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


def _line(time: np.ndarray, values: np.ndarray, name: str, colour: str, **style: Any) -> Figure:
    y = np.where(np.isfinite(values), values.round(5), None).tolist()  # type: ignore[call-overload]
    line = {"color": colour, "width": 1.2}
    return {
        "x": (time * 1000).tolist(),
        "y": y,
        "name": name,
        "mode": "lines",
        "line": line,
    } | style


def _band(time: np.ndarray, lower: np.ndarray, upper: np.ndarray, axis: str) -> list[Figure]:
    style = {"yaxis": axis, "hoverinfo": "skip", "line": {"width": 0}}
    fill = {"fill": "tonexty", "fillcolor": BAND, "showlegend": axis == "y"}
    return [
        _line(time, lower, "", BLUE, showlegend=False, **style),
        _line(time, upper, "99% band", BLUE, **fill, **style),
    ]


def _shade(alarm: Alarm, end: float) -> Figure:
    return {
        "type": "rect",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "x0": alarm.raised_at * 1000,
        "x1": (alarm.cleared_at or max(end, alarm.raised_at)) * 1000,
        "fillcolor": ALARM_COLOURS[alarm.severity],
        "line": {"width": 0},
        "layer": "below",
        "label": {"text": alarm.kind, "textposition": "top left", "font": {"size": 11}},
    }
