import logging
import threading
from math import nan

import pytest

from damwatch.config.service import Receiver
from damwatch.notify.endpoint import Undelivered
from damwatch.notify.transports import transport
from damwatch.records import Alarm
from damwatch.store.outbox import Notice
from tests.desk.kit import settings
from tests.receivers import Mailbox, Webhook
from tests.servers import free_port


def send(url, instrument="PL1", **keys):
    alarm = Alarm("a", instrument, "bound", "critical", 0.0, f"{instrument} is <b>far</b> & high")
    alarm.attributions, alarm.lower = {"level": 9.1}, nan
    deliver = transport(Receiver(name="desk", url=url, **keys), settings("no-such-folder"))
    deliver(Notice("n", "desk", "raised", alarm))


def test_a_webhook_gets_the_alarm_as_strict_json_with_its_event():
    with Webhook() as hook:
        send(hook.url)
    wanted = {"id": "a", "event": "raised", "notice": "n", "site": "Möhne", "lower": None}
    assert hook.matching(**wanted, raised_at="1970-01-01T00:00:00+00:00")
    assert hook.headers[0]["Idempotency-Key"] == "n"


def test_a_redirect_is_no_delivery():
    with Webhook(lambda body: 302) as hook, pytest.raises(Undelivered, match="HTTP 302"):
        send(hook.url)


def test_a_receiver_that_never_answers_times_out():
    over = threading.Event()
    with Webhook(lambda body: over.wait(60) and 200) as hook:
        with pytest.raises(Undelivered, match="in time"):
            send(hook.url, timeout="50ms")
        over.set()


def test_mail_carries_the_sentence_and_names_stay_text():
    with Mailbox() as box:
        send(box.url, instrument="PL1\r\nBcc: other@example.org")
    (message,) = box.messages
    assert message["Subject"].startswith("Möhne: CRITICAL: PL1 Bcc")
    assert message["Bcc"] is None
    body = message.get_body(["plain"]).get_content()
    assert "is <b>far</b> & high." in body
    assert "is &lt;b&gt;far&lt;/b&gt; &amp; high." in message.get_body(["html"]).get_content()


@pytest.mark.parametrize(
    "url",
    [
        "http://user:hunter2@127.0.0.1:{}/hunter2?key=hunter2",
        "json://user:hunter2@127.0.0.1:{}/hunter2",
        "mailto://user:hunter2@127.0.0.1:{}?from=a@example.org&to=b@example.org",
    ],
)
def test_a_failure_shows_no_part_of_the_url(url, caplog):
    with caplog.at_level(logging.INFO), pytest.raises(Undelivered, match=r"(?i)connect") as failure:
        send(url.format(free_port()))
    assert "hunter2" not in f"{failure.value} {caplog.text}"


@pytest.mark.filterwarnings("ignore:Requiring AUTH")
@pytest.mark.parametrize(
    ("scheme", "login", "refusal", "cause"),
    [
        ("mailto", "dam:hunter2@", "", "refused the login: 535 5.7.8 Authentication credentials"),
        ("mailto", "", "", "refused the login: 530 5.7.0 Authentication required"),
        ("mailto", "dam:right@", "550 5.1.1 No such user", "answered: 550 5.1.1 No such user$"),
        ("mailtos", "dam:right@", "", "STARTTLS extension not supported"),
    ],
)
def test_a_mail_failure_gives_its_cause(caplog, scheme, login, refusal, cause):
    with Mailbox(password="right") as box, caplog.at_level(logging.INFO):
        box.refusals["engineer@example.org"] = refusal
        with pytest.raises(Undelivered, match=cause) as failure:
            send(box.url.replace("mailto://", f"{scheme}://{login}"))
    assert "hunter2" not in f"{failure.value} {caplog.text}"


def test_mail_to_no_valid_address_is_no_delivery():
    with Mailbox() as box, pytest.raises(Undelivered, match="no valid address"):
        send(box.url.replace("engineer@example.org", "engineer"))
