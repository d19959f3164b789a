"""The real daemon on a simulated dam, in one process, so that no process is left behind."""

import json
import logging
import signal
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from damwatch import config
from damwatch.config.web import digest, new_key
from damwatch.daemon.service import Daemon
from damwatch.demo import servers
from damwatch.demo.simulate import Simulation, simulate
from damwatch.judging import catch_up
from damwatch.records import DAY, HOUR, YEAR, UserError, iso
from damwatch.report import words
from damwatch.store import Store
from damwatch.training.registry import Registry

EVERY, STATIONS = 12 * HOUR, 3
LINES = "PL13", "PL9", "PL17"
HISTORY, STREAMED, MOVED, AHEAD = 6 * YEAR, 40 * DAY, 4 * DAY, 30 * DAY
MOVEMENT = {"PL13-1": 6.0, "PL13-2": 3.5}  # mm downstream: the top of one block tilts
PACE, ALARM_TIMEOUT = 0.08, 120.0  # seconds


class Demo:
    def __init__(self, folder: Path, once: bool) -> None:
        self.once, self.stopped = once, threading.Event()
        self.now = time.time() // EVERY * EVERY
        self.live_from, self.moved_from = self.now - STREAMED, self.now - MOVED
        years = (HISTORY + STREAMED + AHEAD) / YEAR
        self.simulation = simulate(
            years, EVERY, STATIONS, start=self.live_from - HISTORY, lines=LINES
        )
        self.broker, (self.hook, self.alarms) = servers.start_broker(), servers.start_receiver()
        self.logger = Client(CallbackAPIVersion.VERSION2)
        self.file, self.key = folder / "config.toml", new_key()
        self._configure()

    def _configure(self) -> None:
        self.file.write_text(_settings(self.simulation, self.broker, self.hook, self.key))
        self.settings = config.load(self.file)
        self.address = f"http://{self.settings.web.listen}"

    def run(self) -> None:
        _print(f"This dam is SIMULATED: a 305 m arch, with {len(LINES)} plumb lines.")
        self._train()
        self._configure()  # again, since the page's port may have been taken meanwhile
        daemon = Daemon(self.settings)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: daemon.stop())
        logging.disable(logging.WARNING)  # the alarms are shown as a receiver gets them
        with ThreadPoolExecutor(1) as pool:
            script = pool.submit(self._script)
            script.add_done_callback(lambda _: daemon.stop())
            try:
                daemon.run()
            finally:
                self.stopped.set()
            script.result()

    def _train(self) -> None:
        _print("Training on its first six years:")
        with Store(self.settings.site.state_dir) as store:
            store.add(self.simulation.readings(end=self.live_from), now=time.time(), imported=True)
            catch_up(self.settings)
            registry = Registry(self.settings, store, "demo", time.time)
            for outcome in registry.train(list(self.settings.instruments)):
                _print(f"  {outcome.instrument}: {words.outcome(outcome.reason)}")

    def _script(self) -> None:
        _print("Starting the daemon.")
        while not self._healthy():
            if self.stopped.wait(0.2):
                return
        self.logger.connect(servers.HOST, self.broker)
        self.logger.loop_start()
        _print(f"Streaming {STREAMED / DAY:.0f} days over MQTT. Watch them at {self.address}")
        _print(
            f"To answer an incident there, sign in as engineer with the throw-away key {self.key}"
        )
        self._stream(self.live_from, self.moved_from)
        _print(f"From {iso(self.moved_from + EVERY)[:16]} the top of {LINES[0]} is out of place.")
        self._stream(self.moved_from, self.now)
        if self.stopped.is_set():
            return
        try:
            moved: set[str] = set()
            while len(moved) < len(MOVEMENT):
                alarm = self.alarms.get(timeout=ALARM_TIMEOUT)
                _print(_describe(alarm, briefly=bool(moved)))
                if alarm["instrument"] in MOVEMENT:
                    moved.add(alarm["instrument"])
        except Empty:
            raise UserError("the movement raised no alarm") from None
        self._show_incident(alarm["incident"])
        if not self.once:
            _print(f"The daemon runs on at {self.address}; Ctrl-C stops it.")
            self._keep_going()

    def _show_incident(self, incident_id: str) -> None:
        found = httpx.get(f"{self.address}/api/incidents/{incident_id}", trust_env=False).json()
        _print(f"\nINCIDENT, {found['severity']}: {found['headline']}")
        for heading, fact in found["account"].items():
            _print(f"  {heading}: {fact}.")
        _print(f"  {self.address}/incidents/{incident_id}\n")

    def _keep_going(self) -> None:
        sent = self.now
        while not self.stopped.wait(0.5):
            for alarm in _drained(self.alarms):
                _print(_describe(alarm, briefly=True))
            self._stream(sent, sent := time.time())

    def _healthy(self) -> bool:
        try:
            return httpx.get(f"{self.address}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def _stream(self, start: float, end: float) -> None:
        rows: dict[float, dict[str, float]] = {}
        for channel, at, value, *_ in self.simulation.readings(start, end):
            rows.setdefault(at, {})[channel] = value
        for at, row in rows.items():
            if self.stopped.wait(PACE):
                return
            for name, amount in MOVEMENT.items():
                row[name] += (at > self.moved_from) * amount
            payload = json.dumps({"time": iso(at)} | row)
            self.logger.publish("dam/logger", payload, qos=1)


def _settings(simulation: Simulation, broker: int, hook: str, key: str) -> str:
    stations = (
        f'instruments.{name} = {{ line = "{each.line}", axis = "radial",'
        f" elevation = {each.elevation} }}"
        for name, each in simulation.dam.instruments.items()
    )
    return "\n".join(
        [
            f'site.name = "{simulation.dam.name}"',
            'site.instructions.critical = "Call the duty engineer, and read the line by hand."',
            'loads = { level = "reservoir", temperature = "air" }',
            *stations,
            'training = { schedule = "never", budget = 0.1, jobs = 1 }',
            f'mqtt = {{ host = "{servers.HOST}", port = {broker}, topics = ["dam/#"] }}',
            f'web.listen = "{servers.HOST}:{servers.free_port(8080)}"',
            "web.anonymous_read = true",  # the data is simulated
            f'web.users.engineer = "{digest(key)}"',
            f'notify = [{{ name = "terminal", url = "{hook}" }}]',
        ]
    )


def _describe(alarm: dict[str, Any], briefly: bool = False) -> str:
    head = f"ALARM {alarm['event']}: {alarm['instrument']}, {alarm['severity']}, {alarm['kind']}"
    if briefly or not alarm["attributions"]:
        return head
    shares = sorted(alarm["attributions"].items(), key=lambda share: -abs(share[1]))
    rows = [("usual value", alarm["base_value"]), *shares, ("expected", alarm["expected"])]
    table = [f"  {name.replace('_', ' '):<14}{value:+8.2f} mm" for name, value in rows]
    observed = f"  {'measured':<14}{alarm['observed']:+8.2f} mm"
    lead = "SHAP attributions of the expected value:"
    return "\n".join(["", head, alarm["message"], "", lead, *table, observed, ""])


def _drained(queue: SimpleQueue) -> Iterable[Any]:
    while not queue.empty():
        yield queue.get()


def _print(text: str) -> None:
    print(text, flush=True)
