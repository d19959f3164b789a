"""The dam as its engineer describes it: loads, instruments, and the alarms wanted."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from damwatch.loads import KINDS, KindName, Load
from damwatch.records import DAY, HOUR, MINUTE, YEAR, Offset

# What loggers send for "no reading". 999 is left out, being a likely elevation.
ERROR_CODES = frozenset(
    {-999, -999.9, -999.99, -32768, 32767, 65535}
    | {sign * code for sign in (1, -1) for code in (6999, 7999, 9999, 9999.9, 99999)}
)
FEW = 8  # instruments that can be taken for neighbours, with no line to say so
UNITS = {"ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": YEAR}


def seconds(duration: object) -> float:
    """The length of a duration such as "30s" or "180d"."""
    match = re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(UNITS)})", str(duration).strip())
    if not match:
        raise ValueError(f'"{duration}" is not a duration such as "30s", "15m", "6h" or "180d"')
    return float(match[1]) * UNITS[match[2]]


Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Section(BaseModel):
    """A table of the settings file. A misspelt key must never pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _ascending(bounds: tuple[float, float] | None, key: str) -> None:
    if bounds and bounds[0] >= bounds[1]:
        raise ValueError(f"{key} is [low, high], and low must be below high")


class Loads(Section):
    """The channels that carry the loads."""

    level: Name | None = None
    temperature: Name | None = None
    rainfall: Name | None = None
    others: dict[Name, KindName] = Field(default_factory=dict)  # by channel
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
        _ascending(self.level_range, "level_range")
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


class Conversion(Section):
    """How raw values become an instrument's values. It can change, as when a sensor is replaced."""

    sign: Literal[1, -1] = 1
    scale: float = Field(1.0, gt=0)
    range: tuple[float, float] | None = None  # of the sensor, in raw values

    @model_validator(mode="after")
    def _has_ascending_range(self) -> Self:
        _ascending(self.range, "range")
        return self


class EarlierConversion(Conversion):
    until: AwareDatetime  # it holds for the readings before this time


class Instrument(Conversion):
    unit: str = "mm"
    channel: Name | None = None  # the instrument's own name, unless given
    sum: tuple[Name, ...] = ()  # other instruments, added up in place of a channel
    tolerance: Duration = 5 * MINUTE  # between the readings of a sum's links
    earlier: tuple[EarlierConversion, ...] = ()  # oldest first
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

    def conversion(self, time: float) -> Conversion:
        """The one that holds for a reading of that time."""
        for earlier in self.earlier:
            if time < earlier.until.timestamp():
                return earlier
        return self

    def calibrated(self, raw: float, time: float, offsets: Iterable[Offset]) -> float:
        """A raw value in the instrument's unit and sign. `offsets` are this instrument's."""
        conversion = self.conversion(time)
        value = raw * conversion.sign * conversion.scale
        for offset in offsets:
            if offset.since <= time:
                value += offset.amount
        return value

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if any(first.until >= second.until for first, second in pairwise(self.earlier)):
            raise ValueError("list the tables of earlier by their until, oldest first")
        if self.sum and self.channel:
            raise ValueError("an instrument reads a channel or is a sum, not both")
        return self


class Alarms(Section):
    false_alarms_per_year: float = Field(0.4, ge=0.001, le=12)  # for each instrument
    invalid_values: frozenset[float] = ERROR_CODES

    def is_valid(self, raw: float) -> bool:
        """NaN is not, nor are the huge numbers that some loggers send in its place."""
        return abs(raw) < 1e12 and raw not in self.invalid_values


class Dam(Section):
    name: str = "dam"
    loads: Loads
    instruments: dict[Name, Instrument]
    alarms: Alarms = Alarms()

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        """The instruments that read each channel."""
        found: dict[str, list[str]] = {}
        for name, instrument in self.instruments.items():
            if not instrument.sum:
                found.setdefault(instrument.channel or name, []).append(name)
        return found

    @cached_property
    def channels(self) -> list[str]:
        return list(dict.fromkeys([*self.loads.channels.values(), *self.readers]))

    def loads_of(self, instrument: str) -> list[str]:
        """The names of the loads that an instrument's model may use."""
        own = self.instruments[instrument].loads
        return [name for name, channel in self.loads.channels.items() if not own or channel in own]

    def neighbours(self, name: str) -> list[str]:
        """Those named, or else the others of its line, axis and unit; with no line, if few."""
        own = self.instruments[name]
        if own.neighbours is not None:
            return list(own.neighbours)
        # A sum and its links share a sensor, so neither can vouch for the other.
        sensors = set(own.sum or [name])
        alike = [
            other
            for other, station in self.instruments.items()
            if (station.line, station.axis, station.unit) == (own.line, own.axis, own.unit)
            and sensors.isdisjoint(station.sum or [other])
        ]
        return alike if own.line or len(alike) < FEW else []

    def mistakes(self) -> Iterator[tuple[str, str]]:
        """References that lead nowhere, each with its key path."""
        if len(set(self.loads.channels.values())) < len(self.loads.channels):
            yield "loads", "two loads name the same channel"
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
