"""A real webhook and a real mail server on loopback."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import HOST, free_port, wait_until


class Webhook:
    """It answers each request with `answer(body)`, and keeps in `posts` those that it took."""

    def __init__(self, answer=lambda body: 200):
        self.answer, self.posts, self.attempts, self.headers, self.gets = answer, [], [], [], 0
        self.server = ThreadingHTTPServer((HOST, 0), _Handler)
        self.server.hook = self
        self.server.socket.listen(128)
        self.url = f"http://{HOST}:{self.server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def matching(self, **keys):
        return [post for post in self.posts if keys.items() <= post.items()]

    def wait_for(self, timeout=60.0, **keys):
        return wait_until(lambda: self.matching(**keys), timeout, f"a POST with {keys}")[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server.hook
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hook.attempts.append(body)
        hook.headers.append(self.headers)
        status = hook.answer(body)
        if status == 200:
            hook.posts.append(body)
        self._reply(status)

    def do_GET(self):
        self.server.hook.gets += 1
        self._reply(200)

    def _reply(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        from aiosmtpd.controller import Controller

        self.messages, self.port = [], free_port()
        self.url = f"mailto://{HOST}:{self.port}?from=damwatch@example.org&to=engineer@example.org"
        self.controller = Controller(self, HOST, self.port, ready_timeout=60)

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"
