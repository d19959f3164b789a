"""Statuses follow from the readings and the amendments in force."""

import os
from math import isnan, nan
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from damwatch.dam import Alarms
from damwatch.records import Exclusion, Offset, Reading, Status
from damwatch.store import Store
from damwatch.store.amendments import Amendments

SIGNED = {"who": "engineer", "reason": "why", "now": 0}


class Record:
    def __init__(self, store):
        self.store, self.amend = store, Amendments(store, Alarms().is_valid, "engineer", 0)

    def do(self, act, values):
        """Each value is a channel, a time and a number. The result is the audit line, if any."""
        readings = [Reading(*value) for value in values]
        if act == "send":
            self.store.add(readings, now=0)
            return None
        channel, time, _ = values[0]
        if act == "void":
            self.amend.void(channel, time, time + 1, channel, {})
        elif act == "accept":
            stored = self.store.readings(channel, time, time, everything=True)
            chosen = [r for r in stored if str(r.value) == str(float(values[0][2]))]
            self.amend.accept(chosen, channel, {})
        else:
            self.amend.add(act, "file", {}, readings)
        return self.store.revision()

    def undo(self, line):
        self.amend.undo(self.store.act(line), "why")
        return self.store.revision()

    def statuses(self):
        rows = self.store.readings_after(0, 10**6)
        return {
            (r.channel, r.time, str(r.value)): r.status for r in rows if r.status != Status.UNDONE
        }

    def counting(self):
        return {key[:2]: key[2] for key, status in self.statuses().items() if not status}

    def values(self):
        return [reading.value for reading in self.store.readings("a")]


@pytest.fixture
def record(store):
    return Record(store)


def at(*values):
    return [("a", time, value) for time, value in enumerate(values) if value is not None]


VALUES = st.tuples(st.sampled_from("ab"), st.integers(0, 1), st.sampled_from([1, 2, 3, nan, -999]))
ACTS = st.sampled_from(["send", "import", "import", "replace", "void", "accept"])
STEPS = st.tuples(ACTS, st.lists(VALUES, min_size=1, max_size=6)) | st.integers(0, 20)


@settings(max_examples=int(os.environ.get("HISTORIES", 100)), deadline=None)
@given(st.lists(STEPS, min_size=4, max_size=16))
def test_an_undone_line_leaves_the_record_as_if_it_had_never_been_made(steps):
    """A number in `steps` undoes one of the lines so far, which may be an undo."""
    with TemporaryDirectory() as a, TemporaryDirectory() as b, Store(a) as one, Store(b) as two:
        mended, clean, made = Record(one), Record(two), []
        with one.transaction():
            for step in steps:
                before, readings, changes = mended.counting(), one.last_reading(), one.last_change()
                if isinstance(step, tuple):
                    made.append((mended.do(*step), step))
                elif one.revision():
                    mended.undo(1 + step % one.revision())
                assert_announced(mended, before, readings, changes)
        with two.transaction():
            for line, step in made:
                if not (line and one.act(line).undone):
                    clean.do(*step)
        assert mended.statuses() == clean.statuses()


def assert_announced(record, before, last_reading, last_change):
    """One value of a time counts, and the engine can learn of each change to that."""
    store, after = record.store, record.counting()
    assert len(after) == sum(not status for status in record.statuses().values())
    new = {r[:2] for r in store.readings_after(last_reading, 99) if not r.status} - before.keys()
    changed = {key for key in before | after if before.get(key) != after.get(key)} - new
    since = {channel: min(t for c, t in changed if c == channel) for channel, _ in changed}
    assert {name: time for _, name, time in store.changes_after(last_change)} == since


def test_undoing_an_import_keeps_what_a_later_one_repeated_and_frees_its_conflicts(record):
    wrong = record.do("import", at(1, 20, 30))
    record.do("import", at(1, 2))
    assert record.values() == [1, 20, 30]
    undo = record.undo(wrong)
    assert (record.values(), record.store.still_counting(wrong)) == ([1, 2], 1)
    record.undo(undo)
    assert record.values() == [1, 20, 30]


def test_a_void_value_stays_void_when_it_is_sent_again_but_another_counts(record):
    record.do("send", at(1, 2))
    record.do("send", at(5))
    record.do("void", at(0))
    record.do("send", at(1, 2))
    record.do("import", at(5, 3))
    assert record.values() == [3]
    record.do("replace", at(1))
    assert record.values() == [1, 3]


def test_an_undone_import_can_be_made_again_and_its_rows_are_stored_once(record):
    record.undo(record.do("import", at(1, 2)))
    assert record.values() == []
    record.do("import", at(1, 2))
    assert (record.values(), record.store.last_reading()) == ([1, 2], 2)


@pytest.mark.parametrize("invalid", [nan, -9999, 1e30])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("act", ["send", "import"])
def test_a_valid_value_takes_the_place_of_an_invalid_one(record, act, invalid, order):
    for value in [invalid, 12.5][::order]:
        record.do(act, at(value))
    record.do(act, [("a", 1, value) for value in [invalid, 12.5][::order]])
    assert record.values() == [12.5, 12.5]
    assert [r.status for r in record.store.superseded("a")] == [Status.REPLACED] * 2


def test_a_replacement_may_say_that_there_was_no_number(record):
    record.do("send", at(1))
    record.do("replace", at(nan))
    assert isnan(*record.values())


@pytest.mark.parametrize("batch", [1, 10**6])
def test_the_work_for_rows_that_share_one_time_is_linear(store, batch):
    def steps(channel, count):
        ticks, rows = [], [Reading(channel, 0, value) for value in range(count)] * 2
        store.db.set_progress_handler(lambda: ticks.append(1), 100)
        with store.transaction():
            for first in range(0, len(rows), batch):
                store.add(rows[first : first + batch], now=0)
        return len(ticks)

    assert steps("a", 1000) < 5 * steps("b", 250)


def test_so_is_the_work_for_void_rows_of_one_time_that_are_sent_again(record):
    def steps(channel, count):
        ticks, rows = [], [(channel, 0, value) for value in range(count)]
        record.store.db.set_progress_handler(lambda: ticks.append(1), 100)
        for act in "import", "void", "send", "replace":
            record.do(act, rows)
        return len(ticks)

    assert steps("a", 1000) < 5 * steps("b", 250)


def test_a_growing_file_that_is_imported_again_and_again_adds_few_claims(record):
    for count in range(10, 110, 10):
        record.do("import", at(*range(count)))
    assert record.store.db.execute("SELECT count(*) FROM claims").fetchone()[0] < 20


def test_an_undone_offset_or_exclusion_is_no_longer_in_force(record):
    store = record.store
    offset = store.add_offset(Offset("a", 5, -2), **SIGNED)
    record.undo(store.add_exclusion(Exclusion("a", 1, 2), **SIGNED))
    undo = record.undo(offset)
    assert (store.offsets(), store.exclusions(), store.act(offset).undone) == ([], [], undo)
    record.undo(undo)
    assert store.offsets() == [("a", 5, -2)]
    assert [change[1:] for change in store.changes_after(0)] == [("a", 5)] * 3
