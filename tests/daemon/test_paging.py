"""People and the daemon, as a real process."""

from damwatch.cli import main
from tests.receivers import Mailbox, Webhook
from tests.running import Service
from tests.servers import wait_until


def about(hook):
    return [(post["id"], post["event"]) for post in hook.matching(instrument="PL13-1")]


def test_an_acknowledged_alarm_outlives_a_kill_and_pages_nobody_again_until_it_clears(site, days):
    with Webhook() as duty, Webhook() as chief, Mailbox() as box:
        more = f"""
            [[notify]]
            name = "duty"
            url = "{duty.url}"
            remind.critical = "300ms"
            [[notify]]
            name = "chief"
            url = "{chief.url}"
            after = "300ms"
            [[notify]]
            name = "engineer"
            url = "{box.url}"
            instruments = ["PL13-1"]
            kinds = ["behaviour"]
        """
        site.configure(f"instruments.marker.critical.high = 1\n{more}")
        with site.store() as store, Service(site.config) as service:
            store.add(days(1, 25), now=days(25, 25)[0].time)
            service.wait_healthy()
            alarm = duty.wait_for(instrument="PL13-1", event="reminder", severity="critical")["id"]
            chief.wait_for(id=alarm, event="raised")
            wait_until(lambda: box.messages)
            assert any(part.get_content_type() == "image/png" for part in box.messages[0].walk())

            assert main(["acknowledge", alarm, "--config", str(site.config)]) == 0
            wait_until(lambda: all(each.sent for each in store.deliveries(alarm)))
            service.stop(kill=True)
            before, mails = (about(duty), about(chief)), len(box.messages)

            # A reminder about another alarm shows that the new daemon has done its rounds.
            service.start().wait_healthy()
            assert main(["enter", "marker", "2", "--config", str(site.config)]) == 0
            duty.wait_for(instrument="marker", event="reminder")
            assert (about(duty), about(chief)) == before
            assert len(box.messages) == mails

            store.add(days(26, 60), now=days(60, 60)[0].time)
            wait_until(lambda: box.messages[mails:])
            for hook, earlier in zip((duty, chief), before, strict=True):
                hook.wait_for(id=alarm, event="cleared")
                assert [each for each in about(hook)[len(earlier) :] if each[0] == alarm] == [
                    (alarm, "cleared")
                ]
            assert [act.act for act in store.audit(alarm)] == ["acknowledge"]
