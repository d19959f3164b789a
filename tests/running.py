"""`damwatch run` as a real process, for the tests and the benchmarks."""

import os
import subprocess
import sys
from pathlib import Path

import httpx

from damwatch.config import load
from damwatch.config.web import digest
from tests.servers import wait_until

# The daemon gets a reader from its environment, so that any settings file will do.
READER = {"DAMWATCH_WEB__READERS__PROBE": digest("probe-key")}
BEARER = {"Authorization": "Bearer probe-key"}


class Service:
    def __init__(self, config, **environment):
        self.config, self.environment = Path(config), os.environ | READER | environment
        self.log = self.config.with_name("daemon.log")
        self.url = f"http://{load(config).web.listen}"
        self.http = httpx.Client(base_url=self.url, headers=BEARER, timeout=30, trust_env=False)
        self.process = None

    def start(self):
        command = [sys.executable, "-m", "damwatch", "run", "--config", self.config]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        return self

    def health(self):
        """The answer of /healthz, with its status as `code`; 0 where nothing answers."""
        if self.process.poll() is not None:
            raise RuntimeError(f"damwatch ended:\n{self.log.read_text()[-3000:]}")
        try:
            reply = self.http.get("/healthz")
        except httpx.TransportError:
            return {"code": 0, "problems": {}}
        return reply.json() | {"code": reply.status_code}

    def wait_healthy(self):
        wait_until(lambda: self.health()["code"] == 200, 180, "damwatch to be healthy")
        return self

    def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(kill=True)
        self.http.close()
