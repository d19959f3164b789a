"""Verdicts and alarms for other systems, over MQTT and in InfluxDB.

A publisher follows the store, and moves its cursor only when the server has taken a batch.
"""

import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any
from urllib.parse import quote

from pydantic_core import to_json

from damwatch.config import Settings
from damwatch.ingest import broker, influx_api
from damwatch.ingest.influx_api import Line
from damwatch.ingest.source import Connector, ServiceError, Stopped, unless_stopped
from damwatch.records import Alarm, Verdict, iso
from damwatch.store import Store

BATCH = 1000
IDLE = 0.1  # seconds between looks at the store
ALARM_FIELDS = (
    "id", "incident", "severity", "observed", "expected", "lower", "upper", "model", "withdrawn",
)  # fmt: skip
Events = list[tuple[int, str, Alarm]]  # each with its number and its name
Send = Callable[[list[Verdict], Events], None]


def publishers(settings: Settings) -> list[Connector]:
    found: list[Connector] = []
    if settings.mqtt and settings.mqtt.publish:
        found.append(MqttPublisher(settings))
    if settings.influxdb and settings.influxdb.write:
        found.append(InfluxPublisher(settings))
    return found


class Publisher(Connector):
    def follow(
        self, store: Store, stop: threading.Event, send: Send, idle: Callable[[float], object]
    ) -> None:
        while not stop.is_set():
            verdict, event = map(int, (store.cursor(self.name) or "0 0").split())
            verdicts, events = (
                store.verdicts_after(verdict, BATCH),
                store.events_after(event, BATCH),
            )
            if verdicts or events:
                send([each for _, each in verdicts], events)
                verdict = verdicts[-1][0] if verdicts else verdict
                store.set_cursor(self.name, f"{verdict} {events[-1][0] if events else event}")
            self.problem = None
            if len(verdicts) < BATCH and len(events) < BATCH:
                idle(IDLE)


class MqttPublisher(Publisher):
    name = "mqtt output"

    def work(self, store: Store, stop: threading.Event) -> None:
        mqtt = self.settings.mqtt
        assert mqtt
        name = f"{broker.client_id(mqtt, store)}out"
        with broker.Connection(mqtt, name, persistent=False) as connection:
            connection.open(stop)
            self.follow(
                store, stop, lambda *new: self._send(connection, stop, *new), connection.poll
            )

    def _send(
        self,
        connection: broker.Connection,
        stop: threading.Event,
        verdicts: list[Verdict],
        events: Events,
    ) -> None:
        messages = [("alarms", alarm.as_json() | {"event": name}) for _, name, alarm in events]
        messages += [("verdicts", _public(v) | {"time": iso(v.time)}) for v in verdicts]
        answers = []
        connection.client.on_publish = lambda _client, _, _mid, code, _p: answers.append(code)

        def await_answers(count: int) -> None:
            deadline = time.monotonic() + 2 * broker.KEEPALIVE
            while len(answers) < count:
                if stop.is_set():
                    raise Stopped
                if time.monotonic() > deadline:
                    raise ServiceError("the broker does not acknowledge what is published")
                connection.poll()

        window = min(connection.receive_maximum, connection.client.max_inflight_messages)
        for number, (kind, body) in enumerate(messages, 1):
            await_answers(number - window)
            payload = to_json(body | {"dam": self.settings.site.name}, inf_nan_mode="null")
            connection.client.publish(self._topic(kind, body["instrument"]), payload, qos=1)
        await_answers(len(messages))
        if refused := next((code for code in answers if code.is_failure), None):
            raise ServiceError(f"the broker refused what was published: {str(refused).lower()}")

    def _topic(self, kind: str, instrument: str) -> str:
        assert self.settings.mqtt
        level = "".join(
            c if c.isprintable() and c not in "+#/%" else quote(c, "") for c in instrument
        )
        return f"{self.settings.mqtt.publish}/{kind}/{level}"


class InfluxPublisher(Publisher):
    name = "influxdb output"

    def work(self, store: Store, stop: threading.Event) -> None:
        table = self.settings.influxdb
        assert table
        with closing(influx_api.connect(table)) as api:

            def send(verdicts: list[Verdict], events: Events) -> None:
                lines = [self._alarm(f"{table.write}_alarms", *event) for event in events]
                lines += [self._verdict(f"{table.write}", verdict) for verdict in verdicts]
                unless_stopped(stop, lambda: api.write(lines))

            self.follow(store, stop, send, lambda _: stop.wait(5 * IDLE))

    def _verdict(self, measurement: str, verdict: Verdict) -> Line:
        fields = _public(verdict) | {"residual": verdict.observed - verdict.expected}
        # A point that is written again keeps the fields that the new line lacks, and no number
        # stands for "none". So `quality` and `model` always say which of its numbers hold.
        fields["model"] = (verdict.model or "") if math.isfinite(verdict.expected) else ""
        tags = {"dam": self.settings.site.name, "instrument": str(fields.pop("instrument"))}
        if "conflict" in verdict.quality.split():  # it must not replace the value that counts
            tags["conflict"] = str(verdict.reading)
        return line(measurement, tags, fields, verdict.time)

    def _alarm(self, measurement: str, number: int, event: str, alarm: Alarm) -> Line:
        tags = {"dam": self.settings.site.name, "instrument": alarm.instrument}
        tags |= {"kind": alarm.kind, "event": event}
        fields = {key: getattr(alarm, key) for key in ALARM_FIELDS} | {"message": alarm.sentence()}
        fields |= {f"latest_{key}": alarm.latest[key] for key in ("observed", "expected")}
        text, nanoseconds = line(measurement, tags, fields, _event_time(event, alarm))
        # Events of one millisecond would be one point. One that is sent again is still the same.
        return Line(text, nanoseconds + number % 10**6)


def _event_time(event: str, alarm: Alarm) -> float:
    """That of the reading behind it. An alarm that had ended can be raised again."""
    if event == "raised" and alarm.pages == 1:
        return alarm.raised_at
    return alarm.latest["time"] if alarm.cleared_at is None else alarm.cleared_at


def _public(verdict: Verdict) -> dict[str, Any]:
    return {key: each for key, each in verdict._asdict().items() if key not in ("time", "reading")}


def line(measurement: str, tags: Mapping[str, str], fields: Mapping[str, Any], when: float) -> Line:
    """A point in the line protocol. Every number is a float, since a field keeps its first type."""
    labels = "".join(f",{tag}={_escaped(text, ' ,=')}" for tag, text in sorted(tags.items()))
    written = [f"{name}={text}" for name, each in fields.items() if (text := _field(each))]
    text = f"{_escaped(measurement, ' ,')}{labels} {','.join(written)}"
    return Line(text, round(when * 1000) * 10**6)


def _escaped(name: str, special: str) -> str:
    """The protocol cannot spell a line end, nor a backslash before a separator."""
    name = re.sub(r"\\(?=[ ,=\\]|$)", "/", re.sub(r"[\x00-\x1f]", " ", name))
    return re.sub(f"([{special}])", r"\\\1", name)


def _field(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return '"' + re.sub(r'(["\\])', r"\\\1", re.sub(r"[\x00-\x1f]", " ", value)) + '"'
    return repr(float(value)) if isinstance(value, int | float) and math.isfinite(value) else None
