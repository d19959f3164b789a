"""Readings from a caller's DataFrame, and DataFrames of damwatch's results."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, timedelta, tzinfo
from math import nan

import numpy as np
import pandas as pd

from damwatch import section
from damwatch.config import sources
from damwatch.dam import Dam
from damwatch.ingest import numbers, times
from damwatch.ingest.arrays import Series, as_stored
from damwatch.ingest.names import listed, quoted
from damwatch.model import Array
from damwatch.records import Alarm, Reading, UserError, Verdict, uncollected

Time = str | date  # a datetime and a pandas Timestamp are dates
EPOCH, SECOND = pd.Timestamp(0, unit="s", tz=UTC), pd.Timedelta(seconds=1)
ALARM_COLUMNS = (
    "id", "incident", "instrument", "kind", "severity", "raised_at", "cleared_at", "message",
    "observed", "expected", "lower", "upper", "model", "base_value", "attributions", "withdrawn",
)  # fmt: skip


def zone_of(table: pd.DataFrame, given: str | tzinfo | None) -> tzinfo:
    """That of times with none: the one given, or the table's own, or UTC."""
    try:
        named = sources.zone(given) if isinstance(given, str) else given
    except ValueError as error:
        raise UserError(f"timezone: {error}") from None
    return named or _index(table).tz or UTC


def seconds(table: pd.DataFrame, zone: tzinfo) -> Array:
    """The time of each row; NaN where it has none."""
    index = _index(table)
    if index.tz is None:
        try:
            index = index.tz_localize(zone, ambiguous="infer")
        except Exception as error:  # its type differs between versions of pandas
            raise UserError(
                f"the clocks of {zone} skipped or repeated a time of the index ({error}): give the"
                ' index its zone with tz_localize, or name a fixed offset, as in timezone="+01:00"'
            ) from None
    return ((index - EPOCH) / SECOND).to_numpy(float).round(3)


def readings(
    table: pd.DataFrame, dam: Dam, channels: Sequence[str], at: Array, *, require: bool
) -> list[Reading]:
    """Of those columns, as a store would hold them. `at` has each row's time."""
    names, series = [str(label) for label in table.columns], []
    missing = [channel for channel in channels if channel not in names]
    if missing and (require or len(missing) == len(channels)):
        raise UserError(f"the table has no column {listed(missing)}; it has {listed(names)}")
    for channel in (each for each in channels if each in names):
        if names.count(channel) > 1:
            raise UserError(f"the table has two columns named {quoted(channel)}")
        values = _numbers(channel, table.iloc[:, names.index(channel)])
        rows = np.flatnonzero(np.isfinite(values) & ~np.isnan(at))
        if require and not len(rows):
            raise UserError(f"the column {quoted(channel)} has no number")
        series.append(Series(channel, at[rows], values[rows], rows))
    with uncollected():
        return as_stored(series, dam.alarms.is_valid)


def moment(name: str, time: Time, zone: tzinfo, *, end_of_day: bool = False) -> float:
    """With `end_of_day`, a bare date includes all of that day."""
    try:
        text = time.isoformat() if isinstance(time, date) else str(time)
        return times.typed(text, zone, end_of_day=end_of_day)
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def duration(name: str, given: str | timedelta) -> float:
    if isinstance(given, timedelta):
        return given.total_seconds()
    try:
        return section.seconds(str(given).lower())
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def index(at: Iterable[float | None], zone: tzinfo) -> pd.DatetimeIndex:
    milliseconds = (np.array(list(at), float) * 1000).round()
    return pd.to_datetime(milliseconds, unit="ms", utc=True).tz_convert(zone).rename("time")


def of_verdicts(verdicts: Sequence[Verdict], zone: tzinfo) -> pd.DataFrame:
    table = pd.DataFrame(verdicts, columns=Verdict._fields)
    table = table.set_axis(index(table["time"], zone)).drop(columns=["time", "reading"])
    return table.sort_index(kind="stable")


def of_alarms(alarms: Iterable[Alarm], zone: tzinfo) -> pd.DataFrame:
    rows = [vars(alarm) | {"message": alarm.sentence()} for alarm in alarms]
    table = pd.DataFrame(rows, columns=ALARM_COLUMNS)
    return table.assign(**{key: index(table[key], zone) for key in ("raised_at", "cleared_at")})


def _index(table: pd.DataFrame) -> pd.DatetimeIndex:
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"give a pandas DataFrame, not a {type(table).__name__}")
    given = table.index
    if isinstance(given, pd.PeriodIndex):
        return given.to_timestamp()
    if isinstance(given, pd.DatetimeIndex):
        return given
    if given.inferred_type not in ("string", "date", "datetime", "datetime64", "empty"):
        raise UserError('the index must hold times, as after table.set_index("time")')
    try:
        # Text in any other form could have its day or its month first.
        zoned = {bool(pd.Timestamp(each).tzinfo) for each in given.dropna()[[0, -1]]} == {True}
        return pd.to_datetime(given, format="ISO8601", utc=zoned)
    except (ValueError, IndexError):
        raise UserError(
            "the index is not all of times such as 2024-03-12 08:00: convert it with"
            " pandas.to_datetime, and its format"
        ) from None


def _numbers(channel: str, column: pd.Series) -> Array:
    """Text is read as in a file's cells, since one remark turns a whole column into text."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=nan)
    values = np.full(len(column), nan)
    for row, (time, cell) in enumerate(column.items()):
        if not (pd.isna(cell) or numbers.is_absent(cell)):
            try:
                values[row] = numbers.value(cell)
            except ValueError as error:
                raise UserError(f"{channel} at {time}: {error}") from None
    return values
