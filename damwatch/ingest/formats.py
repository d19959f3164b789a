"""The layouts in which devices send readings, each told from the others by its shape."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from damwatch.ingest import flags, times, zones
from damwatch.ingest.names import TIME_NAMES

MAX_MESSAGE = 1_000_000  # bytes
MAX_DEPTH = 32
MAX_NAME = 1000

_JSON = json.JSONDecoder(parse_int=float)
_TIME_KEYS = (*TIME_NAMES, "date", "time_stamp", "date_time", "measured_at")
_PRINTF = re.compile(r'("(?:[^\\"]|\\.)*+"?)|[+-]?\b(?:nan|inf(?:inity)?)\b', re.IGNORECASE)
_ABOUT_TIME = re.compile(r"time|date|stamp|epoch|utc|^t$", re.IGNORECASE)
_NAME = r"(?:[^\\ ,=]|\\.)++"
_FIELD = re.compile(rf'({_NAME})=("(?:[^\\"]|\\.)*+"|[^ ,"]++)')
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\ ,]|\\.)++)(?P<tags>(?:,{_NAME}={_NAME})*+)"
    rf" +(?P<fields>(?:,?{_FIELD.pattern})++)(?: +(?P<time>-?\d+))?"
)


class Age(NamedTuple):
    """A time that is known only from when the message came."""

    seconds: float = 0.0


class Entry(NamedTuple):
    names: tuple[str, ...]  # what it may be called, the most telling first
    time: object
    value: object


NOW = Age()
LONE = "value"  # stands for the channel that the topic names


def parse(payload: bytes) -> Any:
    """The message as JSON, or else as the text that it is."""
    if len(payload) > MAX_MESSAGE:
        raise ValueError(f"the message is larger than the limit of {MAX_MESSAGE // 10**6} MB")
    try:
        text = payload.decode().strip("\ufeff\0 \t\r\n")
    except UnicodeDecodeError:
        raise ValueError("the message is not UTF-8 text") from None
    if not text.startswith(("{", "[", '"')):
        return text
    try:
        message = _json(text)
        if text.count("{") + text.count("[") <= MAX_DEPTH or _is_shallow(message):
            return message
    except json.JSONDecodeError as error:
        raise ValueError(f"the message is not valid JSON: {error}") from None
    except RecursionError:
        pass
    raise ValueError(f"the message is nested more than {MAX_DEPTH} deep")


def _json(text: str) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError:  # C's printf writes nan and inf, which JSON lacks
        return _JSON.decode(_PRINTF.sub(lambda found: found[1] or "NaN", text))


def _is_shallow(message: object) -> bool:
    level = [message]
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for each in members for item in each if isinstance(item, dict | list)]  # type: ignore[attr-defined]
    return not level


def entries(message: Any) -> Iterator[Entry]:
    if isinstance(message, dict) and dict not in map(type, message.values()):  # the usual kind
        return _flat(message, NOW)
    match message:
        case {"head": {"fields": list(fields)}, "data": list(rows)}:
            return _csijson(fields, rows)
        case {"properties": {"observationNames": list(names), "observations": dict(rows)}}:
            return (entry for row in rows.items() for entry in _row(names, *row))  # GeoJSON
        case {"uplink_message": dict(uplink)}:  # The Things Stack
            received = uplink.get("received_at") or message.get("received_at", NOW)
            return _decoded(uplink.get("decoded_payload"), received)
        case {"deviceInfo": dict()}:  # ChirpStack
            return _decoded(message.get("object"), message.get("time") or NOW)
        case {"values": dict(values)}:  # ThingsBoard
            return _flat(message | values, NOW)
        case dict():
            return _flat(message, NOW)
        case [{"n": _} | {"bn": _} | {"bt": _} | {"v": _}, *_]:
            return _senml(message)
        case list():
            return (entry for record in message for entry in entries(_object(record)))
        case str() if "=" in message:
            return (entry for line in message.split("\n") for entry in _line(line.strip()))
    return iter([Entry((LONE,), NOW, message)])


def _object(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError("the message has a list whose members are not objects")
    return record


def _flat(record: dict[str, Any], time: object) -> Iterator[Entry]:
    keys, named = _keys(record)
    stated, numbers = record[named] if named else None, [*map(type, record.values())].count(float)
    bad: flags.Flagged | tuple[()] = ()
    if isinstance(stated, str) and numbers == len(record) - 1 and _is_whole_time(stated):
        time_keys, time = [str(named)], stated  # nothing else can be a date, a zone or a flag
    else:
        texts = {key: t for key, t in record.items() if isinstance(t, str) and len(t) < 80}
        if time_keys := _time_keys(record, named, texts, guess=time is NOW):
            parts = [record[key] for key in time_keys]
            zone = [t for key, t in texts.items() if key not in time_keys and zones.is_name(t)]
            time = " ".join(parts + zone[:1]) if isinstance(parts[0], str) else parts[0]
        bad = flags.Flagged(record)
    if LONE in keys and isinstance(channel := record.get(keys.get("channel", "channel")), str):
        yield Entry((channel,), time, None if channel in bad or LONE in bad else record[keys[LONE]])
        return
    for key, value in record.items():
        if key not in time_keys:
            yield tuple.__new__(Entry, ((key,), time, None if key in bad else value))


def _keys(record: dict[str, Any]) -> tuple[dict[str, str], str | None]:
    """Each key by its plain spelling, and the one that is named as a time."""
    keys = {key.strip().lower(): key for key in record}
    for name in _TIME_KEYS:
        if name in keys:
            return keys, keys[name]
    return keys, None


def _time_keys(
    record: dict[str, Any], named: str | None, texts: dict[str, str], guess: bool
) -> list[str]:
    """The key of the time, or those of the date and of the time of day."""
    if named and (named not in texts or _is_whole_time(texts[named])):
        return [named]
    dates = [key for key, text in texts.items() if times.is_date(text) and ":" not in text]
    clocks = [key for key, text in texts.items() if times.is_clock(text)]
    dates, clocks = ([named] if named in each else each for each in (dates, clocks))
    if len(dates) == len(clocks) == 1 and named in (None, *dates, *clocks):
        return dates + clocks
    if named or not guess:
        return [named] if named else []
    found = [key for key, text in texts.items() if _is_whole_time(text)]
    found += [key for key, each in record.items() if _ABOUT_TIME.search(key) and _is_epoch(each)]
    return found if len(found) == 1 else []


def _is_whole_time(text: str) -> bool:
    return ":" in text and (text[4:5] == "-" or times.is_date(zones.split(text)[0]))


def _is_epoch(value: object) -> bool:
    """Since 2001, in any unit: no uptime is as long."""
    return isinstance(value, float) and any(1e9 <= value / 1000**n < 4e9 for n in range(4))


def _decoded(payload: object, received: object) -> Iterator[Entry]:
    if not isinstance(payload, dict):
        raise ValueError("the network server sent no decoded payload")
    return _flat(payload, received)


def _csijson(fields: list[Any], rows: list[Any]) -> Iterator[Entry]:
    names = [_object(field).get("name") for field in fields]
    for row in map(_object, rows):
        yield from _row(names, row.get("time"), row.get("vals"))


def _row(names: list[Any], time: object, values: object) -> Iterator[Entry]:
    if not isinstance(values, list) or len(values) != len(names):
        raise ValueError(f"a record does not have one value for each of its {len(names)} fields")
    return (Entry((str(name),), time, value) for name, value in zip(names, values, strict=True))


def _senml(records: list[Any]) -> Iterator[Entry]:
    """RFC 8428: base fields hold for all later records, and a time below 2**28 is relative."""
    base: dict[str, Any] = {"bn": "", "bt": 0.0, "bv": 0.0}
    for record in map(_object, records):
        if record.get("bver", 10) not in range(1, 11) or any(key.endswith("_") for key in record):
            raise ValueError("the message needs a later version of SenML than RFC 8428")
        base |= {key: record[key] for key in base if key in record}
        time, value = record.get("t", 0.0), record.get("v", record.get("vs"))
        if not all(isinstance(each, float) for each in (base["bt"], base["bv"], time)):
            raise ValueError("SenML's bt, t and bv must be numbers")
        if "v" in record or "vs" in record:
            time += base["bt"]
            own = str(record.get("n", ""))
            name = f"{base['bn']}{own}"
            if len(name) > MAX_NAME:  # each record would repeat the work of a long base name
                raise ValueError(f"a name is longer than the limit of {MAX_NAME:,} characters")
            yield Entry(
                (name, own, re.split("[:/]", name)[-1]) if name else (LONE,),
                Age(-time) if time < 2**28 else time,
                base["bv"] + value if isinstance(value, float) else value,
            )


def _line(line: str) -> Iterator[Entry]:
    """InfluxDB's line protocol. A field named `value` goes by a tag, or by the measurement."""
    if not line or line.startswith("#"):
        return
    if not (match := _LINE.fullmatch(line)):
        raise ValueError("the message is not JSON, a number or line protocol")
    time = float(match["time"]) if match["time"] else NOW
    labels = [*re.findall(rf",{_NAME}=({_NAME})", match["tags"]), match["measurement"], LONE]
    fields = dict(_FIELD.findall(match["fields"]))
    tags = dict(re.findall(rf",({_NAME})=({_NAME})", match["tags"]))
    bad = flags.Flagged({key: text.strip('"') for key, text in (tags | fields).items()})
    for name, value in fields.items():
        names = tuple(re.sub(r"\\([ ,=])", r"\1", n) for n in (labels if name == LONE else [name]))
        yield Entry(names, time, None if name in bad else re.sub(r'^"|"$|(?<=\d)[iu]$', "", value))
