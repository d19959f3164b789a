"""Reminders at a real mail server, as answers on the page stop them and they resume."""

from damwatch.notify.delivery import DeliveryWorker
from damwatch.notify.paging import record
from damwatch.notify.reminders import follow_up
from damwatch.notify.transports import transport
from damwatch.records import DAY, HOUR, Alarm, Event
from tests.receivers import Mailbox
from tests.web.kit import NOW


def test_reminders_stop_for_a_shelf_or_an_answer_and_resume_when_that_no_longer_holds(webapp):
    with Mailbox() as box:
        webapp.start(webapp.users, receiver=box.url)
        settings, store = webapp.settings, webapp.store
        send = transport(settings.notify[0], settings)
        worker = DeliveryWorker("desk", send, store.state_dir, lambda: webapp.now)

        def mails(after):
            """The texts of those that come once so much time has passed."""
            webapp.now, had = webapp.now + after, len(box.messages)
            follow_up(store, settings.notify, webapp.now, NOW - DAY)
            worker.step(store)
            worker.settle(store, within=60)
            return [mail.get_body(["plain"]).get_content() for mail in box.messages[had:]]

        def tell(event, pages):
            alarm = Alarm("a1", "PL1", "limit", "critical", NOW, "PL1 is high", pages=pages)
            record(store, [Event(event, alarm)], settings.notify, webapp.now)

        def answer(act, **body):
            webapp.engineer.post(f"/api/alarms/a1/{act}", json=body).raise_for_status()

        tell("raised", 1)
        assert len(mails(60)) == 1
        answer("comment", comment="seen, but not taken")
        assert "Nobody has acknowledged it" in mails(HOUR)[0]

        answer("shelve", duration="4h", reason="wire being cleaned")
        answer("comment", comment="half done")
        assert mails(3.9 * HOUR) == []
        assert "shelved or out of service until now" in mails(0.2 * HOUR)[0]
        assert len(mails(HOUR)) == 1

        answer("acknowledge")
        assert mails(DAY) == []
        tell("escalated", 2)
        assert len(mails(60)) == 1
        assert "Nobody has acknowledged it" in mails(HOUR)[0]
