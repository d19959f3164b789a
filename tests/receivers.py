"""A real webhook and mail server on loopback, and stand-ins for paging services."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import HOST, free_port, wait_until


class Webhook:
    """It answers each request with `answer(body)`, and keeps in `posts` those that it took."""

    reply = b""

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

    def take(self, request, body):
        return self.answer(body)

    def matching(self, **keys):
        return [post for post in self.posts if keys.items() <= post.items()]

    def wait_for(self, timeout=60.0, **keys):
        return wait_until(lambda: self.matching(**keys), timeout, f"a POST with {keys}")[0]


class PagerDuty(Webhook):
    """The Events API v2: a trigger opens an incident, which notifies, unless its key has one."""

    def __init__(self):
        super().__init__()
        self.incidents = []

    def take(self, request, body):
        key = body.get("dedup_key")
        found = [each for each in self.incidents if key and each["key"] == key and each["open"]]
        if body["event_action"] == "resolve":
            for incident in found:
                incident["open"] = False
        elif len(body["payload"]["summary"]) > 1024:
            return 400
        elif not found:
            self.incidents.append({"key": key, "open": True, **body["payload"]})
        return 202


class Opsgenie(Webhook):
    """The Alert API. It accepts a request before it looks for the alert, and answers with the
    request's id. Creating an alert whose alias is open only raises that one's count."""

    reply = b'{"result": "Request will be processed", "requestId": "43a29c5c"}'

    def __init__(self):
        super().__init__()
        self.incidents = []

    def take(self, request, body):
        if request.headers["Authorization"] != "GenieKey key":
            return 401
        if len(body.get("message", "")) > 130:
            return 422
        path, _, query = request.path.removeprefix("/hook").partition("?")
        alias, _, action = path[1:].partition("/")
        alias = (query == "identifierType=alias" and alias) if path else body.get("alias")
        found = [each for each in self.incidents if each["open"] and each["alias"] == alias]
        if not path and not (alias and found):
            self.incidents.append({"alias": alias, "open": True, "count": 1, **body})
        for alert in found:
            match request.command, action:
                case "POST", "":
                    alert["count"] += 1
                case "POST", "close":
                    alert["open"] = False
                case _:
                    return 404
        return 202


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server.hook
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hook.attempts.append(body)
        hook.headers.append(self.headers)
        status = hook.take(self, body)
        if status == 200:
            hook.posts.append(body)
        self._reply(status, hook.reply)

    do_PUT = do_POST

    def do_GET(self):
        self.server.hook.gets += 1
        self._reply(200)

    def _reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mailbox:
    """It answers RCPT with what `refusals` holds for an address."""

    def __init__(self, password=None):
        from aiosmtpd.controller import Controller
        from aiosmtpd.smtp import AuthResult

        def authenticate(*parts):
            return AuthResult(success=parts[-1].password.decode() == password, handled=False)

        # One list of (recipients, message), since the server's thread adds while a test reads.
        self.delivered, self.refusals, self.port = [], {}, free_port()
        self.url = f"mailto://{HOST}:{self.port}?from=damwatch@example.org&to=engineer@example.org"
        login = {"authenticator": authenticate, "auth_required": True, "auth_require_tls": False}
        self.controller = Controller(
            self, HOST, self.port, ready_timeout=60, **(login if password else {})
        )

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *_):
        self.controller.stop()

    @property
    def messages(self):
        return [message for _, message in self.delivered]

    def subjects(self, address):
        return [message["Subject"] for to, message in self.delivered if address in to]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not (refusal := self.refusals.get(address)):
            envelope.rcpt_tos.append(address)
        return refusal or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.delivered.append((envelope.rcpt_tos, message))
        return "250 OK"
