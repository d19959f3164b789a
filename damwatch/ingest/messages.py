"""From a message on a topic to readings, and to a reject for what is not one."""

import logging
from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from typing import NamedTuple

import jmespath
from paho.mqtt.client import topic_matches_sub

from damwatch.config.sources import Mqtt, Route
from damwatch.ingest import formats, numbers, times, zones
from damwatch.ingest.formats import LONE, Age, Entry
from damwatch.ingest.horizon import Horizon, misdated
from damwatch.ingest.names import Channels, folded, listed, quoted
from damwatch.records import MINUTE, Origin, Reading, Reject

log = logging.getLogger(__name__)

_UNSTORED = tuple(Reading._field_defaults.values())


class Decoded(NamedTuple):
    readings: list[Reading]
    rejects: list[Reject]
    untimed: bool = False  # a reading took the time of receipt


class _Rule(NamedTuple):
    channels: Channels
    lone: str  # the name of a value that has none
    path: jmespath.parser.ParsedResult | None
    zone: tzinfo


class Decoder:
    def __init__(self, mqtt: Mqtt, channels: Iterable[str], zone: tzinfo) -> None:
        self._channels, self._zone = Channels(channels), mqtt.timezone or zone
        self._routes = [(r, Channels(self._channels.names, r.fields)) for r in mqtt.routes]
        self._rule = lru_cache(maxsize=10_000)(self._find_rule)
        self._last: dict[str, Reading] = {}  # the last to come on each channel

    def decode(
        self, topic: str, payload: bytes, horizon: Horizon, *, retained: bool = False
    ) -> Decoded:
        """Never raises. The good values of a message are kept, whatever else it holds."""
        readings: list[Reading] = []
        faults: list[str] = []
        wrong_clock: list[tuple[str, Reading | None]] = []
        untimed = False
        try:
            rule = self._rule(topic)
            for channel, entry in self._named(rule, payload):
                try:
                    reading = self._reading(channel, entry, rule.zone, horizon.now, retained)
                except ValueError as error:
                    faults.append(f"{channel}: {error}")
                    continue
                if fault := horizon.live_fault(reading.time):
                    wrong_clock.append((f"{channel}: {fault}", misdated(reading)))
                else:
                    readings.append(reading)
                    self._last[channel] = reading
                    untimed |= isinstance(entry.time, Age)
        except ValueError as error:
            faults.append(str(error))
        except Exception as error:  # unacknowledged, the message would come back for ever
            log.exception("a message on %s could not be decoded", quoted(topic))
            faults.append(f"damwatch failed on it with {type(error).__name__}")
        if not faults and not wrong_clock:
            return Decoded(readings, [], untimed)
        content = payload[:2000].decode(errors="backslashreplace")
        rejects = [Reject(topic, content, *each) for each in wrong_clock]
        if faults:
            more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
            rejects.append(Reject(topic, content, faults[0] + more))
        return Decoded(readings, rejects, untimed)

    def _find_rule(self, topic: str) -> _Rule:
        matching = (each for each in self._routes if topic_matches_sub(each[0].topic, topic))
        route, channels = next(matching, (Route(topic="#"), self._channels))
        lone = route.channel or topic.rstrip("/").rpartition("/")[2]
        path = jmespath.compile(route.path) if route.path else None
        return _Rule(channels, lone, path, route.timezone or self._zone)

    def _named(self, rule: _Rule, payload: bytes) -> list[tuple[str, Entry]]:
        """The entries that belong to a channel and are not empty."""
        message = formats.parse(payload)
        if message == "":
            raise ValueError("the message is empty")
        if rule.path:
            message = _reshaped(rule.path, message)
        named, found = [], False
        unknown: dict[str, None] = {}
        for entry in formats.entries(message):
            for name in entry.names:
                channel = rule.channels.find(name)
                if not channel and folded(name) == LONE:
                    channel = rule.channels.find(name := rule.lone)
                if channel:
                    found = True
                    if not numbers.is_absent(entry.value):
                        named.append((channel, entry))
                    break
                unknown[name] = None
        if not found:
            raise ValueError(f"nothing in it is a channel; it names {listed(unknown, 10)}")
        return named

    def _reading(
        self, channel: str, entry: Entry, zone: tzinfo, now: float, retained: bool
    ) -> Reading:
        _, written, value = entry
        value, last = numbers.value(value), self._last.get(channel)
        if not isinstance(written, Age):
            time = round(_stated(written, zone, now, value, last), 3)
            return tuple.__new__(Reading, (channel, time, value, *_UNSTORED))  # twice as fast
        if retained:
            raise ValueError("the broker had retained it and it has no time, so its age is unknown")
        time = now - written.seconds
        if last and not written.seconds and -0.001 < last.time - time < MINUTE:
            time = last.time + 0.001  # a burst keeps its order, and none of it is a duplicate
        return Reading(channel, round(time, 3), value, origin=Origin.RECEIPT)


def _reshaped(path: jmespath.parser.ParsedResult, message: object) -> object:
    try:
        found = _without_nulls(path.search(message))
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ValueError(f"the route's path failed: {quoted(error)}") from None
    if found is None:
        raise ValueError("the route's path found nothing")
    return found


def _without_nulls(found: object) -> object:
    """JMESPath gives null for what a message lacks. A value is then absent, and a time is bad."""
    if isinstance(found, list):
        return [_without_nulls(each) for each in found]
    if isinstance(found, dict):
        return {key: each for key, each in found.items() if each is not None or key == "time"}
    return found


def _stated(written: object, zone: tzinfo, now: float, value: float, last: Reading | None) -> float:
    if isinstance(written, float):
        return times.epoch_seconds(written)
    first, second = _instants("" if written is None else str(written), zone)
    if first == second or now < second - 30 * MINUTE:
        return first
    # The clocks showed this time twice. It is the second time if that is now, or if the channel
    # has been past the first.
    passed = last and (first < last.time or (first == last.time and value != last.value))
    return second if passed or abs(now - second) < 5 * MINUTE else first


@lru_cache(maxsize=16)  # the values of a message, and the messages of a scan, share their time
def _instants(written: str, zone: tzinfo) -> tuple[float, float]:
    text, name = zones.split(written)
    wall, offset = times.stamp(text)
    if offset is not None:
        return wall - offset, wall - offset
    return times.instants(wall, zones.named(name, zone) if name else zone)
