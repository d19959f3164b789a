import pytest

from damwatch.desk import overview
from damwatch.desk.summary import summary
from tests.desk.kit import fill, verdict


def said(room, watched=True):
    rows = overview.instruments(room.settings.dam, room.store, room.now)
    return summary(overview.listed(room.store, room.now), rows, watched)[:2]


@pytest.fixture(autouse=True)
def _sound(room):
    fill(room.store, list(room.settings.instruments), days=3, drift=0)


def test_alarms_that_have_ended_unanswered_leave_the_dam_normal(room):
    room.sound(severity="critical")
    assert said(room) == said(room, False) == ("critical", "The dam is in alarm: critical")
    room.clear()
    assert said(room) == ("normal", "The dam is not in alarm")
    assert said(room, False) == ("not fully watched", "Whether the dam is in alarm is unknown")


def test_a_critical_gauge_is_critical_and_is_not_called_a_movement(room):
    room.sound("g", "reservoir", "loads", "critical")
    state, answer = said(room)
    assert (state, "monitoring is in critical alarm" in answer) == ("critical", True)
    room.sound()
    assert said(room) == ("critical", "The dam is in alarm: warning")


def test_silence_is_never_normal(room):
    room.now += 1e7
    assert said(room) == ("not fully watched", "No alarm is open, but the dam is not fully watched")


def test_a_reading_that_waits_for_the_next_to_confirm_it_is_not_normal(room):
    room.store.add_verdicts([verdict("PL1", room.now + 1, 30, 0.9, "suspect")])
    assert said(room)[0] == "normal"
    room.store.add_verdicts([verdict("PL1", room.now + 2, 30, 9, "suspect")])
    assert said(room) == ("suspect", "No alarm is open, but a reading is suspect")
