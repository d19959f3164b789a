"""Formats times and numbers for the page. The page's footer names the time zone."""

from datetime import tzinfo
from math import isfinite

from damwatch.records import MINUTE
from damwatch.report import words


def when(time: float, zone: tzinfo) -> str:
    return f"{words.moment(time, zone):%Y-%m-%d %H:%M}"


def ago(time: float, now: float) -> str:
    if abs(now - time) < 2 * MINUTE:
        return "just now"
    return f"{words.span(abs(now - time))} {'ago' if time < now else 'ahead'}"


def number(value: float | None, places: int = 2, sign: str = "") -> str:
    if value is None or not isfinite(value):
        return "\N{EN DASH}"
    text = f"{value:{sign}z.{places}f}" if abs(value) < 1e9 else f"{value:{sign}.3g}"
    return text.replace("-", "\N{MINUS SIGN}")
