"""Which instruments are compared with each other, and the shapes that a movement of theirs has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from damwatch.dam import Dam
from damwatch.model import Array

FEWEST, MOST = 3, 48  # of two, either could be the one that moved; many would need a long record


class Group(NamedTuple):
    names: tuple[str, ...]
    shapes: Array  # a row for each, with every station's share of the movement; small ones first
    whole: np.ndarray  # marks those in which all lines move


def groups(dam: Dam) -> list[Group]:
    """Instruments of one unit, in the order of the settings, with no line cut in two."""
    lines: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, own in dam.instruments.items():
        if not dam.links(name):  # a sum only repeats its links
            lines[own.unit][(own.line, own.axis) if own.line else name].append(name)
    found = (names for alike in lines.values() for names in _divided(list(alike.values())))
    return [_group(dam, names) for names in found if len(names) >= FEWEST]


def _group(dam: Dam, names: Sequence[str]) -> Group:
    shapes, lines = np.array(list(_shapes(dam, names))), [dam.instruments[n].line for n in names]
    whole = [len(set(compress(lines, shape))) > 1 for shape in shapes]
    return Group(tuple(names), shapes, np.array(whole))


def _divided(lines: Sequence[list[str]]) -> list[list[str]]:
    total, placed = sum(map(len, lines)), 0
    parts: list[list[str]] = [[] for _ in range(-(-total // MOST))]
    for line in lines:
        parts[placed * len(parts) // total] += line
        placed += len(line)
    return parts


def _shapes(dam: Dam, names: Sequence[str]) -> Iterator[Array]:
    """One station; a line that kinks at a station, or shifts; and all lines bent together, or
    shifted if their elevations are not known."""
    yield from np.eye(len(names))
    stations = [dam.instruments[name] for name in names]
    heights = np.array([each.elevation for each in stations], float)
    for axis in dict.fromkeys(each.axis for each in stations):
        lines = dict.fromkeys(each.line for each in stations if each.line and each.axis == axis)
        members = [np.array([(s.line, s.axis) == (line, axis) for s in stations]) for line in lines]
        for on in members:
            for kink in np.unique(heights[on & ~np.isnan(heights)])[-3::-1]:
                yield _above(kink, heights, on)
            if on.sum() > 1:
                yield on * 1.0
        if len(members) > 1:
            on = np.any(members, axis=0)
            yield _above(heights[on].min(), heights, on) if np.ptp(heights[on]) > 0 else on * 1.0


def _above(elevation: float, heights: Array, on: np.ndarray) -> Array:
    rise = np.where(on & (heights > elevation), heights - elevation, 0.0)
    return rise / rise.max()
