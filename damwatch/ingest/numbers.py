"""Numbers as loggers and people write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from damwatch.ingest.names import quoted

# A measurement that failed, and one that was not made.
NO_NUMBER = re.compile(
    r"[+-]?(nan|null|inf|infinity|(over|under|out of)[ _-]?(range|flow)|err(or)?)"
)
PLAIN = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")  # as nearly every device writes a number
ABSENT = re.compile(r"#?n[/.]?a\.?|[-/\u2013\u2014]*", re.IGNORECASE)
SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
# A cell such as 1,234 may be a thousand times 1.234; any other shows which mark is the decimal.
AMBIGUOUS = {
    mark: re.compile(rf"^[^\w\n.,]*[1-9]\d{{0,2}}[{mark}]\d{{3}}[^\w\n.,]*$", re.MULTILINE)
    for mark in ".,"
}
DECIMAL = {
    mark: re.compile(
        rf"[{mark}](?:\d{{1,2}}|\d{{4,}}|(?<=\d{{4}}.)\d{{3}}|(?<=\b0.)\d{{3}})[^\w\n.,]*$",
        re.MULTILINE,
    )
    for mark in ".,"
}


def is_absent(written: object) -> bool:
    return isinstance(written, str) and bool(ABSENT.fullmatch(written.strip()))


def is_number(text: str) -> bool:
    try:
        number(text, ".")
    except ValueError:
        return False
    return True


def value(written: object) -> float:
    """The value of a message's field, where null is a logger's "no number"."""
    if written is None:
        return math.nan
    if isinstance(written, float) and math.isfinite(written):
        return written
    text = str(written)
    if PLAIN.fullmatch(text):
        return float(text)
    return number(text, None if "," in text else ".")


def number(text: str, decimal: str | None = None) -> float:
    """The value, or NaN for a logger's "no number". `decimal` settles an ambiguous mark."""
    plain = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if plain.endswith("-"):  # as some loggers and ledgers write it
        plain = f"-{plain[:-1]}"
    if NO_NUMBER.fullmatch(plain):
        return math.nan
    values = {mark: _parsed(plain, mark) for mark in ".,"}
    if None not in values.values() and values["."] != values[","]:
        values = {decimal: values[decimal]} if decimal else {}
    for value in values.values():
        if value is not None:
            return value if math.isfinite(value) else math.nan
    raise ValueError(f"{quoted(text)} is not a number")


def _parsed(text: str, mark: str) -> float | None:
    if not SPELLINGS[mark].fullmatch(text):
        return None
    try:
        return float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(mark, "."))
    except ValueError:
        return None


def decimal_marks(text: str) -> set[str]:
    """The marks that are surely decimal ones in some line of the text."""
    return {mark for mark in ".," if mark in text and DECIMAL[mark].search(text)}


def column_mark(text: str, in_file: set[str]) -> str:
    """The decimal mark of a column, given as a cell a line. ValueError holds an ambiguous cell."""
    shown = decimal_marks(text) or in_file or {"."}
    for mark in ".,":
        if shown != {mark} and mark in text and (ambiguous := AMBIGUOUS[mark].search(text)):
            raise ValueError(ambiguous[0])
    return min(shown)


def column(cells: Sequence[str], decimal: str) -> tuple[list[float], dict[int, str]]:
    """The value of each cell, and the reason for each that has none, by position."""
    values: list[float] = []
    faults: dict[int, str] = {}
    text = "".join(cells)
    # float() takes 1_0 for ten, and 1.234 for what a decimal comma says it is not.
    quick = "_" not in text and (decimal == "." or "." not in text)
    pending = (cell.replace(",", ".") for cell in cells) if decimal == "," else iter(cells)
    while len(values) < len(cells):
        with suppress(ValueError):  # runs at full speed up to the next cell that needs care
            values.extend(map(float, pending) if quick else ())
        if len(values) < len(cells):
            try:
                values.append(number(cells[len(values)], decimal))
            except ValueError as error:
                faults[len(values)] = str(error)
                values.append(math.nan)
    return values, faults
