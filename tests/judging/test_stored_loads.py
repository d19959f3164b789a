"""The engine keeps its screened loads in the store, and everybody resumes from them."""

import numpy as np
import pytest

from damwatch.judging import engine
from damwatch.quality.gauge import gauges
from damwatch.quality.screen import Screen
from damwatch.records import DAY, HOUR, Reading
from damwatch.store.amendments import Amendments
from damwatch.store.gauges import stored_gauges
from tests.rig import TRAINED, bare

TIMES = TRAINED + HOUR * np.arange(8000)
LEVELS = [Reading("pool", t, round(100 + 9 * np.sin(t / 4e5), 2)) for t in TIMES.tolist()]


@pytest.fixture
def screened(monkeypatch):
    calls, after = [], Screen.after
    monkeypatch.setattr(Screen, "after", lambda *given: calls.append(1) or after(*given))
    return calls


def assert_true_to_the_record(rig, found):
    wanted, asked = gauges(rig.dam, rig.store.readings("pool"))["level"], TIMES[::50] + 1
    assert found["level"].series.values == wanted.series.values
    np.testing.assert_allclose(found["level"].series.at(asked), wanted.series.at(asked))


def test_a_start_and_a_reader_screen_only_the_newest_samples(screened):
    rig = bare().feed(LEVELS, imported=True)
    screened.clear()
    found = rig.restart().engine.monitor.gauges, stored_gauges(rig.store, rig.dam)
    assert len(screened) < 2 * 1300
    for each in found:
        assert_true_to_the_record(rig, each)


def test_a_reader_sees_what_the_engine_has_yet_to_take():
    rig = bare().feed(LEVELS[:2000] + LEVELS[2001:7000], imported=True)
    amendments = Amendments(rig.store, rig.dam.alarms.is_valid, "engineer", rig.now)
    amendments.add("correct", "", {}, [LEVELS[3000]._replace(value=101.5)])
    assert_true_to_the_record(rig, stored_gauges(rig.store, rig.dam))
    rig.store.add([LEVELS[2000], *LEVELS[7000:]], now=rig.now, imported=True)
    assert_true_to_the_record(rig, stored_gauges(rig.store, rig.dam))
    assert_true_to_the_record(rig, rig.work().restart().engine.monitor.gauges)


def test_a_load_that_left_the_settings_for_a_while_misses_nothing():
    rig = bare().feed(LEVELS[:2000] + LEVELS[2001:], imported=True)
    rig._loads["level"] = "other"
    rig.configure().restart().feed([LEVELS[2000]], imported=True)
    rig._loads["level"] = "pool"
    assert_true_to_the_record(rig, rig.configure().restart().engine.monitor.gauges)


def test_older_history_that_takes_many_batches_is_screened_once(screened, monkeypatch):
    monkeypatch.setattr(engine, "BATCH", 500)
    rig = bare().feed(LEVELS[4000:], imported=True)
    screened.clear()
    rig.feed(LEVELS[:4000], received=rig.now + DAY, imported=True)
    assert len(screened) <= len(LEVELS)
    assert_true_to_the_record(rig, rig.restart().engine.monitor.gauges)
