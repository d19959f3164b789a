"""The whole daemon, when a broker forgets it and a mail server refuses one address."""

import re

from tests.receivers import Mailbox, Webhook
from tests.running import Service
from tests.servers import wait_until
from tests.sites import Site


def test_a_lost_session_pages_once_with_its_period(tmp_path, mosquitto):
    with Webhook() as hook, Mailbox() as box:
        box.refusals["gone@example.org"] = "550 5.1.1 No such user"
        office = f'[[notify]]\nname = "office"\ndigest = "0s"\nurl = "{box.url},gone@example.org"'
        more = f'service.alarm_after = "2s"\n{office}'
        site = Site(tmp_path / "site", ["PL1"]).configure(more, hooks=[hook], broker=mosquitto)
        with Service(site.config) as service:
            service.wait_healthy()
            mosquitto.stop()
            mosquitto.forget()
            mosquitto.start()
            lost = hook.wait_for(instrument="mqtt session", kind="system", event="raised")
            refused = hook.wait_for(instrument="receiver office <gone@example.org>")
            wait_until(lambda: "gone@" in " ".join(box.subjects("engineer@example.org")))
    assert re.search(r"published from \S+ \S+ UTC to \S+ \S+ UTC are lost", lost["message"])
    assert "550 5.1.1 No such user" in refused["message"]
    assert sum("session" in each for each in box.subjects("engineer@example.org")) == 1
