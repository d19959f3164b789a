"""Firefox as users install it, driven over WebDriver BiDi. Playwright needs a build of its own."""

import json
import os
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.servers import HOST, free_port, wait_until
from tests.web.kit import BROWSER_ZONE, PHONE, program

# With no names resolved, none of its background services reaches another host.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "focusmanager.testmode": True}


class Tab:
    def __init__(self, socket):
        self.socket, self.ids, self.errors = socket, count(1), []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("browsingContext.setViewport", context=self.context, viewport=PHONE)

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120)))["type"] == "event":
            if reply["params"]["type"] == "javascript" and reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        """The value of an expression, if that is a text, a number or a truth."""
        target = {"context": self.context}
        found = self.call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"].get("value")

    def wait_for(self, expression):
        return wait_until(lambda: self.evaluate(expression), what=expression)

    def type(self, keys, into=None):
        if into:
            self.evaluate(f"document.querySelector({json.dumps(into)}).focus()")
        presses = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": presses}
        self.call("input.performActions", context=self.context, actions=[keyboard])


@contextmanager
def firefox(profile):
    """A tab of a phone's width, in which no script may fail."""
    path, port = program("firefox-esr"), free_port()
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [path, "--headless", "--profile", profile, f"--remote-debugging-port={port}"]
    environment = os.environ | {"TZ": BROWSER_ZONE, "HOME": str(profile), "LC_ALL": "en_US.UTF-8"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "about:blank"], env=environment, **quiet) as process:
        try:
            wait_until((profile / "WebDriverBiDiServer.json").exists, 120, "Firefox to start")
            address = f"ws://{HOST}:{port}/session"
            with connect(address, proxy=None, open_timeout=120, ping_interval=None) as socket:
                yield (tab := Tab(socket))
                assert tab.errors == []
        finally:
            process.terminate()
