"""Times, numbers and acts as the page spells them."""

from datetime import UTC, datetime, timedelta, tzinfo
from math import isfinite

from damwatch.records import DAY, HOUR, MINUTE, YEAR
from damwatch.store import Act

UNKNOWN = "\N{EN DASH}"
_TIMES = ("since", "until", "start", "end", "time")
_UNSAID = ("reason", "comment", "instrument")


def local(time: float, zone: tzinfo) -> datetime:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).astimezone(zone)


def when(time: float, zone: tzinfo) -> str:
    return f"{local(time, zone):%Y-%m-%d %H:%M}"


def ago(time: float, now: float) -> str:
    for unit, name in (YEAR, "years"), (DAY, "days"), (HOUR, "h"), (MINUTE, "min"):
        if (count := abs(now - time) // unit) >= 2:
            return f"{count:.0f} {name} {'ago' if time < now else 'ahead'}"
    return "just now"


def number(value: float | None, places: int = 2, sign: str = "") -> str:
    if value is None or not isfinite(value):
        return UNKNOWN
    text = f"{value:{sign}z.{places}f}" if abs(value) < 1e9 else f"{value:{sign}.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def particulars(act: Act, zone: tzinfo) -> str:
    """What an act recorded, other than its reason."""
    return ", ".join(
        key if value is True else f"{key} {when(value, zone) if key in _TIMES else value}"
        for key, value in act.detail.items()
        if key not in _UNSAID and value is not False and value is not None
    )
