"""How fast are backlogs taken in: from MQTT, beside a bare subscriber, and from InfluxDB?"""

import json
import sqlite3
import time
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from damwatch import ingest
from damwatch.demo.simulate import START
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


def bare_rate(broker: Mosquitto, path: Path, count: int) -> float:
    """It parses nothing: it commits whatever has come, and then acknowledges that."""
    db, inbox, done = sqlite3.connect(path), [], 0
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE m (t, p)")
    began, client = time.perf_counter(), bare_client(broker)
    client.on_message = lambda _client, _data, message: inbox.append(message)
    while done < count:
        client.loop(0.1)
        seen = 0
        while seen < len(inbox) < 1000:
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


def mqtt(folder: Path, count: int = 50_000) -> tuple[float, float]:
    """Messages a second, stored and acknowledged: damwatch's, and the bare subscriber's."""
    with Mosquitto(folder / "broker") as broker:
        site = settings(folder, NAMES, mqtt={"port": broker.port, "topics": ["dam/#"]})
        with running(*ingest.sources(site, lambda: None)):
            client = bare_client(broker)
            client.subscribe("dam/#", 1)
            for _ in range(5):
                client.loop(0.1)
            client.disconnect()
        rows = (
            {"time": iso(START + n // 100 * HOUR), NAMES[n % 100]: n / 100} for n in range(count)
        )
        broker.publish("dam/all", *map(json.dumps, rows))
        return stored_rate(site, count), bare_rate(broker, folder / "bare.db", count)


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
