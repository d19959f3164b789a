"""Readings from an MQTT broker. A message is acknowledged only once it is on the disk."""

import json
import sqlite3
import threading
import time
from collections import deque

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from damwatch.config import Settings
from damwatch.ingest import broker
from damwatch.ingest.messages import Decoder
from damwatch.ingest.names import listed
from damwatch.ingest.source import Source, Stopped, digest, store_problem
from damwatch.ingest.times import Horizon
from damwatch.records import Reading, Reject
from damwatch.store import Store

MAX_BATCH_BYTES = 4_000_000
CHECK_EVERY = 30.0  # seconds
TOPICS, UNTIMED = "mqtt topics", "mqtt untimed"  # cursors


class MqttSource(Source):
    name = "mqtt"

    def prepare(self, settings: Settings) -> None:
        assert settings.mqtt
        self._mqtt = mqtt = settings.mqtt
        self._decoder = Decoder(mqtt, settings.dam.channels, settings.site.timezone)
        self._own = tuple(f"{mqtt.publish}/{k}/" for k in ("verdicts", "alarms") if mqtt.publish)

    def work(self, store: Store, stop: threading.Event) -> None:
        name = broker.client_id(self._mqtt, store)
        with broker.Connection(self._mqtt, name, persistent=True) as connection:
            inbox = _Inbox(connection)
            subscriptions = _Subscriptions(connection.client, self._mqtt.topics, store)
            connection.open(stop)
            # What would be a fresh reading if it came again, though it has been stored.
            remembered = (store.cursor(UNTIMED) or "") if connection.resumed else ""
            untimed = deque(remembered.split(), maxlen=2 * broker.WINDOW)
            next_check = 0.0
            while not stop.is_set():
                if time.monotonic() >= next_check:
                    subscriptions.ask()
                    newest, next_check = store.newest_time(), time.monotonic() + CHECK_EVERY
                if batch := inbox.take():
                    self._keep(batch, store, Horizon(self.clock(), newest), untimed, stop)
                    for message in batch:
                        connection.client.ack(message.mid, message.qos)
                self.problem = subscriptions.problem

    def _keep(
        self,
        batch: list[MQTTMessage],
        store: Store,
        horizon: Horizon,
        untimed: deque[str],
        stop: threading.Event,
    ) -> None:
        readings: list[Reading] = []
        rejects: list[Reject] = []
        marks = []
        for message in batch:
            topic, payload = _topic(message), bytes(message.payload)
            if topic.startswith(self._own) or (message.dup and _mark(message) in untimed):
                continue
            found = self._decoder.decode(topic, payload, horizon, retained=message.retain)
            readings += found.readings
            rejects += found.rejects
            if found.untimed:
                marks.append(_mark(message))
        untimed.extend(marks)
        cursor = (UNTIMED, " ".join(untimed)) if marks else None
        while readings or rejects:
            try:
                store.add(readings, rejects, now=horizon.now, cursor=cursor)
                self.on_stored()
                return
            except sqlite3.Error as error:  # the batch is held: one of QoS 0 would not come again
                self.problem = store_problem(error)
                if stop.wait(1):
                    raise Stopped from None


def _topic(message: MQTTMessage) -> str:
    try:
        return message.topic
    except UnicodeDecodeError:
        return "(a topic that is not UTF-8)"


def _mark(message: MQTTMessage) -> str:
    return digest(message.mid, _topic(message), message.payload)


class _Inbox:
    def __init__(self, connection: broker.Connection) -> None:
        self._connection = connection
        self._messages: list[MQTTMessage] = []
        connection.client.on_message = lambda _client, _, message: self._messages.append(message)

    def take(self) -> list[MQTTMessage]:
        """All that has come, up to a bound: one live message at once, a backlog in groups."""
        if not self._messages:
            self._connection.poll()
        messages, seen, size = self._messages, 0, 0
        while seen < len(messages) < broker.WINDOW and size < MAX_BATCH_BYTES:
            seen, size = len(messages), size + len(messages[-1].payload)
            self._connection.client.loop_read()
        self._messages = []
        return messages


class _Subscriptions:
    """A broker that refuses a topic, or grants it without QoS 1, raises no error."""

    def __init__(self, client: Client, topics: tuple[str, ...], store: Store) -> None:
        self._client, self._pending = client, list(dict.fromkeys(topics))
        self._earlier = json.loads(store.cursor(TOPICS) or "[]")
        self._dropped = [topic for topic in self._earlier if topic not in topics]
        self.problem: str | None = "the broker has not yet granted the subscription"
        client.on_subscribe = self._answered
        client.on_unsubscribe = lambda *_: store.set_cursor(TOPICS, json.dumps(topics))
        if not set(topics) <= set(self._earlier):
            store.set_cursor(TOPICS, json.dumps([*topics, *self._dropped]))

    def ask(self) -> None:
        if self._pending:
            self._client.subscribe([(topic, 1) for topic in self._pending])
        if self._dropped:  # the session would keep them for ever
            self._client.unsubscribe(self._dropped)
            self._dropped = []

    def _answered(
        self, _client: Client, _: object, _mid: int, grants: list[ReasonCode], *_p: object
    ) -> None:
        answers = list(zip(self._pending, grants, strict=False))
        self._pending = [topic for topic, grant in answers if grant.is_failure]
        weak = [topic for topic, grant in answers if grant.value == 0]
        self.problem = None
        if weak:
            self.problem = f"the broker gave only QoS 0 for {listed(weak)}, which can lose readings"
        if self._pending:
            self.problem = f"the broker refused the subscription to {listed(self._pending)}"
