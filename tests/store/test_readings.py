from math import isnan, nan

import pytest

from damwatch.records import Reading, Reject, Status
from damwatch.store import readings


def test_storing_the_same_readings_again_changes_nothing(store):
    batch = [Reading("PL1", 1.0, 2.5), Reading("PL1", 2.0, nan), Reading("PL1", 2.0, nan)]
    assert store.add(batch, now=9) == (2, 1, 0)
    assert store.add(batch, now=10) == (0, 3, 0)
    first, second = store.readings("PL1")
    assert first == Reading("PL1", 1.0, 2.5, id=1, received=9)
    assert isnan(second.value)


def test_a_second_value_for_a_time_is_kept_and_the_first_counts(store):
    store.add([Reading("PL1", 1.0, 2.5)], now=9)
    assert store.add([Reading("PL1", 1.0002, 3.0)] * 2, now=9) == (1, 1, 1)
    assert [r.value for r in store.readings("PL1")] == [2.5]
    assert [r.status == Status.CONFLICT for r in store.readings_after(0, 10)] == [False, True]


def test_ids_follow_arrival_and_a_channel_is_read_by_time(store):
    store.add([Reading("b", 5, 0), Reading("a", 7, 0), Reading("b", 3, 0)], now=9, imported=True)
    assert [(r.time, r.imported) for r in store.readings_after(1, 10)] == [(7, True), (3, True)]
    assert [r.id for r in store.readings("b")] == [3, 1]
    assert (store.channels(), store.newest_time()) == ({"a": 7, "b": 5}, 7)


def test_a_conflict_keeps_its_place_in_the_order_of_arrival(store):
    batch = [Reading("a", 2, 0), Reading("a", 1, 0), Reading("a", 2, 1), Reading("a", 3, 0)]
    store.add(batch, now=9)
    assert [r[:3] for r in store.readings_after(0, 10)] == [r[:3] for r in batch]


def test_readings_and_their_cursor_are_stored_together_or_not_at_all(store):
    with pytest.raises(UnicodeError):
        store.add([Reading("a", 1, 0), Reading("\ud800", 2, 0)], now=9, cursor=("poll", "2"))
    assert (store.newest_time(), store.cursor("poll")) == (None, None)
    store.add([Reading("a", 1, 0)], now=9, cursor=("poll", "1"))
    assert store.cursor("poll") == "1"


def test_only_the_newest_rejects_are_kept_and_they_are_cut_short(store):
    many = [Reject("topic", str(n), "bad") for n in range(readings.MAX_REJECTS)]
    store.add([], many, now=1)
    store.add([], [Reject("topic", "\ud800" + "x" * 9999, "bad")], now=2)
    (at, newest), *_, (_, oldest) = store.rejects(10**6)
    assert (at, len(newest.content), oldest.content) == (2, readings.MAX_REJECT_LENGTH, "1")
