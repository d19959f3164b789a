"""The ranges in which settings are searched. Each maps 0..1 to its values, and back."""

import math
from typing import Any, NamedTuple


class Integer(NamedTuple):
    low: int
    high: int

    def value(self, position: float) -> int:
        return min(self.low + int(position * (self.high - self.low + 1)), self.high)

    def position(self, value: int) -> float:
        return (value - self.low + 0.5) / (self.high - self.low + 1)


class Linear(NamedTuple):
    low: float
    high: float

    def value(self, position: float) -> float:
        return round(self.low + round(position * 30) / 30 * (self.high - self.low), 9)

    def position(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Log(NamedTuple):
    low: float
    high: float

    def value(self, position: float) -> float:
        # Two digits: settings closer than that are the same point, and are fitted once.
        return float(f"{self.low * (self.high / self.low) ** position:.2g}")

    def position(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


class Choice(NamedTuple):
    options: tuple[Any, ...]

    def value(self, position: float) -> Any:
        return self.options[Integer(0, len(self.options) - 1).value(position)]

    def position(self, value: Any) -> float:
        """A stored model may have a value that is no longer an option. The nearest stands in."""
        if value not in self.options:
            numbers = [each for each in self.options if type(each) is type(value) is not str]
            value = min(numbers, key=lambda each: abs(each - value), default=self.options[0])
        return Integer(0, len(self.options) - 1).position(self.options.index(value))


Range = Integer | Linear | Log | Choice
