"""Readings from an MQTT broker. A message is acknowledged only once it is on the disk."""

import json
import sqlite3
import threading
import time
from collections import deque

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from damwatch.config import Settings
from damwatch.ingest import broker
from damwatch.ingest.horizon import Horizon
from damwatch.ingest.messages import Decoder
from damwatch.ingest.mqtt_inbox import Inbox, Message
from damwatch.ingest.mqtt_queue import QueueCheck
from damwatch.ingest.mqtt_session import Session
from damwatch.ingest.names import listed
from damwatch.ingest.source import Source, Stopped, digest, store_problem
from damwatch.records import Reading, Reject
from damwatch.store import Store

CHECK_EVERY = 30.0  # seconds
TOPICS, UNTIMED = "mqtt topics", "mqtt untimed"  # cursors
TOPICS_A_PACKET = 8  # the limit of AWS IoT Core
NOT_GRANTED = "the broker has not yet granted the subscription"
NO_QUEUE = (
    "the broker drops messages while damwatch is away; in Mosquitto, set per_listener_settings"
    " to false and max_queued_messages to 0"
)


class MqttSource(Source):
    name = "mqtt"

    def prepare(self, settings: Settings) -> None:
        assert settings.mqtt
        self._mqtt = mqtt = settings.mqtt
        self._decoder = Decoder(mqtt, settings.dam.raw_channels, settings.site.timezone)
        self._own = tuple(f"{mqtt.publish}/{k}/" for k in ("verdicts", "alarms") if mqtt.publish)
        self._session: Session | None = None
        self._queue_check = QueueCheck(mqtt)

    def work(self, store: Store, stop: threading.Event) -> None:
        self._session = session = self._session or Session(store)
        self._report(session)
        name = broker.client_id(self._mqtt, store)
        with broker.Connection(self._mqtt, name, persistent=True) as connection:
            inbox = Inbox(connection, lambda: session.heard(self.clock()))
            subscriptions = _Subscriptions(connection.client, self._mqtt.topics, store)
            connection.open(stop)
            session.connected(connection.resumed, self.clock())
            # Messages with no time that are stored, and would be fresh readings if they came again.
            remembered = (store.cursor(UNTIMED) or "") if connection.resumed else ""
            untimed = deque(remembered.split(), maxlen=2 * broker.WINDOW)
            self._queue_check.start(f"{name}q", stop)
            next_check = 0.0
            try:
                while not stop.is_set():
                    if time.monotonic() >= next_check:
                        subscriptions.ask()
                        session.save(store)
                        newest, next_check = store.newest_time(), time.monotonic() + CHECK_EVERY
                    if batch := inbox.take():
                        self._keep(batch, store, Horizon(self.clock(), newest), untimed, stop)
                        inbox.acknowledge(batch)
                    self._report(session)
                    self.problem = subscriptions.problem
            finally:
                session.save(store)

    def run(self, stop: threading.Event) -> None:
        super().run(stop)
        self._queue_check.join()

    def _report(self, session: Session) -> None:
        if (queues := self._queue_check.take()) is not None:
            session.checked(queues)
        found = {
            "mqtt session": session.loss(time.monotonic(), self.settings.site.timezone),
            "mqtt queue": None if session.queues else NO_QUEUE,
        }
        self.losses = {subject: text for subject, text in found.items() if text}

    def _keep(
        self,
        batch: list[Message],
        store: Store,
        horizon: Horizon,
        untimed: deque[str],
        stop: threading.Event,
    ) -> None:
        readings: list[Reading] = []
        rejects: list[Reject] = []
        marks = []
        for message in batch:
            topic, payload = message.topic, message.payload
            if topic.startswith(self._own) or (message.dup and _mark(message) in untimed):
                continue
            found = self._decoder.decode(topic, payload, horizon, retained=message.retain)
            readings += found.readings
            rejects += found.rejects
            if found.untimed:
                marks.append(_mark(message))
        untimed.extend(marks)
        cursor = (UNTIMED, " ".join(untimed)) if marks else None
        is_valid = self.settings.alarms.is_valid
        while readings or rejects:
            try:
                store.add(readings, rejects, now=horizon.now, cursor=cursor, is_valid=is_valid)
                self.on_stored()
                return
            except sqlite3.Error as error:  # the batch is held: one of QoS 0 would not come again
                self.problem = store_problem(error)
                if stop.wait(1):
                    raise Stopped from None


def _mark(message: Message) -> str:
    return digest(message.mid, message.topic, message.payload)


class _Subscriptions:
    """A broker that refuses a topic, or grants it without QoS 1, raises no error."""

    def __init__(self, client: Client, topics: tuple[str, ...], store: Store) -> None:
        self._client, self._store = client, store
        self._grants: dict[str, ReasonCode | None] = dict.fromkeys(topics)
        self._requests: dict[int | None, list[str]] = {}  # by message id
        earlier = json.loads(store.cursor(TOPICS) or "[]")
        self._dropped = [topic for topic in earlier if topic not in topics]
        self.problem: str | None = NOT_GRANTED
        client.on_subscribe, client.on_unsubscribe = self._subscribed, self._unsubscribed
        if not set(topics) <= set(earlier):
            self._save()

    def ask(self) -> None:
        wanted = [topic for topic, grant in self._grants.items() if not grant or grant.is_failure]
        for topics in _packets(wanted):
            self._requests[self._client.subscribe([(topic, 1) for topic in topics])[1]] = topics
        for topics in _packets(self._dropped):  # the session would keep them for ever
            self._requests[self._client.unsubscribe(topics)[1]] = topics

    def _subscribed(
        self, _client: Client, _: object, mid: int, grants: list[ReasonCode], *_p: object
    ) -> None:
        self._grants.update(zip(self._requests.pop(mid), grants, strict=False))
        answers = [(topic, grant) for topic, grant in self._grants.items() if grant]
        if refused := [topic for topic, grant in answers if grant.is_failure]:
            self.problem = f"the broker refused the subscription to {listed(refused)}"
        elif weak := [topic for topic, grant in answers if grant.value == 0]:
            self.problem = f"the broker gave only QoS 0 for {listed(weak)}, which can lose readings"
        else:
            self.problem = NOT_GRANTED if len(answers) < len(self._grants) else None

    def _unsubscribed(self, _client: Client, _: object, mid: int, *_p: object) -> None:
        gone = self._requests.pop(mid)
        self._dropped = [topic for topic in self._dropped if topic not in gone]
        self._save()

    def _save(self) -> None:
        self._store.set_cursor(TOPICS, json.dumps([*self._grants, *self._dropped]))


def _packets(topics: list[str]) -> list[list[str]]:
    return [topics[n : n + TOPICS_A_PACKET] for n in range(0, len(topics), TOPICS_A_PACKET)]
