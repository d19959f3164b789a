"""Real servers on free loopback ports, for the tests and the benchmarks."""

import getpass
import os
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import paho.mqtt.publish

from damwatch.demo.servers import HOST, free_port

BROKER_SETTINGS = Path(__file__).parents[1] / "deploy" / "mosquitto.conf"


def wait_until(condition, timeout=60.0, what="the condition"):
    """The first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.01)
    return value


class Server:
    """A process that keeps its port and its folder from one start to the next."""

    program = ""
    host = HOST

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.port = free_port()
        self.process = None

    @classmethod
    def executable(cls):
        """Where the program is, or None. Debian puts Mosquitto outside a user's PATH."""
        return shutil.which(cls.program) or shutil.which(cls.program, path="/usr/sbin")

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.executable(), *self.arguments()], stdout=log, stderr=log, cwd=self.folder
            )
        try:
            wait_until(self._up, what=f"{self.program} to start")
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def stop(self, kill=False):
        # Mosquitto can miss a SIGTERM that comes just after it has opened its port.
        while self.process and self.process.poll() is None:
            self.process.kill() if kill else self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
        self.process = None

    def restart(self, kill=False):
        self.stop(kill)
        return self.start()

    def arguments(self):
        raise NotImplementedError

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def _up(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.program} ended:\n{self.log.read_text()[-2000:]}")
        return self.answers()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(kill=True)


class Mosquitto(Server):
    """A broker with the settings of deploy/mosquitto.conf, and then the lines given."""

    program = "mosquitto"

    def __init__(self, folder, settings="allow_anonymous true"):
        super().__init__(folder)
        self.settings = settings

    def arguments(self):
        lines = [
            BROKER_SETTINGS.read_text(),
            f"user {getpass.getuser()}",  # started by root, it would become another user
            f"persistence_location {self.folder}/",
            f"listener {self.port} {HOST}",
            self.settings,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        return ["-c", "mosquitto.conf"]

    def forget(self):
        """Lose the sessions and retained messages of a stopped broker."""
        (self.folder / "mosquitto.db").unlink(missing_ok=True)

    def publish(self, topic, *payloads, retain=False, **login):
        """Returns once the broker has acknowledged every payload."""
        messages = [(topic, payload, 1, retain) for payload in payloads]
        paho.mqtt.publish.multiple(messages, HOST, self.port, **login)


class Quotas(socketserver.ThreadingTCPServer):
    """Stands before a broker, and hangs up on a client that passes a limit, as hosted brokers do.

    AWS IoT Core takes 8 topics in a packet. It reads those of MQTT 3.1.1 only.
    """

    daemon_threads = True

    def __init__(self, broker, unacknowledged=100, topics=8):
        super().__init__((HOST, 0), _Relay)
        self.broker, self.unacknowledged, self.topics = broker, unacknowledged, topics
        self.port, self.breaches = self.server_address[1], 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    PUBLISH, PUBACK, SUBSCRIBE, UNSUBSCRIBE = 3, 4, 8, 10

    def handle(self):
        self.published = self.acknowledged = 0
        with socket.create_connection((HOST, self.server.broker.port)) as broker:
            threading.Thread(target=self.answer, args=[broker], daemon=True).start()
            for kind, head, body in _packets(self.request):
                self.published += kind == self.PUBLISH
                if self.breaches(kind, body):
                    self.server.breaches += 1
                    break
                broker.sendall(head + body)
            broker.shutdown(socket.SHUT_RDWR)

    def answer(self, broker):
        with suppress(OSError):
            for kind, head, body in _packets(broker):
                self.acknowledged += kind == self.PUBACK
                self.request.sendall(head + body)

    def breaches(self, kind, body):
        topics, place = 0, 2
        while kind in (self.SUBSCRIBE, self.UNSUBSCRIBE) and place < len(body):
            place += 2 + int.from_bytes(body[place : place + 2]) + (kind == self.SUBSCRIBE)
            topics += 1
        waiting = self.published - self.acknowledged
        return topics > self.server.topics or waiting > self.server.unacknowledged


def _packets(connection):
    """The type, fixed header and rest of each MQTT packet."""
    with suppress(OSError), connection.makefile("rb") as stream:
        while len(head := stream.read(2)) == 2:
            while head[-1] & 128:
                head += stream.read(1) or b"\0"
            length = sum((byte & 127) << 7 * place for place, byte in enumerate(head[1:]))
            yield head[0] >> 4, head, stream.read(length)


class Influx(Server):
    """InfluxDB 1.x. The lines given go into its [http] table."""

    program = "influxd"

    def __init__(self, folder, settings=""):
        super().__init__(folder)
        self.settings = settings
        self.url = f"http://{HOST}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def arguments(self):
        (self.folder / "influxdb.conf").write_text(f"""
            reporting-enabled = false
            reporting-disabled = true
            bind-address = "{HOST}:{free_port()}"
            [meta]
            dir = "{self.folder}/meta"
            [data]
            dir = "{self.folder}/data"
            wal-dir = "{self.folder}/wal"
            query-log-enabled = false
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{HOST}:{self.port}"
            log-enabled = false
            {self.settings}
        """)
        return ["run", "-config", "influxdb.conf"]

    def query(self, statement, database=""):
        """The rows of the answer, as dictionaries. Times are in milliseconds."""
        reply = self.http.post("/query", data={"q": statement, "db": database, "epoch": "ms"})
        result = reply.raise_for_status().json()["results"][0]
        if "error" in result:
            raise RuntimeError(result["error"])
        return [
            dict(zip(series["columns"], row, strict=True))
            for series in result.get("series", [])
            for row in series.get("values", [])
        ]

    def create(self, database):
        # The default shard spans a week, and years of them are slow to make.
        self.query(f'CREATE DATABASE "{database}" WITH SHARD DURATION 520w NAME "autogen"')
        return database

    def write(self, database, lines, precision="s"):
        """Write lines of the line protocol."""
        parameters = {"db": database, "precision": precision}
        self.http.post("/write", params=parameters, content="\n".join(lines)).raise_for_status()


def required(server):
    """The server's class, if its program is installed. Under CI it must be."""
    import pytest

    if not server.executable():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{server.program} is not installed")
    return server
