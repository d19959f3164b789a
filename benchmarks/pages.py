"""How fast are pages served on a large dam, and what do they cost the monitor?

    python -m benchmarks.pages

The real daemon watches 300 instruments on 75 plumb lines. One has ten years of hourly readings,
all are in alarm, and the store holds 20,000 older alarms and 150,000 acts. A usual dam, timed
first, has a tenth of each.
Each time includes gzip, and the client's work. "cpu" is the daemon's processor time for a request,
which other work on the machine changes less.
"""

import os
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from damwatch.demo.simulate import START, simulate
from damwatch.records import HOUR, YEAR, Alarm, Event, Reading, Verdict
from damwatch.store.verdicts import SCORED
from tests.running import BEARER, Service
from tests.servers import Mosquitto, wait_until
from tests.sites import Site, message

INSTRUMENTS, ALARMS, ACTS, TIMES = 300, 20_000, 150_000, 15
TRAINED = START + 11 * YEAR
PATHS = [
    *("/", "/instruments/P0", "/instruments/P0?span=all", "/readings/reservoir", "/models/P0"),
    *("/incidents/all", "/alarms/a0", "/alarms", "/alarms?text=nowhere"),
    *("/audit", "/audit?subject=P0", "/audit?start=2020-01-01", "/audit?text=nowhere"),
    *("/api/instruments", "/api/incidents", "/api/alarms", "/api/instruments/P0/verdicts"),
    "/metrics",
]


def large_site(folder, simulation, broker, share):
    history = simulation.readings(TRAINED - 3 * YEAR, TRAINED)
    count, hourly, alarms, acts = (round(share * n) for n in (INSTRUMENTS, 87_660, ALARMS, ACTS))
    names = [f"P{number}" for number in range(count)]
    with Site(folder, ["PL13-1"]).train(history).store() as store, store.transaction():
        deployment = store.deployments()["PL13-1"]
        (tenure,) = store.tenures()["PL13-1"]
        for name in names:
            store.deploy(name, deployment, who="", reason="", now=0)
            store.add_tenure(name, tenure)  # or the engine would judge the made-up past again
            store.add_verdicts(verdicts(name, hourly if name == "P0" else 24))
        store.db.execute("UPDATE models SET instrument = 'P0'")
        hours = TRAINED - HOUR * np.arange(hourly, 3 * 8766, -1)
        store.add([Reading("reservoir", at, 1845 + 30 * np.sin(at / 5e6)) for at in hours], now=0)
        store.set_cursor(SCORED, str(store.last_reading()))
        store.set_description(None)  # it is to run with other instruments than it trained with
        for number, at in enumerate(np.linspace(TRAINED - hourly * HOUR, TRAINED, alarms).tolist()):
            name = names[number % count]
            alarm = Alarm(f"a{number}", name, "jump", "warning", at, "It jumped", at + HOUR)
            store.add_event(Event("cleared", alarm), now=at)
        for name in names:
            alarm = Alarm(f"s{name}", name, "silent", "warning", TRAINED, "Silent", incident="all")
            store.add_event(Event("raised", alarm), now=TRAINED)
        for number in range(acts):
            store.record("in service", names[number % count], {}, who="engineer", now=0)
    stations = (
        f"instruments.{name}.{key} = {value}"
        for number, name in enumerate(names)
        for key, value in (("line", f'"L{number // 4}"'), ("elevation", 50 * (number % 4)))
    )
    return Site(folder, names).configure("\n".join(stations), broker=broker)


def verdicts(name, count):
    times = TRAINED - HOUR * np.arange(count)
    expected, noise = 20 * np.sin(times / 5e6), np.random.default_rng(0).normal(0, 0.3, count)
    table = np.c_[times, expected + noise, expected, expected - 1, expected + 1, expected, noise]
    return [Verdict(name, *row, "good", "0123456789ab", 0) for row in table.tolist()]


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - began)


def processor_time(service):
    """The daemon's, in ms."""
    ticks = Path(f"/proc/{service.process.pid}/stat").read_text().split()[13:15]
    return 1000 * sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def fetch(service, path):
    service.http.get(path).raise_for_status()


@contextmanager
def readers(url, count):
    """Each asks for the two costliest pages without a pause, where a browser waits 5 s."""

    def read():
        with httpx.Client(base_url=url, headers=BEARER, trust_env=False, timeout=60) as client:
            while not stop.is_set():
                client.get("/"), client.get("/instruments/P0?span=all")

    stop = threading.Event()
    threads = [threading.Thread(target=read) for _ in range(count)]
    for thread in threads:
        thread.start()
    yield
    stop.set()
    for thread in threads:
        thread.join()


def score(store, logger, readings):
    before = store.last_verdict()
    for reading in readings:
        logger.publish("dam/logger", message(reading), qos=1)
    wait_until(lambda: store.last_verdict() > before)


def main(share):
    simulation = simulate(11.5, stations=1)
    days = (
        [r._replace(channel=r.channel.replace("PL13-1", "P1")) for r in simulation.readings(a, b)]
        for a, b in zip(simulation.times, simulation.times[1:], strict=False)
        if b > TRAINED
    )
    with TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        site = large_site(Path(folder, "site"), simulation, broker, share)
        with Service(site.config) as service, site.store() as store:
            service.wait_healthy()
            logger = Client(CallbackAPIVersion.VERSION2)
            logger.connect(broker.host, broker.port)
            logger.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            logger.loop_start()
            title = f"ms, {len(site.instruments)} instruments"
            print(f"{title:<36}{'first':>8}{'median':>8}{'worst':>8}{'cpu':>8}")
            for path in PATHS:
                first, before = timed(fetch, service, path), processor_time(service)
                rest = [timed(fetch, service, path) for _ in range(TIMES)]
                cpu = (processor_time(service) - before) / TIMES
                print(f"{path:<36}{first:8.0f}{np.median(rest):8.0f}{max(rest):8.0f}{cpu:8.0f}")
            for count in 0, 1, 8:
                with readers(service.url, count):
                    first, *rest = (timed(score, store, logger, next(days)) for _ in range(31))
                label = f"publish to verdict, {count} readers"
                print(f"{label:<36}{first:8.0f}{np.median(rest):8.0f}{max(rest):8.0f}")


if __name__ == "__main__":
    main(0.1)
    main(1)
