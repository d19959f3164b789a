"""The charts of the model study."""

from collections.abc import Mapping, Sequence
from datetime import UTC
from html import escape
from itertools import chain, cycle
from typing import Any, NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.records import DAY
from damwatch.report.charts import BLUE, INK, Figure, wall

ORANGE, RED = "#e08600", "#c62828"
COLOURS = (BLUE, ORANGE, "#00897b")
SPARE_COLOURS = ("#8e24aa", "#6d4c41", "#d81b60", "#7cb342", "#00acc1", "#78909c")
FACTOR_HEIGHT = 22


class Series(NamedTuple):
    times: Array
    observed: Array
    outliers: np.ndarray
    split: int
    dated: bool  # or the times count days


def predictions(series: Series, models: Mapping[str, Array], shown: list[str], unit: str) -> Figure:
    """Each model above its residual. Those not `shown` wait in the legend."""
    times = np.r_[series.times, series.times[series.split - 1 : series.split + 1].mean()]
    places = np.array(wall(times, UTC)) if series.dated else times / DAY
    x, split = places[:-1], places[-1].item()
    y, flagged = series.observed, series.outliers
    dots = {"color": INK, "size": 5 if len(x) < 300 else 3}
    data = [_trace(x, y, name="measured", mode="markers", marker=dots)]
    if flagged.any():
        rings = {"color": RED, "size": 10, "symbol": "circle-open"}
        data.append(_trace(x[flagged], y[flagged], name="outlier", mode="markers", marker=rings))
    names = dict.fromkeys(name for name in (*shown, *models) if name in models)
    for name, colour in zip(names, chain(COLOURS, cycle(SPARE_COLOURS)), strict=False):
        visible = name in shown or "legendonly"
        style: Figure = {"name": name, "legendgroup": name, "visible": visible}
        style |= {"mode": "lines", "line": {"color": colour, "width": 1.3}}
        data.append(_trace(x, models[name], **style))
        data.append(_trace(x, y - models[name], **style, yaxis="y2", showlegend=False))
    test = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    test |= {"x0": split, "x1": x[-1].item()}
    test |= {"fillcolor": "rgba(123,135,148,0.15)", "line": {"width": 0}}
    return _figure(
        data,
        600,
        hovermode="x unified",
        legend={"tracegroupgap": 0},
        xaxis={"anchor": "y2"}
        | ({"type": "date"} if series.dated else _axis("day", zeroline=False)),
        yaxis=_axis(unit, domain=[0.4, 1]),
        yaxis2=_axis(f"residual, {unit}", domain=[0, 0.34]),
        shapes=[test | {"label": {"text": "test", "textposition": "top left"}}],
    )


def convergence(name: str, wolves: Sequence[float], chance: Sequence[float], unit: str) -> Figure:
    """The best error so far, by each way of searching."""
    ways = ("GWO", wolves, {"color": BLUE}), ("random", chance, {"color": ORANGE, "dash": "dot"})
    counts = np.arange(1, len(wolves) + 1)
    style = {"mode": "lines+markers", "marker": {"size": 4}}
    data = [
        _trace(
            counts, np.minimum.accumulate(losses), name=way, line=line | {"shape": "hv"}, **style
        )
        for way, losses, line in ways
    ]
    return _figure(
        data,
        230,
        title={"text": name, "x": 0.02, "font": {"size": 15}},
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        xaxis=_axis("evaluations", dtick=max(1, len(counts) // 5)),
        yaxis=_axis(
            f"RMSE, {unit}", nticks=5, range=[0.97 * min(*wolves, *chance), 1.03 * wolves[0]]
        ),
    )


def hidden_sizes(sizes: list[int], losses: Mapping[str, Sequence[float]], unit: str) -> Figure:
    data = [
        _trace(sizes, own, name=name.replace("_", " "), line={"color": colour})
        for (name, own), colour in zip(losses.items(), COLOURS, strict=False)
    ]
    y = _axis(f"validation RMSE, {unit}")
    return _figure(data, 300, xaxis=_axis("hidden units", dtick=1), yaxis=y, showlegend=True)


def correlations(names: list[str], pearson: Array) -> Figure:
    cells = {"type": "heatmap", "x": names, "y": names, "z": pearson.round(3).tolist()}
    cells |= {"zmin": -1, "zmax": 1, "colorscale": [[0, ORANGE], [0.5, "white"], [1, BLUE]]}
    cells |= {"texttemplate": "%{z:.2f}", "xgap": 1, "ygap": 1, "name": "r"}
    cells["colorbar"] = {"title": {"text": "r"}, "thickness": 12}
    return _figure([cells], 400, yaxis={"autorange": "reversed"}, xaxis={"side": "top"})


def importance(factors: list[str], shares: Array, unit: str) -> Figure:
    means, places = np.abs(shares).mean(0), range(len(factors))
    bars = _trace(means, places, type="bar", orientation="h", marker={"color": BLUE})
    return _by_factor(bars | {"hoverinfo": "x"}, factors, f"mean |SHAP value|, {unit}")


def beeswarm(factors: list[str], values: Array, shares: Array, unit: str) -> Figure:
    """A dot for each reading and factor, coloured by where the factor stood in its range."""
    bins = (60 * (shares - shares.min()) / (np.ptp(shares) or 1)).astype(int)
    places = np.column_stack([row + _swarmed(own) for row, own in enumerate(bins.T)])
    heights = (values - values.min(0)) / np.maximum(np.ptp(values, axis=0), 1e-12)
    scale = {"tickvals": [0, 1], "ticktext": ["low", "high"], "thickness": 12}
    marker = {"size": 5, "color": heights.round(2).ravel().tolist(), "cmin": 0, "cmax": 1}
    marker["colorscale"] = [[0, BLUE], [0.5, "#a98bc0"], [1, RED]]
    marker["colorbar"] = scale | {"title": {"text": "the factor's value", "side": "right"}}
    dots = _trace(shares.ravel(), places.ravel(), mode="markers", marker=marker, hoverinfo="x")
    return _by_factor(dots, factors, f"SHAP value, {unit}")


def _swarmed(bins: np.ndarray) -> Array:
    """Offsets that set dots of one bin side by side, within their row."""
    before = np.tril(bins[:, None] == bins, -1).sum(1)
    offsets = (before + 1) // 2 * (-1) ** before
    return 0.38 * offsets / max(np.abs(offsets).max(), 4)


def _by_factor(trace: Figure, factors: list[str], title: str) -> Figure:
    rows = {"tickvals": list(range(len(factors))), "ticktext": factors, "automargin": True}
    rows |= {"range": [len(factors) - 0.5, -0.5], "zeroline": False}
    return _figure(
        [trace], 100 + FACTOR_HEIGHT * max(len(factors), 6), xaxis=_axis(title), yaxis=rows
    )


def _trace(x: Any, y: Any, **style: Any) -> Figure:
    rounded = [float(f"{value:.7g}") if np.isfinite(value) else None for value in y]
    return {"x": np.asarray(x).tolist(), "y": rounded, **style}


def _axis(title: str, **style: Any) -> Figure:
    return {"title": {"text": escape(title)}, "automargin": True, **style}


def _figure(data: list[Figure], height: int, **layout: Any) -> Figure:
    margin = {"l": 60, "r": 20, "t": 35, "b": 45}
    layout |= {"height": height, "margin": margin}
    return {"data": data, "layout": layout}
