"""From raw readings to engineering values: sign, scale, formulas, and their dated constants."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from damwatch.formula import Formula, parse
from damwatch.records import MINUTE, Offset
from damwatch.section import Duration, Name, Section, check_ascending


def _rising(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(points) < 2 or any(one[0] >= other[0] for one, other in pairwise(points)):
        raise ValueError("a curve is two or more points [x, y], with x rising")
    return points


Curve = Annotated[tuple[tuple[float, float], ...], AfterValidator(_rising)]
Constant = Annotated[
    Annotated[float, Tag("number")] | Annotated[Curve, Tag("curve")],
    Discriminator(lambda given: "curve" if isinstance(given, list | tuple) else "number"),
]


class Conversion(Section):
    """How raw values become an instrument's values. It can change, as when a sensor is replaced."""

    sign: Literal[1, -1] = 1
    scale: float = Field(1.0, gt=0)
    range: tuple[float, float] | None = None  # of the sensor, in raw values
    constants: dict[Name, Constant] = Field(default_factory=dict)  # of the formula

    @model_validator(mode="after")
    def _has_ascending_range(self) -> Self:
        check_ascending(self.range, "range")
        return self


class EarlierConversion(Conversion):
    until: AwareDatetime  # it holds for the readings before this time


class Calibration(Conversion):
    """The conversions of all times, and the formula whose constants they give."""

    formula: Annotated[str, AfterValidator(lambda text: parse(text).text)] | None = None
    inputs: dict[Name, Name] = Field(default_factory=dict)  # a variable = a channel or instrument
    tolerance: Duration = 5 * MINUTE  # between the readings of the inputs
    earlier: tuple[EarlierConversion, ...] = ()  # oldest first

    @property
    def expression(self) -> Formula | None:
        return parse(self.formula) if self.formula else None

    @property
    def variables(self) -> list[str]:
        names = self.expression.variables if self.expression else ()
        return [name for name in names if name not in self.constants]

    @property
    def parts(self) -> tuple[str, ...]:
        """The channel or instrument of each variable; none, if there is no formula."""
        return tuple(self.inputs.get(name, name) for name in self.variables) if self.formula else ()

    @cached_property
    def converts(self) -> bool:
        """Whether any conversion differs from the default, which leaves a raw value as it is."""
        plain = Conversion()
        return bool(self.earlier) or any(getattr(self, key) != value for key, value in plain)

    def conversion(self, time: float) -> Conversion:
        """The one that holds for a reading of that time."""
        for earlier in self.earlier:
            if time < earlier.until.timestamp():
                return earlier
        return self

    def result(self, values: Iterable[float], time: float) -> float:
        """Of the formula, given a value of each part. A ValueError says why there is none."""
        assert self.expression
        names = dict(zip(self.variables, values, strict=True))
        return self.expression.value(self.conversion(time).constants | names)

    def calibrated(self, raw: float, time: float, offsets: Iterable[Offset]) -> float:
        """A raw value or a formula's result, in the unit and sign. `offsets` are its own."""
        conversion = self.conversion(time)
        value = raw * conversion.sign * conversion.scale
        for offset in offsets:
            if offset.since <= time:
                value += offset.amount
        return value

    @model_validator(mode="after")
    def _fits_its_formula(self) -> Self:
        if any(first.until >= second.until for first, second in pairwise(self.earlier)):
            raise ValueError("list the tables of earlier by their until, oldest first")
        if any(each.constants.keys() != self.constants.keys() for each in self.earlier):
            raise ValueError("each table of earlier must give all the constants, and no others")
        if not self.formula:
            if self.inputs or self.constants:
                raise ValueError("inputs and constants need a formula")
            return self
        for constants in self.constants, *(each.constants for each in self.earlier):
            parse(self.formula).check_names(self.inputs, constants)
        return self


class LoadFormula(Calibration):
    formula: Annotated[str, AfterValidator(lambda text: parse(text).text)]
    counter: bool = False  # it gives a running total
