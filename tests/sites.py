"""A simulated dam with its settings file and trained models, for the tests and the benchmarks."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from damwatch.cli import main
from damwatch.config import load
from damwatch.records import Reading, iso
from damwatch.store import Store
from tests.servers import free_port


@dataclass
class Site:
    folder: Path
    instruments: list[str]

    @property
    def config(self):
        return self.folder / "config.toml"

    @property
    def settings(self):
        return load(self.config)

    def store(self, **options):
        return Store(self.folder / "state", **options)

    def configure(self, more="", *, hooks=(), broker=None, schedule="never", port=None):
        """`more` is further TOML, in dotted keys. The hooks are named hook0, hook1 and so on."""
        lines = [
            'site.name = "Simulated dam"',
            'loads = { level = "reservoir", temperature = "air" }',
            f'training = {{ budget = 0.1, jobs = 1, schedule = "{schedule}" }}',
            f'web.listen = "127.0.0.1:{port or free_port()}"',
            *(f'instruments.{name}.unit = "mm"' for name in self.instruments),
            f'mqtt = {{ port = {broker.port}, topics = ["dam/#"] }}' if broker else "",
            more,
            *(f'[[notify]]\nname = "hook{n}"\nurl = "{hook.url}"' for n, hook in enumerate(hooks)),
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config.write_text("\n".join(lines))
        return self

    def train(self, history):
        with self.configure().store() as store:
            store.add(history, now=0, imported=True)
        assert main(["train", "--config", str(self.config)]) == 0
        return self

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        return Site(folder, self.instruments).configure()


def shifted(readings, channel, start, end, amount):
    """The readings, with a movement of one channel from `start` up to `end`."""
    return [
        r._replace(value=r.value + amount) if r.channel == channel and start <= r.time < end else r
        for r in readings
    ]


def message(reading: Reading):
    return json.dumps({"time": iso(reading.time), reading.channel: reading.value})
