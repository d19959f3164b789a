"""An alarm's chart as a picture, since mail clients run no scripts. It is sized for a phone."""

import io
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from damwatch.dam import Instrument
from damwatch.quality.flags import Flag, flags_of
from damwatch.records import DAY, Alarm, Reading, Verdict
from damwatch.report.charts import BLUE, INK, thinned

logging.getLogger("matplotlib").setLevel(logging.WARNING)

SEVERITY_COLOURS = {"warning": "#b45309", "critical": "#b71c1c"}
NEIGHBOURS = ("#7b8794", "-"), ("#00897b", "--"), ("#8e6bbf", "-."), ("#a1887f", ":")
STYLE = {
    "font.size": 11,
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e7eb",
    "axes.axisbelow": True,
}
LEGEND_WIDTH = 60  # characters
LOCK_TIMEOUT = 10.0
_drawing = threading.Lock()  # matplotlib is not safe across threads


def behaviour(
    verdicts: Sequence[Verdict],
    neighbours: Mapping[str, Sequence[Verdict]],
    alarm: Alarm,
    instrument: Instrument,
    zone: tzinfo,
) -> bytes:
    """The readings in their band, above their residual and the neighbours'."""
    days, observed, expected, lower, upper = _columns(verdicts)
    predicted = bool(np.isfinite(expected).any())
    with _figure(2 if predicted else 1) as (figure, axes):
        top, bottom = axes[0], axes[-1]
        top.plot(days, observed, ".", color=INK, ms=5, label="measured", zorder=4)
        top.set_ylabel(instrument.unit)
        if predicted:
            top.plot(days, expected, color=BLUE, lw=1.2, label="expected")
            top.fill_between(days, lower, upper, color=BLUE, alpha=0.16, lw=0, label="99% band")
            half = upper - expected
            bottom.fill_between(days, -half, half, color=BLUE, alpha=0.16, lw=0)
            label = alarm.instrument if neighbours else None
            bottom.plot(days, observed - expected, ".-", color=INK, ms=4, lw=0.8, label=label)
            _neighbours(bottom, neighbours, days[np.isfinite(half)], half[np.isfinite(half)])
            bottom.set_ylabel(f"residual, {instrument.unit}")
        _limits(top, instrument, alarm)
        return _finish(figure, axes, alarm, zone)


def load(readings: Sequence[Reading], alarm: Alarm, zone: tzinfo) -> bytes:
    times, values = np.array([reading[1:3] for reading in readings]).reshape(-1, 2).T
    rows = thinned(values)
    with _figure(1) as (figure, axes):
        axes[0].plot(times[rows] / DAY, values[rows], ".-", color=INK, ms=4, lw=0.6)
        axes[0].set_ylabel(alarm.instrument)
        if alarm.lower is not None and alarm.upper is not None:
            edge = alarm.upper if (alarm.observed or 0) > alarm.upper else alarm.lower
            axes[0].axhline(edge, color=BLUE, ls="--", label="end of the trained range")
        return _finish(figure, axes, alarm, zone)


def deflection(lines: Mapping[str, Mapping[str, tuple[float, Verdict]]], title: str) -> bytes:
    """Each line's shape beside the expected one; and its residuals, since a movement that matters
    can be a hundredth of the deflection. A station has its elevation and its last verdict."""
    with _figure(len(lines), across=2) as (figure, axes):
        for at, (line, stations) in enumerate(lines.items()):
            names = sorted(stations, key=lambda name: stations[name][0])
            table = [(stations[name][0], *stations[name][1][2:6]) for name in names]
            elevation, observed, expected, lower, upper = np.array(table).T
            for panel, origin in zip(axes[2 * at : 2 * at + 2], (0, expected), strict=True):
                edges = lower - origin, upper - origin
                panel.fill_betweenx(elevation, *edges, color=BLUE, alpha=0.16, lw=0)
                panel.plot(expected - origin, elevation, "--", color=BLUE, label="expected")
                panel.plot(observed - origin, elevation, "o-", color=INK, ms=4, label="measured")
            shape, residual = axes[2 * at : 2 * at + 2]
            shape.set_yticks(elevation, [f"{n}, {stations[n][0]:g}" for n in names], fontsize=9)
            residual.set_yticks(elevation, [])
            shape.set_title(f"Line {line}", fontsize=11)
            residual.set_title("measured less expected", fontsize=11)
        axes[0].legend(frameon=False, fontsize=9)
        figure.supxlabel(title, fontsize=11)
        return _png(figure)


def warm_up() -> None:
    load([Reading("", 0, 0), Reading("", DAY, 1)], Alarm("", "", "loads", "warning", 0, ""), UTC)


@contextmanager
def _figure(panels: int, across: int = 1) -> Iterator[tuple[Figure, list[Axes]]]:
    if not _drawing.acquire(timeout=LOCK_TIMEOUT):
        raise TimeoutError("another chart is taking too long")
    try:
        with rc_context(STYLE):  # type: ignore[arg-type]
            figure = Figure(figsize=(5.6, 1.2 + 1.9 * panels), dpi=160, layout="constrained")
            grid = figure.subplots(panels, across, sharex=across == 1, squeeze=False)
            yield figure, list(grid.flat)
    finally:
        _drawing.release()


def _columns(verdicts: Sequence[Verdict]) -> np.ndarray:
    """matplotlib counts time in days since 1970."""
    table = np.array([v[1:6] for v in verdicts if Flag.INVALID not in flags_of(v.quality)]).reshape(
        -1, 5
    )
    return (table[thinned(table[:, 1], table[:, 1] - table[:, 2])] / [DAY, 1, 1, 1, 1]).T


def _neighbours(
    axes: Axes, neighbours: Mapping[str, Sequence[Verdict]], days: np.ndarray, half: np.ndarray
) -> None:
    """Each is scaled to the band that is drawn, or a low station would always seem at rest."""
    for (name, verdicts), (colour, dash) in zip(neighbours.items(), NEIGHBOURS, strict=False):
        times, observed, expected, _, upper = _columns(verdicts)
        scaled = (observed - expected) / (upper - expected) * np.interp(times, days, half)
        axes.plot(times, scaled, color=colour, ls=dash, lw=1.1, label=name, zorder=1.5)


def _limits(axes: Axes, instrument: Instrument, alarm: Alarm) -> None:
    """Those near the readings, since a far one would flatten the chart."""
    low, high = axes.get_ylim()
    room = (high - low) * (1.0 if alarm.kind == "limit" else 0.25)
    for severity, colour in SEVERITY_COLOURS.items():
        limit = getattr(instrument, severity)
        for value in limit.low, limit.high:
            if value is not None and low - room <= value <= high + room:
                axes.axhline(value, color=colour, ls="--", lw=1, label=f"{severity} limit")


def _finish(figure: Figure, axes: list[Axes], alarm: Alarm, zone: tzinfo) -> bytes:
    marks = {
        "raised": (alarm.raised_at, SEVERITY_COLOURS[alarm.severity]),
        "cleared": (alarm.cleared_at, INK),
    }
    first, last = axes[0].get_xlim()
    for each in axes:
        for label, (time, colour) in marks.items():
            # Silence is dated by the wall clock, which may be years after the last reading.
            if time is not None and time / DAY <= 2 * last - first:
                dash, name = "-" if label == "raised" else ":", label if each is axes[0] else None
                each.axvline(time / DAY, color=colour, ls=dash, lw=1.2, label=name)
        if labels := each.get_legend_handles_labels()[1]:
            spacing = {"columnspacing": 0.8, "handlelength": 1.3, "handletextpad": 0.4}
            across = max(1, LEGEND_WIDTH // (4 + max(map(len, labels))))
            each.legend(loc=(0, 1.0), ncols=across, frameon=False, fontsize=10, **spacing)
    ticks = dates.AutoDateLocator(tz=zone, minticks=3, maxticks=7)
    axes[-1].xaxis.set_major_locator(ticks)
    axes[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks, tz=zone))
    return _png(figure)


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": None})
    return picture.getvalue()
