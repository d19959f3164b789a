"""Does anything get lost or doubled when the daemon and the broker are mistreated?

    python -m benchmarks.soak [--readings 100000] [--kills 20] [--restarts 3] [--seed 0]

The same messages, 1% of them bad, go through a real Mosquitto to two daemons in turn. One is left
alone. The other is killed at random moments, and its broker is restarted.
It exits 1 on any difference.
"""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from damwatch.demo.simulate import START, simulate
from damwatch.records import BEHAVIOUR, DAY, HOUR, YEAR
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import Mosquitto, wait_until
from tests.sites import Site, message, shifted

STATIONS, EVERY, TRAINED = 8, 2 * HOUR, START + 3 * YEAR
BAD = ['{{"v": {}', "not a number {}", '{{"time": "the day after {}", "PL13-1": 1}}']


def record(count, dice):
    """The dam, its history, and `count` later readings, in which each station moves for a month."""
    span = count / (STATIONS + 2) * EVERY
    simulation = simulate(3.1 + span / YEAR, EVERY, STATIONS)
    live = simulation.readings(TRAINED)[:count]
    for name in simulation.dam.instruments:
        start = TRAINED + dice.uniform(0.05, 0.9) * span
        live = shifted(live, name, start, start + 30 * DAY, dice.choice([-8, 8]))
    live.sort(key=lambda reading: (reading.time, dice.random()))
    return simulation.dam, simulation.readings(end=TRAINED), live


def messages(readings, dice):
    stream = [message(reading) for reading in readings]
    bad = [dice.choice(BAD).format(number) for number in range(len(readings) // 100)]
    for payload in bad:
        stream.insert(dice.randrange(len(stream)), payload)
    return stream, bad


def run(site, stream, faults, dice):
    """Publish the stream in as many parts as there are faults, and return the webhook's posts."""
    with Mosquitto(site.folder / "broker") as broker, Webhook() as hook:
        site.configure(hooks=[hook], broker=broker)
        with Service(site.config) as service, ThreadPoolExecutor(1) as publisher:
            service.wait_healthy()
            parts = np.array_split(np.array(stream, dtype=object), len(faults) + 1)
            for fault, part in zip([*faults, None], parts, strict=True):
                if dice.random() < 0.8:  # the other faults strike a daemon that is starting
                    service.wait_healthy()
                published = publisher.submit(broker.publish, "dam/all", *part)
                time.sleep(dice.uniform(0, len(part) / 4000))
                if fault == "kill":
                    service.stop(kill=True)
                    service.start()
                published.result()
                if fault == "restart":
                    broker.restart()
            service.wait_healthy()
            settle(site)
            assert service.stop() == 0
    return hook.posts


def settle(site):
    """Wait until all is scored and sent, and nothing has come for 5 s."""
    with site.store() as store:
        last = None
        while last != (last := store.last_reading()):
            time.sleep(5)
        wait_until(lambda: store.cursor("scored") == str(last) and not store.unsent("hook0"), 600)


def outcome(site):
    with site.store() as store:
        return {
            "readings": [r[:3] for r in store.readings_after(0, 10**9) if not r.imported],
            "verdicts": [v for name in site.instruments for v in store.verdicts(name, TRAINED + 1)],
            "alarms": [alarm for alarm in store.alarms() if alarm.kind in BEHAVIOUR],
            "rejects": [reject.content for _, reject in store.rejects()],
        }


def differences(wanted, found):
    """How many are lost, and how many are doubled or should not be there."""
    wanted, found = Counter(wanted), Counter(found)
    return (wanted - found).total() + (found - wanted).total()


def compare(live, bad, calm, rough, posts):
    def episodes(side):
        return [(a.id, a.kind, a.severity, a.raised_at, a.cleared_at) for a in side["alarms"]]

    due = [(r.channel, r.time) for r in live if r.channel.startswith("PL")]
    owed = {(a.id, "raised") for a in rough["alarms"]}
    owed |= {(a.id, "cleared") for a in rough["alarms"] if a.cleared_at}
    ids = {(post["id"], post["event"], post["notice"]) for post in posts}
    told = [(alarm, event) for alarm, event, _ in ids if (alarm, event) in owed]
    pairs = zip(calm["verdicts"], rough["verdicts"], strict=False)
    return {
        "readings lost or doubled": differences([r[:3] for r in live], rough["readings"]),
        "verdicts lost or doubled": differences(due, [v[:2] for v in rough["verdicts"]]),
        "verdicts unlike the undisturbed run's": sum(
            a.quality != b.quality or not np.allclose(a[2:8], b[2:8], 0, 1e-4, equal_nan=True)
            for a, b in pairs
        ),
        "behaviour alarms unlike the undisturbed run's": differences(
            episodes(calm), episodes(rough)
        ),
        "alarms with no explanation": sum(not alarm.attributions for alarm in rough["alarms"]),
        "notifications lost, or repeated under another id": differences(owed, told),
        "bad messages not kept": len(set(bad) - set(rough["rejects"])),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"readings": 100_000, "kills": 20, "restarts": 3, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, started = parser.parse_args(), time.monotonic()
    dice = random.Random(options.seed)
    dam, history, live = record(options.readings, dice)
    stream, bad = messages(live, dice)
    faults = ["kill"] * options.kills + ["restart"] * options.restarts
    dice.shuffle(faults)
    with TemporaryDirectory() as scratch:
        calm = Site(Path(scratch, "calm"), list(dam.instruments)).train(history)
        rough = calm.copy(Path(scratch, "rough"))
        run(calm, stream, [], dice)
        posts = run(rough, stream, faults, dice)
        found = outcome(rough)
        flaws = compare(live, bad, outcome(calm), found, posts)
    figures = {name: len(each) for name, each in found.items()} | {
        "bad messages": len(bad),
        "notifications": len(posts),
        "of those, repeats with the same id": len(posts) - len({post["notice"] for post in posts}),
        "seconds": round(time.monotonic() - started),
    }
    for name, figure in (figures | flaws).items():
        print(f"{name:<52}{figure:>9,}")
    return int(any(flaws.values()) or not found["alarms"])


if __name__ == "__main__":
    sys.exit(main())
