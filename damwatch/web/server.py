"""Serves the application on a socket that outlives it, so that a reload refuses no request."""

import asyncio
import os
import socket
import threading

import uvicorn
from fastapi import FastAPI


class WebServer:
    name = "web"
    problem = None

    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        self._app, self._listener = app, listener

    def run(self, stop: threading.Event) -> None:
        asyncio.run(self._serve(stop))

    async def _serve(self, stop: threading.Event) -> None:
        config = uvicorn.Config(
            self._app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # forwarded headers are not trusted
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([_as_tcp(self._listener)]))
        while not serving.done():
            server.should_exit = stop.is_set()
            await asyncio.wait([serving], timeout=0.1)
        serving.result()


def _as_tcp(listener: socket.socket) -> socket.socket:
    """asyncio sets TCP_NODELAY only on sockets marked as TCP. Without it, a reply takes 40 ms."""
    copy = os.dup(listener.fileno())
    return socket.socket(listener.family, listener.type, socket.IPPROTO_TCP, copy)
