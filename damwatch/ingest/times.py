"""Times as loggers and people write them.

dateutil, which pandas also uses, will not do: it swaps day and month where the given order fails,
fills in a missing year, and reads GMT+2 as two hours west.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from damwatch.ingest.names import quoted
from damwatch.records import DAY, HOUR, MINUTE, YEAR

EPOCH = datetime.fromisoformat("1970-01-01")  # on a wall clock, so with no zone
EARLIEST = -70 * YEAR + DAY
SPREADSHEET_DAYS = 25569  # from a spreadsheet's day 0 to 1970
SPREADSHEET_DAY = re.compile(r"[1-7][0-9]{4}")

DATE_FORMS = [f"{year} {month} %d" for month in ("%m", "%b", "%B") for year in ("%Y", "%y")]
FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|[年月日]")
CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap])?(?:(?<=[ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?(?:([+-])([01]?\d):?([0-5]\d)?)?$"
)
COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)?([0-5]\d)?)?")
OTHER_CLOCK = re.compile(
    r"(?<=[\d日][ t])(\d\d?)(?:\.(\d\d)\.(\d\d)|[h时](\d\d)分?)$"
)  # 8.30.00, 8h30
PADDED = {"%H%M": 4, "%H%M%S": 6}  # loggers write 00:30 as 30
NUMERIC = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?")
ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}


class Stamp(NamedTuple):
    """A time as written: seconds since 1970 on its own clock, and that clock's offset if known."""

    wall: float
    offset: float | None


def stamp(written: object, order: str | None = None) -> Stamp:
    """Read a time. Without `order`, a date that can be read in two ways is a ValueError."""
    text = str(written).strip()
    if text[4:5] == "-" == text[7:8] and len(text) < 80:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            if (offset := time.utcoffset()) is None:
                return Stamp((time - EPOCH).total_seconds(), None)
            return Stamp(time.timestamp() + offset.total_seconds(), offset.total_seconds())
    if len(text) < 80:
        with suppress(ValueError):
            return _numeric(text) if NUMERIC.fullmatch(text.lower()) else _written(text, order)
    raise ValueError(f"{quoted(text)} is not a time" if text else "there is no time")


def formatted(text: str, form: str) -> Stamp:
    """Read a time by the codes of strptime. The hour 24 is the next midnight."""
    words = text.split()
    if len(words) == len(codes := form.split()):
        words = [word.zfill(PADDED.get(code, 0)) for word, code in zip(words, codes, strict=True)]
    for each, late in (form, 0.0), (form.replace("%H", "24"), DAY):
        with suppress(ValueError):
            wall, offset = _strict(" ".join(words), each)
            if not (late and wall % DAY):
                return Stamp(wall + late, offset)
    raise ValueError(f"{quoted(text)} is not a time of the form {quoted(form)}")


def is_date(text: str) -> bool:
    """With or without a time of day."""
    text = text.strip()
    return len(text) >= 6 and bool(days(split(text)[0]) or COMPACT.fullmatch(text))


def is_clock(text: str) -> bool:
    """A time of day alone."""
    day, clock = split(f"1 {text.strip()}")
    return bool(clock) and day == "1"


def _numeric(text: str) -> Stamp:
    if len(text) != 10 and (compact := COMPACT.fullmatch(text)):  # ten digits are also seconds
        year, month, day, hour, minute, second = compact.groups("00")
        return stamp(f"{year}-{month}-{day} {hour}:{minute}:{second}")
    count = float(text.replace(",", "."))
    if 10_000 <= count < 80_000:  # a spreadsheet's days, 1927 to 2119
        return Stamp(round((count - SPREADSHEET_DAYS) * DAY), None)
    return Stamp(epoch_seconds(count), 0.0)


def epoch_seconds(count: float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size."""
    for per_second in 1, 10**3, 10**6, 10**9:
        if count < 1e11 * per_second:
            return count / per_second
    raise ValueError(f"{quoted(count)} is not a time")


def _written(text: str, order: str | None) -> Stamp:
    day, clock = split(text)
    fits = days(day)
    (midnight,) = {fits[order]} if order in fits else set() if order else set(fits.values())
    seconds, offset = _clock(clock) if clock else (0.0, None)
    return Stamp(midnight + seconds, offset)


def split(text: str) -> tuple[str, str]:
    """The date and the time of day."""
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if ":" not in text:
        text = OTHER_CLOCK.sub(lambda parts: ":".join(filter(None, parts.groups())), text)
    clock = CLOCK.search(text, max(text.find(":") - 2, 0))
    return (text[: clock.start()].rstrip(" t,"), clock[0]) if clock else (text, "")


@lru_cache(maxsize=4096)
def days(text: str) -> dict[str, float]:
    """The midnight that a date stands for, in each order of its parts that makes it one."""
    parts = [part for part in re.findall(r"\d+|[^\W\d]+", text) if not FILLER.fullmatch(part)]
    if SPREADSHEET_DAY.fullmatch(text):
        return dict.fromkeys(ORDERS, (int(text) - SPREADSHEET_DAYS) * DAY)
    if len(text) == 8 and (compact := COMPACT.fullmatch(text)):
        parts = list(compact.groups()[:3])
    if len(parts) != 3 or len(text) > 40:
        return {}
    fits = {name: _day(*(parts[at] for at in order)) for name, order in ORDERS.items()}
    if len(parts[0]) < 3 and not parts[1].isdigit():  # 12-Mar-24
        fits["year-first"] = None
    found = {name: day for name, day in fits.items() if day is not None}
    plain = len(parts[0]) == 4 or not "".join(parts).isdigit()
    return dict.fromkeys(ORDERS, *found.values()) if plain and len(found) == 1 else found


def _day(year: str, month: str, day: str) -> float | None:
    for form in DATE_FORMS:
        with suppress(ValueError):
            return _strict(f"{year} {'sep' if month == 'sept' else month} {day}", form).wall
    return None


def _strict(text: str, form: str) -> Stamp:
    return stamp(datetime.strptime(text, form))  # noqa: DTZ007


@lru_cache(maxsize=4096)
def _clock(text: str) -> tuple[float, float | None]:
    match = CLOCK.match(text)
    assert match
    hour, minute, second, half, utc, sign, hours, minutes = match.groups("")
    h, m, s = int(hour), int(minute), float(second.replace(",", ".") or 0)
    if m > 59 or s >= 61 or (h, m, s) > (24, 0, 0) or (half and h > 12):  # 24:00 ends a day
        raise ValueError(text)
    h = h % 12 + 12 * (half == "p") if half else h
    offset = int(f"{sign}1") * (int(hours or 0) * HOUR + int(minutes or 0) * MINUTE)
    return h * HOUR + m * MINUTE + s, offset if utc or sign else None


def instants(wall: float, zone: tzinfo) -> tuple[float, float]:
    """The first and last moments when the zone's clocks showed this. They differ in autumn."""
    if not EARLIEST <= wall < 1000 * YEAR:
        return wall, wall
    local = (EPOCH + timedelta(seconds=wall)).replace(tzinfo=zone)
    first, last = local.timestamp(), local.replace(fold=1).timestamp()
    if first > last and wall % DAY:  # a bare date is sound, even where midnight is skipped
        raise ValueError(
            f"the clocks of {zone} skipped {local:%Y-%m-%d %H:%M};"
            " if the logger ignores daylight saving, give its offset as the timezone"
        )
    return first, max(first, last)


def typed(text: str, zone: tzinfo, *, exact: bool = False, end_of_day: bool = False) -> float:
    """A time that a person gave. Only an `exact` one minds the clocks' changes.

    With `end_of_day`, a bare date includes all of that day.
    """
    text = text.strip()
    try:
        if NUMERIC.fullmatch(text.lower()) and (len(text) == 10 or not COMPACT.fullmatch(text)):
            raise ValueError  # a year alone would pass for seconds since 1970
        wall, offset = stamp(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a date such as 2024-03-12") from None
    if not -70 * YEAR < wall < 1000 * YEAR:
        raise ValueError(f"{text} is too far off")
    if end_of_day and not wall % DAY and ":" not in text:
        wall += DAY - 0.001
    if offset is not None:
        return wall - offset
    if exact and len(set(instants(wall, zone))) > 1:
        raise ValueError(f"the clocks of {zone} showed {text} twice: add its offset")
    return (EPOCH + timedelta(seconds=round(wall, 3))).replace(tzinfo=zone).timestamp()
