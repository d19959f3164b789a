"""What every table of the settings is made of."""

import re
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)

from damwatch.records import DAY, HOUR, MINUTE, YEAR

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


def check_ascending(bounds: tuple[float, float] | None, key: str) -> None:
    if bounds and bounds[0] >= bounds[1]:
        raise ValueError(f"{key} is [low, high], and low must be below high")
