"""A cron schedule, with the meaning that crontab(5) gives it."""

import re
from calendar import monthrange
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_WEEKDAYS = "sun mon tue wed thu fri sat"
_FIELDS = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day", 1, 31, ""),
    ("month", 1, 12, _MONTHS),
    ("weekday", 0, 7, _WEEKDAYS),
]
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Cron(NamedTuple):
    minutes: set[int]
    hours: set[int]
    days: set[int]
    months: set[int]
    weekdays: set[int]  # 0 is Sunday
    either_day: bool  # a day and a weekday are both named, and one match is enough


def parse(schedule: str) -> Cron:
    fields = _NICKNAMES.get(schedule.strip(), schedule).lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError('give minute, hour, day, month and weekday, as in "0 3 * * sun"')
    minutes, hours, days, months, weekdays = (
        {value for part in field.split(",") for value in _values(part, *kind)}
        for field, kind in zip(fields, _FIELDS, strict=True)
    )
    either_day = not fields[2].startswith("*") and not fields[4].startswith("*")
    if not either_day and min(days) > max(monthrange(2000, month)[1] for month in months):
        raise ValueError("that day never comes in those months")
    return Cron(minutes, hours, days, months, {day % 7 for day in weekdays}, either_day)


def _values(part: str, field: str, low: int, high: int, names: str) -> range:
    known = {name: number for number, name in enumerate(names.split(), low)}
    known |= {form: n for n in range(low, high + 1) for form in (str(n), f"{n:02}")}
    match = re.fullmatch(r"(\w+)|(?:\*|(\w+)-(\w+))(?:/([1-9]\d*))?", part)
    if match:
        first = known.get(match[1] or match[2] or str(low))
        last = known.get(match[1] or match[3] or str(high))
        if field == "weekday" and first and last == 0:
            last = 7  # "sat-sun"
        if first is not None and last is not None and first <= last:
            return range(first, last + 1, int(match[4] or 1))
    raise ValueError(f'the {field} "{part}" is not a value, range or step within {low}-{high}')


def _checked(schedule: str) -> str:
    if schedule != "never":
        parse(schedule)
    return schedule


Schedule = Annotated[str, AfterValidator(_checked)]
