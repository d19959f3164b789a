"""Mail to several addresses, of which the server refuses some."""

import pytest

from damwatch.notify.delivery import LONGEST_RETRY, worker_for
from tests.desk.kit import Room
from tests.receivers import Mailbox

FIRST, SECOND, THIRD = (f"{name}@example.org" for name in ("engineer", "chief", "archive"))
NEWS = ["WARNING", "NOW CRITICAL", "CLEARED"]


class Office(Room):
    def __init__(self, folder, box, more):
        super().__init__(folder, {"name": "office", "url": box.url + more, "digest": "0s"})
        self.box = box
        self.restart()

    def restart(self):
        self.worker = worker_for(self.settings.notify[0], self.settings, lambda: self.now)

    def retry(self):
        for _ in range(3):
            self.now += LONGEST_RETRY
            for worker in (self.worker, *self.worker.recipients.values()):
                worker.step(self.store)
                worker.settle(self.store, within=60)

    def got(self, address):
        return [subject.split(": ")[1] for subject in self.box.subjects(address)]


@pytest.fixture(params=[f",{SECOND},{THIRD}", f"&cc={SECOND}&bcc={THIRD}"])
def office(tmp_path, request):
    with Mailbox() as box:
        yield Office(tmp_path, box, request.param)


def test_a_refused_recipient_holds_up_nobody_and_later_gets_all_in_order(office):
    office.box.refusals[SECOND] = "452 4.2.2 Mailbox full"
    for act in (office.sound, office.worsen):
        act()
        office.retry()
        office.restart()
    office.retry()
    assert office.got(FIRST) == office.got(THIRD) == NEWS[:2]
    assert office.worker.problem is None
    assert "452 4.2.2 Mailbox full" in office.worker.recipients[SECOND].problem
    office.box.refusals.clear()
    office.clear()
    office.retry()
    assert office.got(FIRST) == office.got(SECOND) == office.got(THIRD) == NEWS
    assert office.worker.recipients[SECOND].problem is None


def test_mail_that_reaches_nobody_is_the_receivers_failure(office):
    office.box.refusals = dict.fromkeys([FIRST, SECOND, THIRD], "451 4.3.0 Try later")
    office.sound()
    office.retry()
    assert office.worker.problem.count("the mail server answered: 451 4.3.0 Try later") == 1
    office.box.refusals.clear()
    office.retry()
    assert office.got(FIRST) == office.got(SECOND) == office.got(THIRD) == NEWS[:1]
