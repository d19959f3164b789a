"""Checks that the broker queues messages for a client that is away.

Under `per_listener_settings true`, Mosquitto 2.0.12 and later may resume a session and yet queue
nothing for it, which MQTT gives no sign of. So a second session subscribes to the uptime that
Mosquitto publishes every few seconds, leaves, and looks for a gap on its return. It publishes
nothing.
"""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

from paho.mqtt.client import Client, MQTTMessage

from damwatch.config.sources import Mqtt
from damwatch.ingest.broker import Connection
from damwatch.ingest.source import ServiceError, Stopped

UPTIME = "$SYS/broker/uptime"
LONGEST_INTERVAL = 60.0  # seconds; Mosquitto's sys_interval is 10 by default
AWAY = 2.5  # intervals


class QueueCheck:
    """Runs beside the subscriber, after each of its connections."""

    def __init__(self, mqtt: Mqtt) -> None:
        self._mqtt = mqtt
        self._thread: threading.Thread | None = None
        self._results: list[bool] = []
        self._ready = True  # not while one runs, nor after one that could not tell

    def start(self, name: str, stop: threading.Event) -> None:
        if self._ready:
            self._ready = False
            self._thread = threading.Thread(target=self._run, args=(name, stop), daemon=True)
            self._thread.start()

    def take(self) -> bool | None:
        """The result, once: false only if the broker was seen to drop messages."""
        return self._results.pop() if self._results else None

    def join(self) -> None:
        if self._thread:
            self._thread.join(2.0)

    def _run(self, name: str, stop: threading.Event) -> None:
        result = _queues(self._mqtt, name, stop)
        self._results = [result is not False]
        self._ready = result is not None


def _queues(mqtt: Mqtt, name: str, stop: threading.Event) -> bool | None:
    """None if the broker gives no means to tell."""
    ours = False
    try:
        with _watching(mqtt, name, stop) as (connection, uptimes):
            # A broker that names sessions after the login resumes the subscriber's, which must not
            # change. That subscriber soon takes it back, and so ends this check.
            if not connection.resumed:
                ours = True
                connection.client.subscribe(UPTIME, 1)
            first = _await(connection, uptimes, 0, stop)
            last = _await(connection, uptimes, first, stop)
            ours = True
        interval = last - first
        if stop.wait(AWAY * interval):
            return None
        with _watching(mqtt, name, stop) as (connection, uptimes):
            if not connection.resumed:
                return None
            _await(connection, uptimes, last + 1.5 * interval, stop)
        return all(later - earlier < 2 * interval for earlier, later in pairwise([last, *uptimes]))
    except (ServiceError, Stopped):
        return None
    finally:
        if ours:  # a clean start deletes the session, which would otherwise fill for ever
            with suppress(ServiceError), Connection(mqtt, name, persistent=False) as connection:
                connection.open(threading.Event())


@contextmanager
def _watching(
    mqtt: Mqtt, name: str, stop: threading.Event
) -> Iterator[tuple[Connection, list[int]]]:
    uptimes: list[int] = []

    def note(client: Client, _: object, message: MQTTMessage) -> None:
        if message.topic == UPTIME:
            client.ack(message.mid, message.qos)
            if message.qos and (seconds := re.fullmatch(rb"(\d+) seconds", message.payload)):
                uptimes.append(int(seconds[1]))

    with Connection(mqtt, name, persistent=True) as connection:
        connection.client.on_message = note
        connection.open(stop)
        yield connection, uptimes


def _await(connection: Connection, uptimes: list[int], after: float, stop: threading.Event) -> int:
    """Wait for an uptime later than `after`."""
    deadline = time.monotonic() + 2 * LONGEST_INTERVAL
    while not (uptimes and uptimes[-1] > after):
        if stop.is_set() or time.monotonic() > deadline:
            raise Stopped
        connection.poll()
    return uptimes[-1]
