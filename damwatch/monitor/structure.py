"""The dam as one structure: a table of each day's residuals, and the departures that it shows.

A reading is judged on what the days before its own have shown. So the order in which a scan's
readings arrive does not matter, and one is judged again only if a late reading changes a departure.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

import numpy as np
from pydantic import TypeAdapter

from damwatch.dam import Dam
from damwatch.detect import allowance
from damwatch.detect.across.departures import BLOCK, NEVER, Departure, Detectable, Period
from damwatch.detect.across.groups import Group, groups
from damwatch.detect.signals import Apart
from damwatch.model import Array
from damwatch.model.version import Model
from damwatch.records import DAY, Residuals, Tenure

STATE = "departures"


def day_of(time: float) -> int:
    return int(min(max(time, -NEVER * DAY), NEVER * DAY) // DAY)


@dataclass
class Found:
    """What is known of a group, and under which settings and baselines."""

    names: tuple[str, ...]
    settings: str
    baselines: dict[str, list[int]] = field(default_factory=dict)
    travels: dict[str, float] = field(default_factory=dict)  # each station's range in training
    departures: list[Departure] = field(default_factory=list)
    assessed: int = -NEVER  # up to this day, the departures are those of the table as it stands
    newest: int = -NEVER  # the last day with a reading


FOUND = TypeAdapter(list[Found])


class Table:
    """Of one group. A cell is the residual from the baseline of the day's first reading."""

    def __init__(self, group: Group, found: Found, per_year: float) -> None:
        self.group, self.found, self._per_year = group, found, per_year
        self.blocks: dict[int, Array] = {}
        self._period: Period | None = None

    def block(self, number: int) -> Array:
        if number not in self.blocks:
            self.blocks[number] = np.full((BLOCK, len(self.group.names)), np.nan)
        return self.blocks[number]

    def outdate(self, day: int) -> None:
        self.found.assessed = min(self.found.assessed, day - 1)
        if self._period and day < self._period.block * BLOCK:
            self._period = None

    def assess(self) -> None:
        found, last = self.found, self.found.newest - 1
        served = min((days[0] for days in found.baselines.values()), default=NEVER)
        first = max(found.assessed + 1, served)
        found.departures = [
            each if each.closed <= found.assessed else each._replace(closed=NEVER)
            for each in found.departures
            if each.opened <= found.assessed
        ]
        for block in sorted(self.blocks):
            days = max(first, block * BLOCK), min(last, (block + 1) * BLOCK - 1)
            if days[0] <= days[1]:
                if not (self._period and self._period.block == block):
                    self._period = self._new_period(block)
                self._period.follow(self._rows, found.baselines, found.departures, *days)
        found.assessed = last

    def detectable(self, column: int) -> Detectable | None:
        found, day = self.found, self.found.newest
        period = self._new_period(day // BLOCK)
        period.follow(self._rows, found.baselines, found.departures.copy(), day, day)
        return period.detectable(column)

    def _new_period(self, block: int) -> Period:
        travel = max(self.found.travels.values(), default=0.0)
        return Period(self.group, block, self._per_year, travel)

    def _rows(self, start: int, stop: int) -> Array:
        """`start` is the first day of a block."""
        empty = np.full((BLOCK, len(self.group.names)), np.nan)
        numbers = range(start // BLOCK, -(-stop // BLOCK))
        return np.vstack([self.blocks.get(number, empty) for number in numbers])[: stop - start]


class Structure:
    def __init__(self, dam: Dam, states: Mapping[str, str], stored: Iterable[Residuals]) -> None:
        saved = FOUND.validate_json(states.get(STATE, "[]"))
        self._tables, self._changed = [], False
        self._cell: dict[str, tuple[Table, int]] = {}
        self._unsaved: set[tuple[str, int]] = set()
        for group in groups(dam):
            per_year = allowance.ACROSS * allowance.each(dam) * len(group.names)
            fresh = Found(group.names, f"{per_year:g} {(group.shapes**2).sum(axis=0).round(3)}")
            same = (f for f in saved if (f.names, f.settings) == (fresh.names, fresh.settings))
            self._tables.append(table := Table(group, next(same, fresh), per_year))
            self._cell |= {name: (table, column) for column, name in enumerate(group.names)}
        self.untabulated = set(self._cell)  # as after an upgrade, or when a group is new
        for name, block, values in stored:
            if name in self._cell:
                self.untabulated.discard(name)
                table, column = self._cell[name]
                table.block(block)[:, column] = cells = np.frombuffer(values)
                last = np.flatnonzero(np.isfinite(cells)).max(initial=0)
                table.found.newest = max(table.found.newest, block * BLOCK + int(last))
        # What the instruments were judged on, which may rest on other settings.
        self._apart = _by_instrument(saved)
        self._retired = self._apart.keys() & dam.instruments.keys() - self._cell.keys()

    def peers(self, name: str) -> Sequence[str]:
        return self._cell[name][0].group.names if name in self._cell else ()

    def detectable(self, name: str) -> Detectable | None:
        """The least step and drift of an instrument that the others would show, as things stand."""
        table, column = self._cell.get(name, (None, 0))
        return table.detectable(column) if table and table.blocks else None

    def apart(self, name: str, time: float) -> Apart | None:
        """The departure that an instrument was in, on the day before a reading."""
        for each in self._apart.get(name, ()):
            if each.since <= time < each.until:
                return each
        return None

    def together_until(self, name: str, time: float) -> float:
        """For how long from that time it is in no departure."""
        own = self._apart.get(name, ())
        return min((each.since for each in own if time < each.until), default=inf)

    def record(self, name: str, first: int, last: int, residuals: Mapping[int, float]) -> None:
        """These, by day, are all that an instrument has from one day to another."""
        table, column = self._cell[name]
        if last < NEVER:
            table.found.newest = max(table.found.newest, last)
        own: dict[int, dict[int, float]] = {
            block: {} for block in table.blocks if first // BLOCK <= block <= last // BLOCK
        }
        for day, residual in residuals.items():
            own.setdefault(day // BLOCK, {})[day % BLOCK] = residual
        for block, rows in own.items():
            cells, start = table.block(block)[:, column], block * BLOCK
            before = cells.copy()
            cells[max(first - start, 0) : last + 1 - start] = np.nan
            cells[list(rows)] = list(rows.values())
            differs = (np.abs(cells - before) > 1e-7) | (np.isnan(cells) != np.isnan(before))
            if differs.any():
                table.outdate(start + int(differs.argmax()))
                self._unsaved.add((name, block))
                self._changed = True

    def follow(self, name: str, tenures: Sequence[Tenure], first: Model | None) -> None:
        """Note when each of an instrument's baselines began to judge, and the first one's range."""
        table, times = self._cell[name][0], [each.fitted_until for each in tenures[:1]]
        times += [new.since for old, new in pairwise(tenures) if new.baseline != old.baseline]
        days, known = [day_of(time) + 1 for time in times], table.found.baselines
        changed = set(days) ^ set(known.pop(name, ()))
        known |= {name: days} if days else {}
        if first and table.found.travels.get(name) != first.travel:
            table.found.travels[name] = first.travel
            changed.add(-NEVER)
        if changed:
            table.outdate(min(changed))
            self._changed = True

    def assess(self, busy: Collection[str] = ()) -> dict[str, float]:
        """Bring up to date the groups that have no `busy` instrument. Returns the instruments whose
        departures have changed, and from what time."""
        names, self._retired = self._retired, set()
        apart: dict[str, list[Apart]] = {}
        for table in self._tables:
            behind = table.found.assessed < table.found.newest - 1
            if behind and not any(name in busy for name in table.group.names):
                table.assess()
                names |= set(table.group.names)
                apart |= _by_instrument([table.found])
                self._changed = True
        changed = {}
        for name in names:
            if differing := _turns(self._apart.pop(name, [])) ^ _turns(apart.get(name, [])):
                changed[name] = min(time for time, _ in differing)
        self._apart |= apart
        return changed

    def drain(self) -> tuple[dict[str, str], dict[tuple[str, int], Residuals]]:
        """What must be stored."""
        residuals, states = {}, {}
        for name, block in self._unsaved:
            table, column = self._cell[name]
            residuals[name, block] = Residuals(name, block, table.block(block)[:, column].tobytes())
        if self._changed:
            states[STATE] = FOUND.dump_json([table.found for table in self._tables]).decode()
        self._unsaved, self._changed = set(), False
        return states, residuals


def _by_instrument(groups: Iterable[Found]) -> dict[str, list[Apart]]:
    apart: dict[str, list[Apart]] = {}
    for found in groups:
        for each in found.departures:
            for name, share in (named := each.named).items():
                accepted = each.accepted(found.baselines.get(name, ()))
                end = min(each.closed + 1, accepted)
                size, until = float(f"{share * each.size:.4g}"), end * DAY if end < NEVER else inf
                own = Apart((each.opened + 1) * DAY, until, each.kind, size, len(named), each.whole)
                apart.setdefault(name, []).append(own)
    return apart


def _turns(departures: Sequence[Apart]) -> set[tuple[float, object]]:
    """Their beginnings and ends."""
    begins = {(each.since, each._replace(until=inf)) for each in departures}
    return {*begins, *((each.until, each.since) for each in departures if each.until < inf)}
