"""How fast is the real daemon, between a real Mosquitto and a real webhook, on a large dam?

    python -m benchmarks.live [--instruments 300] [--stored 10000000] [--backlog 300000]

The instruments are copies of four simulated stations, each with a model file of its own.
"""

import argparse
import signal
import socket
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from damwatch.daemon.engine import SCORED
from damwatch.demo.simulate import START, simulate
from damwatch.model.version import Model
from damwatch.records import HOUR, YEAR, Reading
from damwatch.store import Deployment
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import Mosquitto, wait_until
from tests.sites import Site, message

EVERY, TRAINED = 6 * HOUR, START + 3 * YEAR


def large_site(folder, simulation, count, stored):
    stations = list(simulation.dam.instruments)
    site = Site(folder, stations).train(simulation.readings(end=TRAINED))
    copies = {f"P{number}": stations[number % len(stations)] for number in range(count)}
    with site.store() as store:
        models = {n: Model.load(store.model_path(d.active)) for n, d in store.deployments().items()}
        for name, station in copies.items():
            model = replace(
                models[station], record=models[station].record._replace(instrument=name)
            )
            model.save(store.model_path(model.version))
            store.add_model(model.version, name, {}, "first", now=0)
            store.deploy(name, Deployment(model.version, model.version), who="", reason="", now=0)
        hours = START - HOUR * np.arange(stored // (count + 2), 0, -1)
        loads = {"reservoir": 1845 + 30 * np.sin(hours / 5e6), "air": 15 + 9 * np.sin(hours / 5e6)}
        for part in np.array_split(np.arange(len(hours)), 20):  # older history, taken as scored
            rows = [(name, hours[at], loads[name][at]) for at in part for name in loads]
            rows += [(name, hour, 0.0) for hour in hours[part].tolist() for name in copies]
            store.add([Reading(*row) for row in rows], now=0)
        store.set_cursor(SCORED, str(store.last_reading()))
    return Site(folder, list(copies)), copies


def rounds(simulation, copies):
    """For each time, the loads' readings and the instruments'."""
    for at in np.nonzero(simulation.times > TRAINED)[0]:
        now = {
            name: Reading(name, simulation.times[at], v[at])
            for name, v in simulation.channels.items()
        }
        yield (
            [now["reservoir"], now["air"]],
            [now[of]._replace(channel=n) for n, of in copies.items()],
        )


class Probe:
    def __init__(self, broker, store):
        self.store, self.client = store, Client(CallbackAPIVersion.VERSION2)
        self.client.max_inflight_messages_set(1000)
        self.client.connect(broker.host, broker.port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.loop_start()

    def publish(self, readings):
        sent = [self.client.publish("dam/all", message(reading), 1) for reading in readings]
        sent[-1].wait_for_publish()

    def time(self, readings, verdicts):
        """Seconds from publishing the readings until so many more verdicts are stored."""
        target, started = self.store.last_verdict() + verdicts, time.perf_counter()
        self.publish(readings)
        while self.store.last_verdict() < target:
            time.sleep(0.001)
        return time.perf_counter() - started


def spread(seconds):
    middle, most = np.percentile(seconds, [50, 99]) * 1000
    return f"median {middle:.0f} ms, 99% {most:.0f} ms, of {len(seconds)}"


def memory(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return f"{int(status.split('VmRSS:')[1].split()[0]) / 1024:.0f} MB"


def alarm_delays(probe, hook, arrivals, loads, readings):
    probe.publish(loads)
    for reading in readings[:40]:
        started = time.perf_counter()
        probe.publish([reading._replace(value=reading.value + 50)])
        assert hook.wait_for(instrument=reading.channel, observed=reading.value + 50)[
            "attributions"
        ]
        yield arrivals[reading.channel] - started
    probe.time(readings[40:], len(readings[40:]))


def measure(site, feed, backlog):
    arrivals = {}

    def answer(body):
        arrivals[body["instrument"]] = time.perf_counter()
        return 200

    with (
        Mosquitto(site.folder / "broker") as broker,
        Webhook(answer) as hook,
        site.store() as store,
    ):
        site.configure(hooks=[hook], broker=broker)
        probe, started = Probe(broker, store), time.perf_counter()
        with Service(site.config) as service:
            service.wait_healthy()
            yield (
                f"start with {store.last_reading():,} readings",
                f"{time.perf_counter() - started:.1f} s",
            )
            delays = list(alarm_delays(probe, hook, arrivals, *next(feed)))
            yield "alarm, publish to webhook", f"first {delays[0] * 1000:.0f} ms, {spread(delays)}"

            singly, together = [], []
            for _ in range(3):
                loads, readings = next(feed)
                probe.publish(loads)
                singly += [probe.time([reading], 1) for reading in readings]
            yield "reading, publish to verdict", spread(singly)
            for _ in range(20):
                loads, readings = next(feed)
                probe.publish(readings)
                wait_until(lambda: service.health()["waiting"] == len(site.instruments))
                together.append(probe.time(loads, len(readings)))
            yield "all instruments at once, released by their loads", spread(together)

            for part in range(3):
                count = backlog // 3 // len(site.instruments)
                queued = [r for _ in range(count) for each in next(feed) for r in each]
                target = store.last_verdict() + count * len(site.instruments)
                service.process.send_signal(signal.SIGSTOP)
                broker.publish("dam/all", *map(message, queued))
                service.process.send_signal(signal.SIGCONT)
                started = time.perf_counter()
                wait_until(lambda target=target: store.last_verdict() >= target, 600)
                rate = len(queued) / (time.perf_counter() - started)
                yield (
                    f"backlog {part + 1}, stored and scored",
                    f"{rate:,.0f} a second, {memory(service)}",
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"instruments": 300, "stored": 10**7, "backlog": 300_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    simulation = simulate(3.1 + options.backlog / options.instruments * EVERY / YEAR, EVERY, 4)
    with TemporaryDirectory() as scratch:
        site, copies = large_site(Path(scratch), simulation, options.instruments, options.stored)
        for name, figure in measure(site, rounds(simulation, copies), options.backlog):
            print(f"{name:<52}{figure}", flush=True)


if __name__ == "__main__":
    main()
