"""A small dam with its desk and its outbox, on a clock that the test moves."""

from dataclasses import replace
from math import inf, sin

from damwatch.config import Settings
from damwatch.desk.acts import Desk
from damwatch.desk.handling import handling
from damwatch.notify import paging
from damwatch.notify.reminders import follow_up
from damwatch.records import DAY, YEAR, Alarm, Event, Reading, Tenure, Verdict
from damwatch.store import Deployment, Store

NOW = 1_700_000_000.0
LINE = {"line": "A", "axis": "radial"}


def settings(state_dir, *receivers):
    """Each receiver is its keys; without any, there is one webhook named first."""
    notify = [{"url": "http://127.0.0.1/"} | keys for keys in receivers or [{"name": "first"}]]
    tables = {
        "site": {"name": "Möhne", "state_dir": str(state_dir), "timezone": "Europe/Berlin"},
        "loads": {"level": "reservoir", "temperature": "air"},
        "instruments": {"PL1": LINE, "PL2": LINE, "PZ1": {}, "crest": {"sum": ["PL1", "PL2"]}},
        "notify": notify,
    }
    return Settings.model_validate(tables)


class Room:
    def __init__(self, state_dir, *receivers):
        self.settings, self.store = settings(state_dir, *receivers), Store(state_dir)
        self.now, self.started = NOW, NOW - DAY

    @property
    def desk(self):
        return Desk(self.settings.dam, self.store, "engineer", self.now)

    def sound(self, alarm_id="a", name="PL1", kind="jump", severity="warning", **fields):
        self.tell(
            "raised", Alarm(alarm_id, name, kind, severity, self.now, f"{name} moved", **fields)
        )

    def worsen(self, alarm_id="a", **fields):
        self.tell("escalated", replace(self.store.alarm(alarm_id), severity="critical", **fields))

    def clear(self, alarm_id="a"):
        self.tell("cleared", replace(self.store.alarm(alarm_id), cleared_at=self.now))

    def tell(self, event, alarm, imported=False):
        paging.record(self.store, [Event(event, alarm, imported)], self.settings.notify, self.now)

    def state(self, alarm_id="a"):
        return handling(self.store, self.store.alarm(alarm_id), self.now).state

    def pages(self, after=0.0):
        """What goes out once that much time has passed, each as "receiver event"."""
        self.now += after
        follow_up(self.store, self.settings.notify, self.now, self.started)
        self.notices = []
        for receiver in self.settings.notify:
            for owed in self.store.unsent(receiver.name):
                self.notices.append(self.store.notice(owed.notice, receiver.name))
                self.store.mark_sent(owed.notice, receiver.name, now=self.now)
        return [f"{notice.receiver} {notice.event}" for notice in self.notices]


def fill(store, names=("PL1", "PL2"), days=400, drift=2.0):
    """Daily verdicts and loads up to NOW. The first instrument drifts by so much a year."""
    times = [NOW - day * DAY for day in reversed(range(days))]
    for place, name in enumerate(names):
        moved = [(t, (t - times[0]) / YEAR * drift * (place == 0)) for t in times]
        store.add_verdicts(verdict(name, t, 30 + 5 * sin(t / YEAR * 6.3), m) for t, m in moved)
        store.add_model(f"{name}-1", name, {}, "first", now=times[0])
        first = Deployment(f"{name}-1", f"{name}-1")
        store.deploy(name, first, who="operator", reason="first model", now=times[0])
        store.add_tenure(name, Tenure(-inf, *first[:2], 0, times[0]))
    loads = [
        Reading(channel, t, 200 + sin(t / YEAR)) for t in times for channel in ("reservoir", "air")
    ]
    store.add(loads, now=NOW, cursor=("scored", str(store.last_reading() + len(loads))))


def verdict(name, time, expected, residual, quality="good"):
    band = expected, expected - 1, expected + 1, expected
    return Verdict(name, time, expected + residual, *band, residual, quality, f"{name}-1", 0)
