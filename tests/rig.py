"""An engine with trained models on a simulated dam, and ways to spoil its readings."""

import shutil
import weakref
from functools import cache
from tempfile import TemporaryDirectory

from damwatch.config import Settings
from damwatch.config.training import Training
from damwatch.demo.simulate import START, simulate
from damwatch.desk.acts import Desk
from damwatch.judging.engine import Engine
from damwatch.judging.models import ModelCache
from damwatch.records import BEHAVIOUR, DAY, YEAR, Reading
from damwatch.store import Deployment, Store
from damwatch.training.fit import fit
from damwatch.training.history import Archive

TRAINED = START + 6 * 365 * DAY
QUICK = Training(budget=0.1, members=(), combiners=("linear",), jobs=1)
TOP, MIDDLE, FOOT = "PL13-1", "PL13-2", "PL13-3"
LOADS = "reservoir", "air"


@cache
def simulation():
    return simulate(8, seed=4)


@cache
def history(name=TOP, until=TRAINED):
    past = simulation().readings(end=until)
    return Archive(simulation().dam, past).record(name, past)


@cache
def model(name=TOP):
    return fit(history(name), QUICK)


def day(number):
    return TRAINED + number * DAY


def days(first, last):
    return simulation().readings(day(first - 1), day(last))


def changed(readings, channel, first, last, change):
    """`change(value, days since first)` gives the channel's new value, or None for no reading."""
    for reading in readings:
        if reading.channel == channel and day(first) <= reading.time <= day(last):
            reading = reading._replace(
                value=change(reading.value, (reading.time - day(first)) / DAY)
            )
        if reading.value is not None:
            yield reading


def moved(readings, first, last, amount, channel=TOP):
    return list(changed(readings, channel, first, last, lambda value, _: value + amount))


def series(values, every=DAY, channel=TOP):
    return [Reading(channel, day(0) + every * n, value) for n, value in enumerate(values, 1)]


def level(first, last, size):
    return dict.fromkeys(range(first, last + 1), size)


@cache
def sound_verdicts(name=TOP):
    return Rig(name).feed(days(1, 720)).verdicts


def on_expected(count, residuals=(), name=TOP):
    """Days on which the instrument reads as expected, but for `residuals[day]` deviations."""
    rows, residuals = iter(sound_verdicts(name)), dict(residuals)

    def value(_, since):
        verdict = next(rows)
        deviation = (verdict.upper - verdict.expected) / 2.576
        return verdict.expected + deviation * residuals.get(round(since) + 1, 0)

    return list(changed(days(1, count), name, 1, count, value))


@cache
def _template(names, years):
    """A state folder in which the loads of the last years of training are stored and judged."""
    folder = TemporaryDirectory()
    past = simulation().readings(TRAINED - years * YEAR, TRAINED)
    with Store(folder.name) as store:
        store.add([r for r in past if r.channel in LOADS], now=0, imported=True)
        for name in names:
            deploy(store, name, model(name), model(name), now=0)
        store.set_cursor("scored", str(store.last_reading()))
    return folder


@cache
def _whole_line():
    """The same with all three stations' last years, so that each is compared with the others."""
    rig = Rig(TOP, MIDDLE, FOOT)
    past = simulation().readings(TRAINED - 4 * YEAR, TRAINED)
    rig.feed([r for r in past if r.channel not in LOADS], imported=True).store.close()
    return rig._folder


def deploy(store, name, active, baseline, now):
    for each in active, baseline:
        if not store.model_path(each.version).exists():
            each.save(store.model_path(each.version))
        store.add_model(each.version, name, each.record._asdict(), "first", now=now)
    deployment = Deployment(active.version, baseline.version)
    store.deploy(name, deployment, who="engineer", reason="test", now=now)


class Rig:
    """The engine on a store of its own, with a webhook's outbox, on clocks that the test moves."""

    def __init__(self, *names, trained=True, loads=None, others=None, years=7, **instrument):
        self.names, self._folder = names or (TOP,), TemporaryDirectory()
        own = self.names if trained else ()
        template = _whole_line() if years is None else _template(own, years)
        shutil.copytree(template.name, self._folder.name, dirs_exist_ok=True)
        self._loads, self._others = loads or {}, others or {}
        self.configure(**instrument).store = Store(self._folder.name)
        self.store.db.execute("PRAGMA synchronous = OFF")
        weakref.finalize(self, self.store.close)
        self.now, self.cache = TRAINED, ModelCache()
        self.restart()

    @classmethod
    def whole_line(cls, **settings):
        return cls(TOP, MIDDLE, FOOT, years=None, **settings)

    def configure(self, **instrument):
        """New settings, which the next restart takes."""
        own = {name: {"line": "PL13", "axis": "radial"} | instrument for name in self.names}
        self.settings = Settings.model_validate(
            {
                "site": {"name": "dam", "state_dir": self._folder.name},
                "loads": {"level": "reservoir", "temperature": "air", **self._loads},
                "instruments": own | self._others,
                "notify": [{"name": "hook", "url": "http://127.0.0.1:9/"}],
            }
        )
        self.dam = self.settings.dam
        return self

    def restart(self, work=True):
        self.engine = Engine(self.dam, self.settings.notify, self.store, self.cache)
        self.uptime = 0.0
        return self.work() if work else self

    def work(self):
        while self.engine.step(self.now, self.uptime):
            pass
        assert not self.engine.failure
        return self

    def feed(self, readings, received=None, imported=False):
        """They are received at the time of the newest, which takes no time by the uptime."""
        readings = list(readings)
        self.now = received or max([self.now, *(reading.time for reading in readings)])
        self.store.add(readings, now=self.now, imported=imported)
        return self.work()

    def wait(self, seconds):
        self.now, self.uptime = self.now + seconds, self.uptime + seconds
        return self.work()

    def deploy(self, active, baseline, name=TOP):
        deploy(self.store, name, active, baseline, self.now)
        return self.work()

    @property
    def desk(self):
        return Desk(self.dam, self.store, "engineer", self.now)

    @property
    def verdicts(self):
        own = (v for name in self.dam.instruments for v in self.store.verdicts(name, TRAINED + 1))
        return sorted(own, key=lambda verdict: verdict.time)

    def pages(self, *kinds):
        """What the webhook is owed, oldest first."""
        notices = (self.store.notice(owed.notice, "hook") for owed in self.store.unsent("hook"))
        return [notice for notice in notices if not kinds or notice.alarm.kind in kinds]

    def paged(self, *kinds):
        """Each page's event, and the day of its newest reading."""
        return [(n.event, number(n.alarm.latest["time"])) for n in self.pages(*kinds)]

    def of(self, *kinds):
        """The alarms of these kinds, or all but the silent ones."""
        return [
            a for a in self.store.alarms() if a.kind in kinds or not (kinds or a.kind == "silent")
        ]

    @property
    def behaviour(self):
        return self.of(*BEHAVIOUR)

    def story(self, *kinds):
        """Each alarm's kind and severity, and the days on which it was raised and cleared."""
        alarms = self.of(*kinds)
        return [(a.kind, a.severity, number(a.raised_at), number(a.cleared_at)) for a in alarms]

    def verdict(self, on, name=TOP):
        (verdict,) = self.store.verdicts(name, day(on), day(on))
        return verdict


def bare(**loads):
    """With no model, and a level gauge that has no past."""
    return Rig(trained=False, loads={"level": "pool", "temperature": None, **loads})


def number(time):
    return None if time is None else round((time - TRAINED) / DAY)
