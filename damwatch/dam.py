"""The dam as its engineer describes it: loads, instruments, and the alarms wanted."""

from collections.abc import Container, Iterator
from datetime import UTC, tzinfo
from functools import cached_property
from itertools import chain
from typing import Literal, Self

from pydantic import (
    Field,
    InstanceOf,
    model_validator,
)

from damwatch.calibration import Calibration, LoadFormula
from damwatch.formula import Formula, total
from damwatch.loads import KINDS, KindName, Load
from damwatch.records import MINUTE
from damwatch.section import Duration, Name, Section, check_ascending

# What loggers send for "no reading". 999 is left out, being a likely elevation.
ERROR_CODES = frozenset(
    {-999, -999.9, -999.99, -32768, 32767, 65535}
    | {sign * code for sign in (1, -1) for code in (6999, 7999, 9999, 9999.9, 99999)}
)
FEW = 8  # instruments that can be taken for neighbours, with no line to say so


class Loads(Section):
    """The channels that carry the loads."""

    level: Name | None = None
    temperature: Name | None = None
    rainfall: Name | None = None
    others: dict[Name, KindName] = Field(default_factory=dict)  # by channel
    formulas: dict[Name, LoadFormula] = Field(default_factory=dict)  # by channel
    level_range: tuple[float, float] | None = None
    level_unit: Literal["m", "cm", "mm", "ft"] = "m"
    grace: Duration = MINUTE
    silent_after: Duration | None = None

    @cached_property
    def measured(self) -> dict[str, Load]:
        """Each load that has a channel, by its name."""
        main = {"level": self.level, "temperature": self.temperature, "rainfall": self.rainfall}
        named = [(kind, kind, channel) for kind, channel in main.items() if channel]
        named += [(f"{kind}:{channel}", kind, channel) for channel, kind in self.others.items()]
        units = {name: kind.unit for name, kind in KINDS.items()} | {"level": self.level_unit}
        return {
            name: Load(
                name,
                KINDS[kind],
                channel,
                units[kind],
                self.level_range if name == "level" else None,
            )
            for name, kind, channel in named
        }

    @cached_property
    def channels(self) -> dict[str, str]:
        return {name: load.channel for name, load in self.measured.items()}

    @model_validator(mode="after")
    def _sound(self) -> Self:
        check_ascending(self.level_range, "level_range")
        if not self.measured:
            raise ValueError("name at least one load: level, temperature, rainfall or another")
        if self.level_range and not self.level:
            raise ValueError("level_range needs level")
        return self


class Limit(Section):
    """An engineer's fixed limits at one severity, in the instrument's unit."""

    low: float | None = None
    high: float | None = None
    rate: float | None = Field(None, gt=0)  # a day, either way

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Instrument(Calibration):
    unit: str = "mm"
    channel: Name | None = None  # the instrument's own name, unless given
    sum: tuple[Name, ...] = ()  # other instruments, added up in place of a channel
    line: Name | None = None  # the plumb line that it is a station of
    elevation: float | None = None
    axis: Literal["radial", "tangential"] | None = None
    directions: tuple[Name, Name] | None = None  # words for a rise and for a fall
    neighbours: tuple[Name, ...] | None = None
    loads: tuple[Name, ...] | None = Field(None, min_length=1)  # channels; all, unless given
    warning: Limit = Limit()
    critical: Limit = Limit()
    silent_after: Duration | None = None

    @property
    def has_limits(self) -> bool:
        return self.warning != Limit() or self.critical != Limit()

    @property
    def expression(self) -> Formula | None:
        return total(len(self.sum)) if self.sum else super().expression

    @property
    def parts(self) -> tuple[str, ...]:
        return self.sum or super().parts

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if sum(map(bool, (self.channel, self.sum, self.formula))) > 1:
            raise ValueError(
                "an instrument reads a channel, or is a sum or a formula: give only one"
            )
        return self


class Alarms(Section):
    false_incidents_per_year: float = Field(1.0, ge=0.01, le=1000)  # for the whole dam
    false_alarms_per_year: float = Field(0.4, ge=0.001, le=12)  # for each instrument, at most
    invalid_values: frozenset[float] = ERROR_CODES

    def is_valid(self, raw: float) -> bool:
        """NaN is not, nor are the huge numbers that some loggers send in its place."""
        return abs(raw) < 1e12 and raw not in self.invalid_values


class Dam(Section):
    name: str = "dam"
    timezone: InstanceOf[tzinfo] = UTC  # in which alarms give their times
    loads: Loads
    instruments: dict[Name, Instrument]
    alarms: Alarms = Alarms()

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        """The instruments that read each channel."""
        found: dict[str, list[str]] = {}
        for name, instrument in self.instruments.items():
            if not instrument.parts:
                found.setdefault(instrument.channel or name, []).append(name)
        return found

    @cached_property
    def channels(self) -> list[str]:
        inputs = [part for formula in self.loads.formulas.values() for part in formula.parts]
        inputs += [channel for name in self.instruments for channel in self.channels_of(name)]
        return list(dict.fromkeys([*self.loads.channels.values(), *self.readers, *inputs]))

    @cached_property
    def raw_channels(self) -> list[str]:
        """Those that take readings from outside: all but those of the loads that are formulas."""
        return [channel for channel in self.channels if channel not in self.loads.formulas]

    def is_link(self, part: str, name: str) -> bool:
        """Whether a part of an instrument's formula is another instrument, and not a channel."""
        return part != name and part in self.instruments

    def links(self, name: str) -> list[str]:
        """The instruments that a formula or a sum rests on, directly or through others."""
        found, pending = [], [name]
        while pending:
            own = pending.pop(0)
            for part in self.instruments[own].parts:
                if self.is_link(part, own) and part not in found:
                    found.append(part)
                    pending.append(part)
        return found

    def channels_of(self, name: str) -> list[str]:
        """Those from which an instrument's values come. The first one's readings each give one."""
        instrument = self.instruments[name]
        if name in self.links(name):  # a mistake, which `mistakes` reports
            return []
        parts = (self.channels_of(p) if self.is_link(p, name) else [p] for p in instrument.parts)
        return list(dict.fromkeys(chain(*parts))) or [instrument.channel or name]

    def loads_of(self, instrument: str) -> list[str]:
        """The names of the loads that an instrument's model may use."""
        own = self.instruments[instrument].loads
        return [name for name, channel in self.loads.channels.items() if not own or channel in own]

    def neighbours(self, name: str) -> list[str]:
        """Those named, or else the others of its line, axis and unit; with no line, if few."""
        own = self.instruments[name]
        if own.neighbours is not None:
            return list(own.neighbours)
        # A formula and its links share a sensor, so neither can vouch for the other.
        sensors = {name, *self.links(name)}
        alike = [
            other
            for other, station in self.instruments.items()
            if (station.line, station.axis, station.unit) == (own.line, own.axis, own.unit)
            and sensors.isdisjoint([other, *self.links(other)])
        ]
        return alike if own.line or len(alike) < FEW else []

    def mistakes(self) -> Iterator[tuple[str, str]]:
        """References that lead nowhere, each with its key path."""
        if len(set(self.loads.channels.values())) < len(self.loads.channels):
            yield "loads", "two loads name the same channel"
        yield from self._formula_mistakes()
        for name, instrument in self.instruments.items():
            for channel in instrument.loads or ():
                if channel not in self.loads.channels.values():
                    yield f"instruments.{name}.loads", f"{channel} is not the channel of a load"
            own = instrument.channel or name
            if own in self.loads.others and own in (instrument.loads or [own]):
                yield f"instruments.{name}.loads", "list its loads, without its own channel"
            for key, others in ("sum", instrument.sum), ("neighbours", instrument.neighbours):
                for other in others or ():
                    if other == name or other not in self.instruments:
                        yield f"instruments.{name}.{key}", f"{other} is not another instrument"
                    elif key == "sum" and self.instruments[other].sum:
                        yield f"instruments.{name}.sum", f"{other} is a sum itself; list its links"

    def _formula_mistakes(self) -> Iterator[tuple[str, str]]:
        """A channel must be named under `inputs`, or a misspelt constant would pass for one."""
        loads = {load.channel: load for load in self.loads.measured.values()}
        for channel, formula in self.loads.formulas.items():
            key = f"loads.formulas.{channel}"
            if channel not in loads:
                yield key, f"{channel} is not the channel of a load"
            elif formula.counter and not loads[channel].kind.amount:
                yield f"{key}.counter", "only an amount, such as rain, can be a running total"
            for part in self.loads.formulas.keys() & formula.parts:
                yield f"{key}.inputs", f"{part} is a formula; give the load another channel"
            yield from _undeclared(key, formula, loads)
        for name, instrument in self.instruments.items():
            if instrument.formula:
                yield from _undeclared(
                    f"instruments.{name}", instrument, {*loads, *self.instruments}
                )
                if name in self.links(name):
                    yield f"instruments.{name}.formula", "rests on itself, through other formulas"


def _undeclared(key: str, own: Calibration, known: Container[str]) -> Iterator[tuple[str, str]]:
    for name in own.variables:
        if name not in own.inputs and name not in known:
            yield f"{key}.formula", f"{name} is unknown; give it under constants or inputs"
