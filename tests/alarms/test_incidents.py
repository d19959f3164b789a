import random
from dataclasses import replace

import pytest

from damwatch.alarms.finding import Finding
from damwatch.alarms.open_alarms import OpenAlarms
from damwatch.alarms.reconcile import withdraw
from damwatch.dam import Dam
from damwatch.records import DAY, HOUR, Reading
from tests.rig import MIDDLE, TOP, Rig, day, days, moved

STATIONS = {f"{line}{n}": {"line": line} for line in "ABC" for n in (1, 2)}
OTHERS = {"PZ1": {"unit": "m", "neighbours": ["PZ2"]}, "PZ2": {"unit": "m"}, "J1": {}, "J2": {}}
DAM = Dam(loads={"level": "pool"}, instruments=STATIONS | OTHERS | {"sum": {"sum": ["J1", "J2"]}})


class Book(OpenAlarms):
    def __init__(self):
        super().__init__("dam", [], {})
        self.stored = {}

    def happen(self, story):
        """Such as "A1 jump 3 9": the instrument, the kind, and the days of its start and end."""
        name, kind, *times = story.split()
        family = "behaviour" if kind in ("jump", "drift") else kind
        self.sound(name, family, Finding(kind, "warning", "", float(times[0]) * DAY))
        self.save()
        for end in times[1:]:
            self.clear(name, family, float(end) * DAY)
        return self.save()

    def save(self):
        self.group_into_incidents(DAM, lambda _: self.stored.values())
        self.stored |= self.drain()[1]
        return self

    def groups(self):
        alarms = sorted(self.stored.values(), key=lambda alarm: alarm.instrument)
        own = ([a.instrument for a in alarms if a.incident == b.incident] for b in alarms)
        return sorted({" ".join(names) for names in own})


def after(stories):
    book = Book()
    for story in stories:
        book.happen(story)
    return book


@pytest.mark.parametrize(
    ("stories", "groups"),
    [
        ("A1 jump 0, A2 drift 90", ["A1 A2"]),
        ("A1 jump 0 5, A2 jump 6", ["A1", "A2"]),
        ("A1 jump 0, A1 limit 40", ["A1 A1"]),
        ("A1 jump 0, B1 jump 1, C1 jump 3", ["A1 B1", "C1"]),
        ("A1 drift 0, B1 drift 25, C1 jump 40", ["A1 B1", "C1"]),
        ("A1 jump 0, PZ1 jump 0, PZ2 jump 20", ["A1", "PZ1 PZ2"]),
        ("J1 jump 0, J2 jump 20", ["J1", "J2"]),
        ("J1 jump 0, sum limit 20", ["J1 sum"]),
        ("A1 sensor 0, B1 sensor 0, A2 jump 0, C1 sensor 5", ["A1 B1", "A2", "C1"]),
        ("A1 jump 0, B1 jump 0 20, B2 jump 10", ["A1 B1 B2"]),
        ("mqtt system 0, disk system 0", ["disk", "mqtt"]),
    ],
)
def test_what_is_one_event_whatever_the_order_of_arrival(stories, groups):
    stories = stories.split(", ")
    for seed in range(8):
        assert after(random.Random(seed).sample(stories, len(stories))).groups() == groups


def test_the_id_is_the_same_whichever_station_of_a_scan_comes_first():
    stories = ["A1 jump 0", "B1 jump 0"]
    books = after(stories), after(stories[::-1])
    assert len({alarm.incident for book in books for alarm in book.alarms()}) == 1


def test_an_incident_keeps_its_id_when_an_earlier_alarm_comes_late():
    book = after(["A1 jump 5"])
    (first,) = book.alarms()
    assert {alarm.incident for alarm in book.happen("A2 jump 0").alarms()} == {first.incident}


def test_alarms_that_only_a_withdrawn_one_joined_come_apart():
    book = after(["A1 jump 0", "B1 jump 0", "B2 jump 10"])
    withdraw(book, book.get("B1", "behaviour"))
    assert len({alarm.incident for alarm in book.save().alarms()}) == 2


def test_a_line_that_moves_is_one_incident_in_every_webhook():
    rig = Rig(TOP, MIDDLE).feed(moved(moved(days(1, 6), 3, 6, 9), 5, 6, 9, MIDDLE))
    pages = [notice.alarm.as_json() for notice in rig.pages("bound", "jump")]
    assert {page["instrument"] for page in pages} == {TOP, MIDDLE}
    assert len({page["incident"] for page in pages}) == 1
    alarm = rig.behaviour[0]
    assert replace(alarm, incident="").incident == alarm.id  # as release 0.1.0 stored it


def test_a_dead_logger_is_one_incident_and_an_earlier_silence_another():
    every = {"fast": 1, "slow": 6, "broken": 1, "reservoir": 1, "air": 1}
    rig = Rig("fast", "slow", "broken", trained=False, years=0.1)
    for hour in range(1, 100):
        read = [n for n in every if hour % every[n] == 0 and hour < (30 if n == "broken" else 70)]
        now = day(0) + hour * HOUR
        rig.feed([Reading(name, now, 1850 + hour % 7 / 10) for name in read], now).wait(HOUR / 2)
    incidents = {a.instrument: a.incident for a in rig.of("silent") if a.cleared_at is None}
    assert incidents.keys() == every.keys()
    assert incidents.pop("broken") not in incidents.values()
    assert len(set(incidents.values())) == 1
