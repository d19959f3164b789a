"""A record arrives in any order, by any source, with mistakes that are then mended. Its verdicts,
open alarms and incidents must be those of the clean record, imported in order."""

import random
from unittest.mock import patch

import numpy as np

from damwatch.judging import engine, rejudge
from damwatch.records import DAY, Offset
from damwatch.store.amendments import Amendments
from tests.rig import FOOT, LOADS, MIDDLE, TOP, Rig, changed, day, days, moved

DAYS = 45
CHANNELS = TOP, MIDDLE, "weir", *LOADS


def site(whole_line):
    others = {
        "crest": {"sum": [TOP, MIDDLE], "warning": {"high": 85}},
        "weir": {"unit": "l/s", "warning": {"high": 12}, "critical": {"high": 30, "rate": 15}},
    }
    return (
        Rig.whole_line(others=others) if whole_line else Rig(TOP, MIDDLE, others=others, years=1.02)
    )


def record(dice, whole_line):
    """Two stations, their sum, a weir with no model, and the loads; and what befalls them. On the
    whole line the stations also move by less than their bands."""
    readings = [r for r in days(1, DAYS) if r.channel != FOOT or whole_line]
    readings += [
        r._replace(channel="weir", value=dice.gauss(8, 0.3)) for r in readings if r.channel == TOP
    ]
    for _ in range(2 * whole_line):
        first, size = dice.randint(1, DAYS), dice.uniform(-0.9, 0.9)
        last, station = first + dice.choice([8, DAYS]), dice.choice([TOP, MIDDLE, FOOT])
        readings = moved(readings, first, last, size, station)
    readings = [r._replace(time=r.time + 20 * (r.channel == MIDDLE)) for r in readings]
    for _ in range(dice.randint(0, 5)):
        channel, first = dice.choice(CHANNELS), dice.randint(1, DAYS)
        size, last = dice.choice([-8, -3, 2, 4, 25]), first + dice.choice([0, 1, 5, 12, DAYS])
        held = next(r.value for r in readings if r.channel == channel)
        change = dice.choice(
            [
                lambda value, _, size=size: value + size,
                lambda value, _, size=size: value + size,
                lambda value, since, size=size: value + size * since / 5,
                lambda *_, held=held: held,
                lambda *_: -7999.0,
                lambda *_: None,
            ]
        )
        readings = list(changed(readings, channel, first, last + 0.5, change))
        if not any(r.channel == channel for r in readings):
            return record(dice, whole_line)
    offsets = [Offset(TOP, day(dice.randint(1, DAYS)), 3.0)] * (dice.random() < 0.3)
    return sorted(readings, key=lambda reading: reading.time), offsets


def parts(readings, dice):
    """Cut by time and by channel, with some parts late or all in disorder."""
    found, at = [], 0
    while at < len(readings):
        part, at = readings[at : at + (size := dice.choice([1, 4, 15, 40, 90]))], at + size
        apart = set(dice.sample(CHANNELS, dice.randint(0, 2)))
        found += [[r for r in part if (r.channel in apart) == side] for side in (False, True)]
    lateness = dice.choice([0.5, 3, 100])
    order = sorted(range(len(found)), key=lambda at: at + dice.expovariate(1 / lateness))
    return [found[at] for at in order if found[at]]


class Engineer:
    def __init__(self, rig, dice):
        self.rig, self.dice, self.to_mend = rig, dice, []

    @property
    def amend(self):
        return Amendments(self.rig.store, self.rig.dam.alarms.is_valid, "engineer", self.rig.now)

    def undo_later(self):
        line = self.rig.store.revision()
        self.to_mend.append(lambda: self.amend.undo(self.rig.store.act(line), "a mistake"))

    def deliver(self, part):
        if self.dice.random() < 0.5:
            self.rig.store.add(part, now=self.rig.now)
        else:
            self.amend.add("import", "file", {}, part)

    def deliver_wrongly(self, part):
        dice, one = self.dice, self.dice.choice(part)
        wrong = [r._replace(value=r.value * dice.choice([1, 1.004, 10])) for r in part]
        match dice.choice(["replace", "undo", "stray", "offset", "void"]):
            case "replace":
                self.deliver(wrong)
                self.to_mend.append(lambda: self.amend.add("replace", "file", {}, part))
            case "undo":
                self.amend.add("import", "file", {}, wrong)
                self.undo_later()
                self.to_mend.append(lambda: self.deliver(part))
            case "stray":
                time = one.time + dice.choice([0.3, 200.3]) * DAY
                self.deliver([*part, one._replace(time=time, value=one.value + 9)])
                self.to_mend.append(lambda: self.amend.void(one.channel, time, time, "stray", {}))
            case "offset":
                self.deliver(part)
                self.add(Offset(dice.choice([TOP, MIDDLE, "crest"]), one.time, 7.0))
                self.undo_later()
            case "void":
                self.deliver(part)
                self.amend.void(one.channel, one.time, one.time + 9 * DAY, one.channel, {})
                self.undo_later()

    def add(self, offset):
        self.rig.store.add_offset(offset, who="engineer", reason="zero", now=self.rig.now)

    def let_it_run(self):
        """For a few steps or to the end, and it may be killed meanwhile."""
        rig, dice = self.rig, self.dice
        rig.uptime += dice.choice([0, 0, 61])
        for _ in range(dice.choice([0, 1, 2, 50, 50])):
            if not rig.engine.step(rig.now, rig.uptime):
                break
        if dice.random() < 0.1:
            rig.restart(work=False)


def outcome(rig):
    rig.work().wait(61).wait(61)
    # Silence and a logger's clock are matters of how readings arrive, and no part of the record.
    alarms = rig.store.alarms(open_only=True)
    clocks = {
        (a.instrument, f) for a in alarms if a.family == "clock" for f in ("clock", "misplaced")
    }
    alarms = [a for a in alarms if a.family != "silent" and (a.instrument, a.family) not in clocks]
    absent = [a for a in alarms if "stopped reporting" in a.message]  # or else it is silent
    own = [a for a in alarms if a.instrument not in LOADS]
    return rig.verdicts, {
        "alarms": sorted((a.instrument, a.kind, a.severity, a.raised_at, a.message) for a in own),
        "incidents": sorted(
            sorted((a.instrument, a.family) for a in own if a.incident == incident)
            for incident in {a.incident for a in own}
        ),
        "loads": sorted((a.instrument, a.kind) for a in alarms if a not in own + absent),
    }


def check(seed, whole_line=False):
    dice = random.Random(seed)
    readings, offsets = record(dice, whole_line)
    clean, rig = Engineer(site(whole_line), dice), site(whole_line)
    for offset in offsets:
        clean.add(offset)
    clean.rig.now = rig.now = day(DAYS + 1)
    clean.amend.add("import", "file", {}, readings)
    wanted, wanted_alarms = outcome(clean.rig)

    engineer = Engineer(rig, dice)
    engineer.to_mend += [lambda offset=offset: engineer.add(offset) for offset in offsets]
    with (
        patch.object(rejudge, "STEP", dice.choice([25, 3000])),
        patch.object(engine, "BATCH", dice.choice([30, 20_000])),
    ):
        for part in parts(readings, dice):
            engineer.deliver_wrongly(part) if dice.random() < 0.2 else engineer.deliver(part)
            engineer.let_it_run()
            if engineer.to_mend and dice.random() < 0.3:
                engineer.to_mend.pop(0)()
        for mend in engineer.to_mend:
            mend()
            engineer.let_it_run()
        found, found_alarms = outcome(rig)

    assert [(*v[:2], *v[8:10]) for v in found] == [(*v[:2], *v[8:10]) for v in wanted]
    np.testing.assert_allclose([v[2:8] for v in found], [v[2:8] for v in wanted], atol=1e-5)
    assert found_alarms == wanted_alarms
    assert_told_once(rig)
    return len(wanted_alarms["alarms"]), sum(alarm.withdrawn for alarm in rig.store.alarms())


def assert_told_once(rig):
    """People know of each open alarm, and of no other; and no page repeats the one before."""
    last = {}
    for _, _, event, alarm in rig.pages():
        before = last.get(alarm.id)
        assert not (event == "raised" and before and before[0] != "cleared")
        assert before != (event, alarm.message, alarm.withdrawn) or event == "cleared"
        last[alarm.id] = event, alarm.message, alarm.withdrawn
    known = {name for name, (event, *_) in last.items() if event != "cleared"}
    assert known == {alarm.id for alarm in rig.store.alarms(open_only=True)}
