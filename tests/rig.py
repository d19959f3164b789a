"""A monitor with trained models on a simulated dam, and ways to spoil its readings."""

import json
from functools import cache

from damwatch.config.training import Training
from damwatch.dam import Dam
from damwatch.demo.simulate import START, simulate
from damwatch.monitor import Monitor
from damwatch.records import BEHAVIOUR, DAY
from damwatch.training.fit import fit
from damwatch.training.history import Archive

TRAINED = START + 6 * 365 * DAY
QUICK = Training(budget=0.1, members=(), combiners=("linear",), jobs=1)
TOP, MIDDLE, FOOT = "PL13-1", "PL13-2", "PL13-3"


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


def on_expected(count, residuals=(), name=TOP):
    """Days on which the instrument reads as expected, but for `residuals[day]` deviations."""
    rows, residuals = iter(Rig(name).feed(days(1, count)).verdicts), dict(residuals)

    def value(_, since):
        verdict = next(rows)
        deviation = (verdict.upper - verdict.expected) / 2.576
        return verdict.expected + deviation * residuals.get(round(since) + 1, 0)

    return list(changed(days(1, count), name, 1, count, value))


class Rig:
    """It stores what the monitor hands over as the daemon does, and can restart from that."""

    def __init__(self, *names, trained=True, loads=None, **instrument):
        self.names, self.trained = names or (TOP,), trained
        self.dam = Dam.model_validate(
            {
                "loads": {"level": "reservoir", "temperature": "air", **(loads or {})},
                "instruments": {
                    name: {"line": "PL13", "axis": "radial"} | instrument for name in self.names
                },
            }
        )
        self.loads = [
            r for r in simulation().readings(end=TRAINED) if r.channel in ("reservoir", "air")
        ]
        self.states, self.alarms, self.events, self.verdicts, self.count = {}, {}, [], [], 0
        self.restart()

    def restart(self):
        opened = [alarm for alarm in self.alarms.values() if alarm.cleared_at is None]
        self.monitor = Monitor(self.dam, json.loads(json.dumps(self.states)), opened, self.loads)
        for name in self.names if self.trained else ():
            self.monitor.deploy(name, model(name), model(name))
        return self

    def feed(self, readings, received=None):
        numbered = [
            reading._replace(id=number, received=received or reading.time)
            for number, reading in enumerate(readings, self.count + 1)
        ]
        self.count += len(numbered)
        self.loads += [r for r in numbered if r.channel in ("reservoir", "air")]
        self.monitor.observe(numbered)
        return self.collect()

    def tick(self, now, started=0):
        self.monitor.tick(now, started)
        return self.collect()

    def collect(self):
        changes = self.monitor.drain()
        self.verdicts += changes.verdicts
        self.events += changes.events
        self.states |= changes.states
        self.alarms |= {event.alarm.id: event.alarm for event in changes.events}
        return self

    def of(self, *kinds):
        return [alarm for alarm in self.alarms.values() if alarm.kind in kinds]

    @property
    def behaviour(self):
        return self.of(*BEHAVIOUR)

    def story(self, *kinds):
        """Each alarm's kind and severity, and the days on which it was raised and cleared."""
        alarms = self.of(*kinds) if kinds else self.alarms.values()
        return [(a.kind, a.severity, number(a.raised_at), number(a.cleared_at)) for a in alarms]

    def verdict(self, on, name=TOP):
        return next(v for v in self.verdicts if (v.time, v.instrument) == (day(on), name))


def number(time):
    return None if time is None else round((time - TRAINED) / DAY)
