"""The shape of a movement across the stations. It says what the readings show, and never why."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from damwatch.dam import Dam

MOST_LINES = 3  # described one by one


class Station(NamedTuple):
    residual: float
    moved: bool | None  # None where its reading cannot tell


def pattern(dam: Dam, stations: Mapping[str, Station], together: bool = False) -> str | None:
    """`stations` are of one axis and unit. Those with no recent sound reading are left out.
    `together` says that the test across instruments has found all the lines bent."""
    lines: dict[str | None, dict[str, Station]] = defaultdict(dict)
    for name, station in stations.items():
        lines[dam.instruments[name].line][name] = station
    loose = lines.pop(None, {})
    moved = [name for name, station in stations.items() if station.moved]
    if len(lines) > 1 and not _some_line_differs(dam, lines):
        return f"The whole dam: most stations of all {len(lines)} lines read moved the same way"
    if together:
        return "The whole dam: taken together, its lines bent one way, as their top stations show"
    if len(moved) == 1 and moved[0] in loose and any(s.moved is False for s in loose.values()):
        return f"One sensor alone: {moved[0]}"
    shapes = [shape for line, own in lines.items() if (shape := _shape(dam, str(line), own))]
    if len(shapes) > MOST_LINES:
        return f"Stations of {len(shapes)} lines moved, of {len(lines)} that were read"
    return ". ".join(shapes) or None


def _of(dam: Dam, line: str | None, like: str) -> list[str]:
    """A line's stations, read or not, that have the axis and the unit of another."""
    wanted = line, dam.instruments[like].axis, dam.instruments[like].unit
    return [n for n, each in dam.instruments.items() if (each.line, each.axis, each.unit) == wanted]


def _some_line_differs(dam: Dam, lines: Mapping[str | None, Mapping[str, Station]]) -> bool:
    ways = [[s.residual > 0 for s in own.values() if s.moved] for own in lines.values()]
    sizes = (len(_of(dam, line, min(own))) for line, own in lines.items())
    few = any(2 * len(moved) <= size for moved, size in zip(ways, sizes, strict=True))
    return few or len({way for moved in ways for way in moved}) > 1


def _shape(dam: Dam, line: str, stations: Mapping[str, Station]) -> str | None:
    moved = [name for name, station in stations.items() if station.moved]
    steady = [name for name, station in stations.items() if station.moved is False]
    if not moved or len(stations) < 2:
        return None
    counted = f"{len(moved)} of the {len(stations)} stations read on line {line} moved"
    alone = len(moved) == 1 and len(steady) == len(stations) - 1
    heights = {
        name: each.elevation
        for name, each in dam.instruments.items()
        if name in stations and each.elevation is not None
    }
    if len(heights) < len(stations) or len({stations[n].residual > 0 for n in moved}) > 1:
        return f"One sensor alone on line {line}: {moved[0]}" if alone else counted
    lowest, still = min(moved, key=heights.__getitem__), [heights[name] for name in steady]
    on_top = bool(still) and max(still) < heights[lowest]
    if alone:
        caveat = ". It is the highest read, so a kink just below it would read the same" * on_top
        return f"One sensor alone on line {line}: {lowest}{caveat}"
    if on_top and len(moved) > 1:
        return (
            f"A kink in line {line} above elevation {max(still):g}: stations from"
            f" {heights[lowest]:g} up moved, and none at {max(still):g} or below"
        )
    if len(moved) < len(_of(dam, line, lowest)):  # its foot may be among those not read
        return counted
    sizes = {name: abs(stations[name].residual) for name in moved}
    if 2 * sizes[lowest] >= max(sizes.values()):
        return (
            f"Line {line} shifted from its foot: all moved, down to elevation {heights[lowest]:g}"
        )
    return f"All of line {line} moved, by more higher up than at elevation {heights[lowest]:g}"
