"""A dam on which anything can happen, and the promise that must hold on it.

A lasting movement of over twice the band's half-width, beyond what doubtful loads could explain,
pages within two readings, and again whenever it has doubled. The readings are made from the true
loads, so the size of each movement is known.
"""

import math
import random
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from damwatch.loads.series import LoadSeries
from damwatch.model.calibration import BAND
from damwatch.model.predictions import Predictions
from damwatch.notify.reminders import follow_up
from damwatch.records import BEHAVIOUR, DAY, HOUR, YEAR, Reading, Reject, UserError
from tests.rig import TOP, TRAINED, Rig, day, days, model, simulation

YEARS = 1.02  # of loads before the first reading
LOADS = {"reservoir": "level", "air": "temperature"}
UNIT = 1.4  # mm, in which movements are given: about the band's half-width
SCATTER = 0.08  # of that, either way
FAILURES = {"code": -7999.0, "zero": 0.0, "absent": None, "stuck": "held", "chatter": "at random"}
SHAPES = {
    "step": lambda days: 1.0,
    "ramp": lambda days: (days + 1) / 4,
    "runaway": lambda days: 1.6 ** min(days, 20) / 8,
    "spike": lambda days: float(days == 0),
    "swell": lambda days: math.sin(math.pi * min(days + 1, 12) / 12),
}
then = st.integers(0, 4)  # days that pass after something has happened


class Truth(NamedTuple):
    expected: float
    half: float
    movement: float


def expect(loads, time):
    return Predictions(loads, {}).expectation(TOP, model(), time)


class Dam(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.rig, self.dice = Rig(years=YEARS), random.Random(0)
        self.true = {load: LoadSeries(load) for load in LOADS.values()}
        for channel, time, value, *_ in simulation().readings(TRAINED - YEARS * YEAR, TRAINED):
            if channel in LOADS:
                self.true[LOADS[channel]].append(time, value)
        self.day, self.truth, self.sent, self.delayed = 0, {}, {}, []
        self.weather, self.failures, self.movements = [], {}, []
        self.delaying, self.misdating, self.backlog = None, None, False
        self.told = 0.0  # the signed size that people know of, in an alarm that is open
        self.told_at = 0.0
        self.held = None  # when an outage began to hold a page back, and the size then
        self.allowed, self.paged = 0.0, 0

    def teardown(self):
        self.rig.store.close()

    @rule(
        shape=st.sampled_from(list(SHAPES)),
        size=st.sampled_from([0.5, 1.2, 2.3, 3, 5, 12, 70]),
        sign=st.sampled_from([1, -1]),
        count=st.integers(2, 6),
    )
    def move(self, shape, size, sign, count):
        self.movements.append((self.day + 1, SHAPES[shape], sign * size))
        self.allowed += 3
        self.pass_days(count)

    @rule(count=st.integers(1, 6))
    def come_back(self, count):
        self.allowed += bool(self.movements)
        self.movements = self.movements[:-1]
        self.pass_days(count)

    @rule(rise=st.sampled_from([2.5, 6, 15]), lasts=st.integers(1, 9), count=then)
    def flood(self, rise, lasts, count):
        self.disturb("reservoir", rise, lasts, count)

    @rule(fall=st.sampled_from([-8, -20]), lasts=st.integers(1, 9), count=then)
    def cold_snap(self, fall, lasts, count):
        self.disturb("air", fall, lasts, count)

    @rule(
        channel=st.sampled_from(list(LOADS)),
        how=st.sampled_from(list(FAILURES)),
        lasts=st.integers(1, 15),
        count=then,
    )
    def fail_a_gauge(self, channel, how, lasts, count):
        self.failures[channel], self.allowed = (how, self.day + lasts), self.allowed + 1
        self.pass_days(count)

    @rule(channel=st.sampled_from([TOP, *LOADS]), count=st.integers(1, 3))
    def delay(self, channel, count):
        self.delaying = channel
        self.pass_days(count)
        self.delaying = None

    @rule(imported=st.booleans())
    def deliver_what_is_late(self, imported):
        self.allowed += bool(self.delayed)
        self.rig.feed(self.delayed, self.rig.now, imported).wait(61)
        self.delayed = []

    @rule(channel=st.sampled_from([TOP, *LOADS]), other=st.sampled_from([0.0, 0.01, 40.0]))
    def repeat(self, channel, other):
        """At the same time, with the same value or another; or else a load a minute later."""
        if last := self.sent.get(channel):
            again = last._replace(value=last.value + other)
            if channel != TOP and other == 0.01:
                again = last._replace(time=last.time + 60)
            self.rig.feed([again], self.rig.now)

    @rule(by=st.sampled_from([-0.9 * YEAR + 1, 25 * HOUR]), count=st.integers(1, 2))
    def misdate(self, by, count):
        self.misdating = by
        self.pass_days(count)
        self.misdating = None
        if self.day > count + 1 and self.rig.store.newest_verdict(TOP):
            assert any("clock" in alarm.message for alarm in self.rig.store.alarms(open_only=True))

    @rule(by=st.sampled_from([-30 * DAY, -HOUR, 30 * DAY]), count=then)
    def step_the_clock(self, by, count):
        self.rig.now += by
        self.held = None
        self.pass_days(count)

    @rule(count=st.integers(2, 5))
    def send_a_backlog(self, count):
        """Readings of several days come within minutes."""
        self.backlog = True
        self.pass_days(count)
        self.backlog = False

    @rule(shelve=st.booleans(), count=then)
    def answer(self, shelve, count):
        for alarm in self.rig.store.alarms(open_only=True):
            with suppress(UserError):  # answered already
                desk = self.rig.desk
                desk.shelve(alarm.id, DAY, "known") if shelve else desk.acknowledge(alarm.id)
                if alarm.kind in BEHAVIOUR:  # somebody has seen it, though no page has gone
                    self.told = max(self.told, size_of(alarm), key=abs)
                    self.told_at = alarm.latest["time"]
        self.pass_days(count)

    @rule(count=then)
    def take_out_of_service(self, count):
        self.rig.desk.out_of_service(TOP, "works", 20 * DAY)
        self.pass_days(count)

    @rule(bias=st.sampled_from([-0.3, 0.3]), count=then)
    def retrain(self, bias, count):
        self.rig.deploy(retrained(bias), model())
        self.pass_days(count)

    @rule(limits=st.booleans(), count=then)
    def restart_or_reload(self, limits, count):
        self.rig.configure(**{"warning": {"rate": 500}} if limits else {}).restart()
        self.pass_days(count)

    def disturb(self, channel, amount, lasts, count):
        self.weather.append((channel, amount, self.day + lasts))
        self.allowed += 1
        self.pass_days(count)

    def pass_days(self, count):
        for _ in range(count):
            self.day += 1
            loads = [self.gauge(r) for r in days(self.day, self.day) if r.channel in LOADS]
            readings = [*filter(None, loads), self.instrument()]
            self.dice.shuffle(readings)
            self.delayed += [r for r in readings if r.channel == self.delaying]
            readings = [r for r in readings if r.channel != self.delaying]
            if self.misdating:
                readings = self.misdated(readings)
            self.sent |= {r.channel: r for r in readings if r.time == day(self.day)}
            self.rig.wait(0 if self.backlog else DAY - 61)
            self.rig.feed(readings, self.rig.now).wait(61)
            self.the_promise_holds()

    def gauge(self, reading):
        channel = reading.channel
        extra = sum(
            amount for own, amount, end in self.weather if own == channel and self.day <= end
        )
        self.true[LOADS[channel]].append(reading.time, reading.value + extra)
        how, end = self.failures.get(channel, ("", -1))
        value = reading.value + extra if self.day > end else FAILURES[how]
        if value == "held":
            value = self.sent.get(channel, reading).value
        elif value == "at random":
            value = -7999.0 if self.dice.random() < 0.4 else reading.value + extra
        return None if value is None else reading._replace(value=value)

    def instrument(self):
        expected = expect(self.true, day(self.day))
        half = BAND * expected.sigma
        halves = sum(size * shape(self.day - start) for start, shape, size in self.movements)
        movement = (halves + self.dice.uniform(-SCATTER, SCATTER)) * UNIT
        # A page for each doubling on the way out, in whatever way the movements add up.
        before = self.truth.get(day(self.day - 1), Truth(0, half, 0)).movement
        before = abs(before) if before * movement > 0 else 0.0
        self.allowed += max(math.log2(max(abs(movement), UNIT) / max(before, UNIT)), 0)
        self.truth[day(self.day)] = Truth(expected.expected, half, movement)
        return Reading(TOP, day(self.day), expected.expected + movement)

    def misdated(self, readings):
        (own,) = [r._replace(time=r.time + self.misdating) for r in readings if r.channel == TOP]
        others = [r for r in readings if r.channel != TOP]
        if self.misdating < 0:
            return [*others, own]
        self.rig.store.add([], [Reject("dam", "", "ahead", own)], now=self.rig.now)
        return others

    @invariant()
    def the_promise_holds(self):
        rig = self.rig
        follow_up(rig.store, rig.settings.notify, rig.now, started=-math.inf)
        owed = rig.store.unsent("hook")
        for notice in (rig.store.notice(each.notice, "hook") for each in owed):
            rig.store.mark_sent(notice.id, "hook", now=rig.now)
            if notice.alarm.kind in BEHAVIOUR and notice.event != "reminder":
                self.paged += notice.event != "cleared"
                over = notice.alarm.cleared_at is not None
                is_open = any(alarm.cleared_at is None for alarm in rig.behaviour)
                self.told_at = notice.alarm.latest["time"]
                self.told = (self.told if is_open else 0.0) if over else size_of(notice.alarm)
        assert self.paged <= self.allowed, "too many pages"

        counting = [r.time for r in rig.store.readings(TOP, day(1))][-3:]
        verdicts = rig.store.verdicts(TOP, min(counting, default=math.inf))
        verdicts = [verdict for verdict in verdicts if "conflict" not in verdict.quality]
        assert [verdict.time for verdict in verdicts] == counting, "a reading is not judged"
        if len(verdicts) < 2:
            return
        sizes = [self.beyond_doubt(verdict) for verdict in verdicts]
        # What has since receded, for two readings of three, is no longer known of.
        if len(sizes) == 3 and verdicts[-1].time > self.told_at:
            self.told = math.copysign(
                min(abs(self.told), sorted(most for _, most, _ in sizes)[1]), self.told
            )
        (earlier, _, _), (now, _, half) = sizes[-2:]
        lasting = min(abs(earlier), abs(now)) if earlier * now > 0 else 0.0
        known = abs(self.told) if self.told * now > 0 else 0.0
        if lasting <= 2 * max(half, sizes[-2][2], known):
            self.held = None
        elif not self.is_held(max(most for _, most, _ in sizes), lasting):
            raise AssertionError(
                f"a movement of {now:.1f} is untold; people know of {self.told:.1f}"
            )

    def beyond_doubt(self, verdict):
        """The least and the most that the movement can seem to be, and the band's half-width."""
        expected, half, movement = self.truth[verdict.time]
        doubt = abs(verdict.expected - expected) + max(verdict.upper - verdict.expected - half, 0)
        if "stale_loads" in verdict.quality:  # an open alarm narrows the band within that
            doubt += max(half - UNIT, 0)
        least = math.copysign(max(abs(movement) - doubt, 0), movement)
        return least, abs(movement) + 2 * doubt, half

    def is_held(self, most, lasting):
        """An outage holds a first page back for a day, unless the movement doubles meanwhile."""
        if not self.rig.store.mark("out of service", TOP, self.rig.now):
            return False
        since, size = self.held = self.held or (self.rig.now, most)
        return self.rig.now - since <= DAY and lasting <= 2 * size


def size_of(alarm):
    return alarm.latest["observed"] - alarm.latest["expected"]


@cache
def retrained(bias):
    return model().shifted(0, bias)


def check(scenarios, first_seed=0):
    options = settings(
        max_examples=scenarios,
        stateful_step_count=10,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(Dam), settings=options)
