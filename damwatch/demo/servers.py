"""The demo's MQTT broker and webhook receiver."""

import asyncio
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import SimpleQueue
from typing import Any

HOST = "127.0.0.1"


def free_port(preferred: int = 0) -> int:
    try:
        with socket.create_server((HOST, preferred)) as probe:
            return probe.getsockname()[1]
    except OSError:
        return free_port()


def start_broker() -> int:
    """Returns its port. It runs until the process ends, and persists nothing."""
    from amqtt.broker import Broker

    port, loop = free_port(), asyncio.new_event_loop()
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> None:
        await Broker(settings).start()

    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(start(), loop).result()
    return port


def start_receiver() -> tuple[str, SimpleQueue[dict[str, Any]]]:
    """A webhook's URL, and what it receives."""
    received: SimpleQueue[dict[str, Any]] = SimpleQueue()

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer((HOST, 0), Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{HOST}:{server.server_port}/", received
