"""How fast is the real daemon, between a real Mosquitto and a real webhook, on a large dam?

    python -m benchmarks.live

The instruments are copies of four simulated stations, by default at their costliest: each has an
active model and another baseline, every member of both has a share, and the regressions have 32
different forms, since models of one form are quicker together.
"""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice, product
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.stations import EVERY, TRAINED, hearing_all, memory
from damwatch.demo.simulate import START, simulate
from damwatch.model.learners.hst import Hst
from damwatch.model.version import Model
from damwatch.monitor.state import STATE, State
from damwatch.records import HOUR, YEAR, Checkpoint, Reading, Tenure
from damwatch.store import Deployment
from damwatch.store.verdicts import SCORED
from damwatch.training.history import Archive
from damwatch.training.replay import rows
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import Mosquitto, wait_until
from tests.sites import Site, message

RETRAINED = 24  # instruments with a history to retrain on


def reformed(model, history):
    """The model with its regression fitted anew, in each of 32 forms."""
    x = rows(model, history)
    for knots, season, dry_share in product(range(2, 10), (True, False), (0.0, 0.1)):
        own = model.record.settings["hst"] | {
            "knots": knots,
            "season": season,
            "dry_share": dry_share,
        }
        regression = Hst(model.columns, own).fit(x, history.values)
        record = model.record._replace(settings=model.record.settings | {"hst": own})
        yield replace(model, record=record, ensemble=replace(model.ensemble, regression=regression))


def large_site(folder, simulation, count, stored, costliest):
    stations = list(simulation.dam.instruments)
    trained = simulation.readings(end=TRAINED)
    site, archive = Site(folder, stations).train(trained), Archive(simulation.dam, trained)
    copies = {f"P{number}": stations[number % len(stations)] for number in range(count)}
    with site.store() as store:
        models = {n: Model.load(store.model_path(d.active)) for n, d in store.deployments().items()}
        forms = {n: cycle(reformed(models[n], archive.record(n, trained))) for n in stations}
        for name, station in copies.items():
            active, baseline = (hearing_all(next(forms[station]), name, seed) for seed in (1, 2))
            if not costliest:
                record = models[station].record._replace(instrument=name)
                active = baseline = replace(models[station], record=record)
            for model in {active, baseline}:
                model.save(store.model_path(model.version))
                store.add_model(model.version, name, model.record._asdict(), "first", now=0)
            deployment = Deployment(active.version, baseline.version)
            store.deploy(name, deployment, who="", reason="", now=0)
            store.add_tenure(name, Tenure(-inf, *deployment[:2], 0, TRAINED))
            judged = State(count=1, time=TRAINED)  # the older history below is taken as judged
            store.save_checkpoints([Checkpoint(name, 0, TRAINED, STATE.dump_json(judged).decode())])
        hours = START - HOUR * np.arange(stored // (count - RETRAINED + 2), 0, -1)
        loads = {"reservoir": 1845 + 30 * np.sin(hours / 5e6), "air": 15 + 9 * np.sin(hours / 5e6)}
        for part in np.array_split(np.arange(len(hours)), 20):  # older history, taken as scored
            older = [(name, hours[at], loads[name][at]) for at in part for name in loads]
            others = list(copies)[RETRAINED:]
            older += [(name, hour, 0.0) for hour in hours[part].tolist() for name in others]
            store.add([Reading(*row) for row in older], now=0)
        past = [r for r in trained if r.channel in stations]
        for name in list(copies)[:RETRAINED]:
            store.add([r._replace(channel=name) for r in past if r.channel == copies[name]], now=0)
        store.set_cursor(SCORED, str(store.last_reading()))
        store.db.execute("DELETE FROM load_blocks")  # they lack the older loads
        store.set_description(None)  # it is to run with other instruments than it trained with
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
    def __init__(self, broker, store, hook, arrivals, feed):
        self.broker, self.hook, self.arrivals, self.feed = broker, hook, arrivals, feed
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

    def alarms(self, count=100):
        """Seconds from publishing a gross movement until its explained alarm is at the webhook."""
        loads, readings = next(self.feed)
        self.publish(loads)
        for reading in readings[-count:]:
            moved, started = reading._replace(value=reading.value + 50), time.perf_counter()
            self.publish([moved])
            assert self.hook.wait_for(instrument=moved.channel, observed=moved.value)[
                "attributions"
            ]
            yield self.arrivals[moved.channel] - started
        self.time(readings[:-count], len(readings) - count)

    def scans(self, service, count=100):
        """Seconds from the loads that every instrument waits for until all have their verdicts."""
        for loads, readings in islice(self.feed, count):
            self.publish(readings)
            wait_until(lambda held=readings: service.health()["waiting"] == len(held))
            yield self.time(loads, len(readings))

    def backlog(self, service, times):
        """Readings a second, from so many times' messages that queued while the daemon stood."""
        scans = list(islice(self.feed, times))
        queued = [reading for loads, readings in scans for reading in (*loads, *readings)]
        target = self.store.last_verdict() + sum(len(readings) for _, readings in scans)
        service.process.send_signal(signal.SIGSTOP)
        self.broker.publish("dam/all", *map(message, queued))
        service.process.send_signal(signal.SIGCONT)
        started = time.perf_counter()
        wait_until(lambda: self.store.last_verdict() >= target, 600)
        return len(queued) / (time.perf_counter() - started)


def spread(seconds):
    middle, most = np.percentile(seconds, [50, 99]) * 1000
    return f"median {middle:.0f} ms, 99% {most:.0f} ms, of {len(seconds)}"


@contextmanager
def running(count, stored, readings, costliest=True):
    """The daemon on a dam of so many instruments, with so many readings still to come."""
    arrivals = {}

    def answer(body):
        arrivals[body["instrument"]] = time.perf_counter()
        return 200

    simulation = simulate(3.1 + readings / count * EVERY / YEAR, EVERY, 4)
    with TemporaryDirectory() as scratch:
        site, copies = large_site(Path(scratch), simulation, count, stored, costliest)
        with (
            Mosquitto(site.folder / "broker") as broker,
            Webhook(answer) as hook,
            site.store() as store,
        ):
            site.configure(hooks=[hook], broker=broker)
            probe, began = (
                Probe(broker, store, hook, arrivals, rounds(simulation, copies)),
                time.perf_counter(),
            )
            with Service(site.config) as service:
                service.wait_healthy()
                yield service, probe, time.perf_counter() - began


@contextmanager
def retraining(service):
    """As the schedule starts it: at low priority, and here on every core."""
    config = service.config.with_name("retrain.toml")
    config.write_text(service.config.read_text().replace("budget = 0.1, jobs = 1, ", ""))
    train = [sys.executable, "-m", "damwatch", "train", "--config", config]
    command = [sys.executable, "-m", "damwatch.daemon.child", *train]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as child:
        child.stdout.readline()  # it is under way
        yield
        assert child.poll() is None, "the retraining ended before the measurement did"
        child.stdin.close()


def backlog_of_100(baseline_row):
    with running(100, 0, 100_000) as (service, probe, _):
        rate = probe.backlog(service, 1000)
    figure = f"{rate:,.0f} a second, {rate * baseline_row:.0f} x the baseline"
    yield "backlog of 100 instruments, stored and scored", figure


def large_dam():
    with running(300, 10**7, 400_000) as (service, probe, start):
        yield f"start with {probe.store.last_reading():,} readings", f"{start:.1f} s"
        delays = list(probe.alarms())
        yield "alarm, publish to webhook", f"first {delays[0] * 1000:.0f} ms, {spread(delays)}"
        with retraining(service):
            singly = []
            for loads, readings in islice(probe.feed, 3):
                probe.publish(loads)
                singly += [probe.time([reading], 1) for reading in readings]
            together = list(probe.scans(service))
        yield "a reading to its verdict, while retraining", spread(singly)
        yield "300 released at once by their loads, while retraining", spread(together)
        for name, times in ("30,000", 100), ("300,000 more", 1000):
            rate = probe.backlog(service, times)
            yield (
                f"memory after a backlog of {name}",
                f"{memory(service):.0f} MB, {rate:,.0f} a second",
            )


def usual_dam():
    with running(300, 0, 30_000, costliest=False) as (service, probe, _), retraining(service):
        together = list(probe.scans(service))
    yield "the same 300 at once, with first models as trained", spread(together)


if __name__ == "__main__":
    for name, figure in large_dam():
        print(f"{name:<56}{figure}", flush=True)
