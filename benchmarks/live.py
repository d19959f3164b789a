"""How fast is the real daemon, between a real Mosquitto and a real webhook, on a large dam?

The instruments are copies of four simulated stations, by default at their costliest: each has an
active model and another baseline, every member of both has a share, and the regressions have 32
different forms, since models of one form are quicker together.
"""

import signal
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

from benchmarks import baseline, intake
from benchmarks.stations import TRAINED, hearing_all, memory, models, simulation
from benchmarks.table import Row, compared, number
from damwatch.demo.simulate import START
from damwatch.model.learners.hst import Hst
from damwatch.monitor.state import STATE, State
from damwatch.records import HOUR, Checkpoint, Reading, Tenure
from damwatch.store.verdicts import SCORED
from damwatch.training.history import Archive
from damwatch.training.replay import rows
from tests.receivers import Webhook
from tests.rig import LOADS, deploy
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


def large_site(folder, count, stored, costliest):
    stations, trained = list(models()), simulation().readings(end=TRAINED)
    copies = {f"P{number}": stations[number % len(stations)] for number in range(count)}
    site, archive = Site(folder, list(copies)), Archive(simulation().dam, trained)
    forms = {n: cycle(reformed(models()[n], archive.record(n, trained))) for n in stations}
    with site.store() as store:
        store.add([r for r in trained if r.channel in LOADS], now=0, imported=True)
        for name, station in copies.items():
            first = models()[station]
            pair = [replace(first, record=first.record._replace(instrument=name))] * 2
            if costliest:
                pair = [hearing_all(next(forms[station]), name, seed) for seed in (1, 2)]
            deploy(store, name, *pair, now=0)
            store.add_tenure(name, Tenure(-inf, *(each.version for each in pair), 0, TRAINED))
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
    return site, copies


def rounds(copies):
    """For each time, the loads' readings and the instruments'."""
    times, channels = simulation().times, simulation().channels
    for at in np.nonzero(times > TRAINED)[0]:
        now = {name: Reading(name, times[at], values[at]) for name, values in channels.items()}
        yield [now[n] for n in LOADS], [now[of]._replace(channel=n) for n, of in copies.items()]


class Probe:
    def __init__(self, broker, send, store, hook, arrivals, feed):
        self.broker, self.send, self.store = broker, send, store
        self.hook, self.arrivals, self.feed = hook, arrivals, feed

    def publish(self, readings):
        self.send(map(message, readings))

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
        self.publish(queued)
        service.process.send_signal(signal.SIGCONT)
        started = time.perf_counter()
        wait_until(lambda: self.store.last_verdict() >= target, 600)
        return len(queued) / (time.perf_counter() - started)


def delays(work, seconds, bar):
    middle, most = map(number, np.percentile(seconds, [50, 99]) * 1000)
    return Row(work, f"99% in {most} ms", f"its median: {middle} ms", bar=f"at most {bar} ms")


@contextmanager
def running(count, stored=0, costliest=True):
    """The daemon on a dam of so many instruments, with so many older readings."""
    arrivals = {}

    def answer(body):
        arrivals[body["instrument"]] = time.perf_counter()
        return 200

    with TemporaryDirectory() as scratch:
        site, copies = large_site(Path(scratch), count, stored, costliest)
        with (
            Mosquitto(site.folder / "broker") as broker,
            intake.publisher(broker) as send,
            Webhook(answer) as hook,
            site.store() as store,
        ):
            site.configure(hooks=[hook], broker=broker)
            probe = Probe(broker, send, store, hook, arrivals, rounds(copies))
            began = time.perf_counter()
            with Service(site.config) as service:
                service.wait_healthy()
                yield service, probe, time.perf_counter() - began


@contextmanager
def retraining(service):
    """As the schedule starts it: at low priority. Here it has every core, and starts over."""
    config = service.config.with_name("retrain.toml")
    config.write_text(service.config.read_text().replace("budget = 0.1, jobs = 1, ", ""))
    train = [sys.executable, "-m", "damwatch", "train", "--config", config]
    again = ["sh", "-c", 'while "$@"; do :; done', "sh", *train]
    command = [sys.executable, "-m", "damwatch.daemon.child", *again]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as child:
        child.stdout.readline()  # it is under way
        yield
        assert child.poll() is None, "the retraining failed"
        child.stdin.close()


def backlog(times=1000):
    with running(100) as (service, probe, _):
        intake.subscribe_bare(probe.broker)
        rate = probe.backlog(service, times)
        count = times * (100 + len(LOADS))
        bare = intake.bare_rate(probe.broker, service.config.with_name("bare.db"), count)
    work, paper = (
        "an MQTT backlog of 100 instruments, stored and judged",
        1 / baseline.seconds()["row"],
    )
    yield compared(work, rate, bare, "a second", "bare paho", "at least 0.7")
    yield compared("the same", rate, paper, "a second", "the paper's recipe", "at least 100")


def large_dam():
    with running(300, 10**7) as (service, probe, start):
        work = "start with 300 instruments and 10 million readings"
        yield Row(work, f"{number(start)} s", bar="at most 30 s")
        alarms = list(probe.alarms())
        yield delays("an alarm with SHAP, from publish to webhook", alarms, 250)
        yield Row("the first after a start", f"{number(alarms[0] * 1000)} ms", bar="at most 250 ms")
        with retraining(service):
            singly = []
            for loads, readings in islice(probe.feed, 3):
                probe.publish(loads)
                singly += [probe.time([reading], 1) for reading in readings]
            together = list(probe.scans(service))
        yield delays("a reading, from publish to verdict, while retraining", singly, 100)
        yield delays("300 released at once by their loads, while retraining", together, 100)
        (rate, size), (long_rate, long_size) = (
            (probe.backlog(service, times), memory(service)) for times in (100, 1000)
        )
    work = "a backlog of 300,000 over 300 instruments, stored and judged"
    yield compared(work, long_rate, rate, "a second", "30,000", "at least 0.95")
    yield compared("memory after it", long_size, size, "MB", "after 30,000", "at most 1,500 MB")
    with running(300, costliest=False) as (service, probe, _), retraining(service):
        together = list(probe.scans(service))
    yield delays("300 released at once, with first models as trained", together, 100)
