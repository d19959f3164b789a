"""How fast are backlogs taken in: from MQTT, beside a bare subscriber, and from InfluxDB?"""

import json
import socket
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.table import compared
from damwatch import ingest
from damwatch.demo.simulate import START
from damwatch.ingest.broker import WINDOW
from damwatch.records import HOUR, iso
from damwatch.store import Store
from tests.ingest.kit import running, settings
from tests.servers import Influx, Mosquitto, wait_until

NAMES = [f"PL{number}" for number in range(100)]


def stored_rate(site, count: int) -> float:
    began = time.perf_counter()
    with running(*ingest.sources(site, lambda: None)), Store(site.site.state_dir) as store:
        wait_until(lambda: store.last_reading() >= count, 600)
        return count / (time.perf_counter() - began)


def bare_client(broker: Mosquitto) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, "bare", clean_session=False, manual_ack=True)
    client.connect(broker.host, broker.port)
    return client


def subscribe_bare(broker: Mosquitto) -> None:
    """From now on, the broker queues messages for the bare subscriber."""
    client, granted = bare_client(broker), []
    client.on_subscribe = lambda *_: granted.append(True)
    client.subscribe("dam/#", 1)
    while not granted:
        client.loop(0.1)
    client.disconnect()


@contextmanager
def publisher(broker: Mosquitto) -> Iterator[Callable[[Iterable[str]], None]]:
    """A function that returns once the broker has all its payloads."""

    def publish(payloads: Iterable[str]) -> None:
        pending = iter(payloads)
        while sent := [client.publish("dam/all", each, 1) for each in islice(pending, WINDOW)]:
            sent[-1].wait_for_publish()

    client = Client(CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(WINDOW)
    client.connect(broker.host, broker.port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.loop_start()
    try:
        yield publish
    finally:
        client.disconnect()
        client.loop_stop()


def bare_rate(broker: Mosquitto, path: Path, count: int) -> float:
    """It parses nothing: it commits whatever has come, and then acknowledges that."""
    db, inbox, done = sqlite3.connect(path), [], 0
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE m (t, p)")
    began, client = time.perf_counter(), bare_client(broker)
    client.on_message = lambda _client, _data, message: inbox.append(message)
    while done < count:
        client.loop(0.1)
        seen = 0
        while seen < len(inbox) < WINDOW:
            seen = len(inbox)
            client.loop_read()
        with db:
            db.executemany("INSERT INTO m VALUES (?, ?)", [(m.topic, m.payload) for m in inbox])
        for message in inbox:
            client.ack(message.mid, 1)
        done += len(inbox)
        inbox.clear()
    client.disconnect()
    return count / (time.perf_counter() - began)


def rows(count: int = 50_000):
    with TemporaryDirectory() as scratch, Mosquitto(Path(scratch, "broker")) as broker:
        site = settings(Path(scratch), NAMES, mqtt={"port": broker.port, "topics": ["dam/#"]})
        with running(*ingest.sources(site, lambda: None)):
            subscribe_bare(broker)
        with publisher(broker) as publish:
            publish(
                json.dumps({"time": iso(START + n // 100 * HOUR), NAMES[n % 100]: n / 100})
                for n in range(count)
            )
        rates = stored_rate(site, count), bare_rate(broker, Path(scratch, "bare.db"), count)
    yield compared("an MQTT backlog, stored", *rates, "a second", "bare paho", "at least 0.85")


def influxdb(folder: Path, count: int) -> float:
    """Seconds to catch up on so many values."""
    with Influx(folder / "influxdb") as server:
        server.create("dam")
        fields = (",".join(f"{name}={n / 100}" for name in NAMES[:20]) for n in range(count // 20))
        lines = [f"readings {each} {START + n * HOUR:.0f}" for n, each in enumerate(fields)]
        for first in range(0, len(lines), 5000):
            server.write("dam", lines[first : first + 5000])
        source = {"url": server.url, "database": "dam", "measurement": "readings"}
        return count / stored_rate(settings(folder, NAMES, influxdb=source), count)
