import pytest

from damwatch.config.service import Receiver
from damwatch.notify import paging
from damwatch.records import Alarm, Event
from damwatch.store import Store

DESK = [Receiver(name="desk", url="http://127.0.0.1/")]


def events(story):
    """An event is live, unless its name ends with a star."""
    severity = "warning"
    for step in story.split():
        name = step.rstrip("*")
        severity = "critical" if name == "escalated" else severity
        alarm = Alarm(
            "a", "PL1", "limit", severity, 1.0, "high", 2.0 if name == "cleared" else None
        )
        yield Event(name, alarm, imported=step.endswith("*"))


def queued(store):
    return [store.notice(owed.notice, "desk") for owed in store.unsent("desk")]


@pytest.mark.parametrize(
    ("story", "pages"),
    [
        ("raised updated escalated cleared", "raised escalated cleared"),
        ("raised* escalated* cleared*", ""),
        ("raised* escalated* updated*", "raised"),
        ("raised* cleared", ""),
        ("raised* escalated", "raised"),
        ("raised escalated*", "raised escalated"),
        ("raised escalated* cleared*", "raised cleared"),
    ],
)
def test_people_hear_of_what_is_open_and_of_the_end_of_what_they_heard(tmp_path, story, pages):
    with Store(tmp_path) as store:
        paging.record(store, events(story), DESK, 0)
        paging.release(store, DESK, 0)
        paging.release(store, DESK, 0)
        assert [notice.event for notice in queued(store)] == pages.split()


def test_an_import_pages_with_the_alarm_as_it_stands_at_the_end(tmp_path):
    with Store(tmp_path) as store:
        paging.record(store, events("raised* escalated*"), DESK, 0)
        assert queued(store) == []
    with Store(tmp_path) as restarted:
        paging.release(restarted, DESK, 0)
        assert [notice.alarm.severity for notice in queued(restarted)] == ["critical"]


def test_notices_sent_from_memory_are_those_that_are_stored_later(tmp_path):
    story = list(events("raised updated escalated cleared"))
    with Store(tmp_path) as store:
        early = list(paging.preview(store, story, DESK))
        paging.record(store, story, DESK, 0)
        assert early == queued(store)
        assert len({notice.id for notice in early}) == 3
