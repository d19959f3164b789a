"""Makes the folder 0.1.0, with the commands and the daemon of that release.

PYTHONPATH=CHECKOUT_OF_2189ed3 python tests/upgrade/make.py
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from damwatch.demo.simulate import START, simulate
from damwatch.records import DAY, iso
from damwatch.store import Store
from tests.receivers import Webhook
from tests.running import Service
from tests.servers import Mosquitto, free_port, wait_until

OUT = Path(__file__).resolve().parent / "0.1.0"
TRAINED, LAST = 730, 860  # days
MOVEMENTS = [  # channel, first day, last day, amount
    ("PL13-3", 740, 745, 8),  # returns, so its alarm is closed
    ("PL13-3", 770, 999, 5),  # a new sensor, with an offset
    ("PL13-1", 840, 999, 8),  # acknowledged
    ("PL13-2", 835, 999, 6),
    ("PL13-2", 850, 999, 12),  # a second alarm beside the first
]
SIMULATION = simulate(2.5, stations=3)


def at(day):
    return iso(START + day * DAY)


def scan(day):
    row = {name: values[day].item() for name, values in SIMULATION.channels.items()}
    for channel, first, last, amount in MOVEMENTS:
        row[channel] = round(row[channel] + amount * (first <= day <= last), 2)
    if day > 830:
        row["weir"] = round(5 + day % 7 / 10 + 9 * (day >= 848), 1)
        row["piezometer"] = -9999 if day >= 853 else round(1700 + day % 5 / 10, 1)
    if 857 <= day <= LAST:
        row["air"] = -999
    return {"time": at(day)} | row


def damwatch(*arguments):
    command = [sys.executable, "-m", "damwatch", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def alarms(instrument):
    found = map(json.loads, damwatch("alarms", "--json", "--open").splitlines())
    return [alarm["id"] for alarm in found if alarm["instrument"] == instrument]


def live(broker, hook, store):
    def send(*rows):
        count = store.last_reading() + sum(len(row) - 1 for row in rows)
        broker.publish("dam/logger", *map(json.dumps, rows))
        wait_until(lambda: store.last_scored() == count and not store.unexplained(1))

    def days(first, last):
        send(*map(scan, range(first, last + 1)))

    days(TRAINED + 1, 769)
    damwatch("acknowledge", "--returned", "--comment", "the wire was knocked")
    damwatch("offset", "inverted", "--since", at(770), "--amount", 5, "--reason", "new sensor")
    damwatch("exclude", "inverted", "--from", at(740), "--to", at(745), "--reason", "knocked wire")
    damwatch("exclude", "total", "--from", at(740), "--to", at(745), "--reason", "knocked wire")
    days(770, 830)
    send({"time": at(830), "PL13-3": scan(830)["PL13-3"] + 0.01})  # a conflict
    print(damwatch("train", "PL13-1"))
    later = store.models("PL13-1")[-1].version
    damwatch("models", "pin", "PL13-1", later, "--reason", "the later model")
    days(831, 852)
    damwatch("acknowledge", *alarms("PL13-1"), "--comment", "inspected")
    damwatch("shelve", *alarms("weir"), "--for", "20d", "--reason", "snow melt")
    damwatch("enter", "crack", 0.4, "--at", at(852))
    wait_until(lambda: alarms("crack") and not store.unsent("control-room"))
    hook.answer = lambda body: 503
    days(853, LAST)
    send({"time": at(LAST + 1), "PL13-1": scan(LAST + 1)["PL13-1"]})  # waits for its loads


def main():
    shutil.copy(OUT / "config.toml", ".")
    rows = [scan(day) for day in range(0, TRAINED + 1, 5)]
    lines = [rows[0], *(map(str, row.values()) for row in rows)]
    Path("history.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    with Mosquitto(Path("broker").absolute()) as broker, Webhook() as hook:
        os.environ |= {
            "SUDO_USER": "engineer",
            "DAMWATCH_MQTT__PORT": str(broker.port),
            "DAMWATCH_WEB__LISTEN": f"127.0.0.1:{free_port()}",
            "DAMWATCH_NOTIFY__CONTROL_ROOM__URL": hook.url,
        }
        print(damwatch("import", "history.csv"), damwatch("train"))
        with Service("config.toml") as service, Store(Path("state")) as store:
            service.wait_healthy()
            live(broker, hook, store)
            service.stop()
    damwatch("backup", "--out", OUT / "backup.zip")
    damwatch("export", "--out", "export.csv")
    (OUT / "export.csv.gz").write_bytes(gzip.compress(Path("export.csv").read_bytes(), mtime=0))
    for command in "alarms", "models", "audit":
        (OUT / f"{command}.jsonl").write_text(damwatch(command, "--json"))
    (OUT / "told.jsonl").write_text("".join(json.dumps(post) + "\n" for post in hook.posts))
    (OUT / "stopped.txt").write_text(f"{time.time():.0f}\n")
    print(damwatch("status", "--all"))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
