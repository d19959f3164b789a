"""Packing a load's past in blocks changes no answer, whatever the order of arrival."""

import pickle
from collections import defaultdict
from math import inf, isfinite

import numpy as np
import pytest

from damwatch.loads import KINDS, Load, series
from damwatch.loads.hysteresis import play, reversals
from damwatch.quality import gauge
from damwatch.quality.gauge import Gauge
from damwatch.quality.screen import Screen
from damwatch.records import DAY, HOUR, Reading


def faulty_record(rng, count=500):
    gaps = rng.choice([HOUR, DAY, 3 * DAY, 20 * DAY], count, p=[0.3, 0.45, 0.24, 0.01])
    times = 1.3e9 + gaps.cumsum()
    values = (100 + 20 * np.sin(times / 5e6) + rng.normal(0, 0.1, count)).round(2)
    for failed, stuck, spike, step in rng.integers(count, size=(2, 4)):
        values[stuck : stuck + 20] = values[stuck]
        values[failed : failed + 10] = np.nan
        values[spike] += 9
        values[step:] += 6
    return [Reading("c", *each) for each in zip(times.tolist(), values.tolist(), strict=True)]


def small_blocks(patch):
    patch.setattr(gauge, "BLOCK", 16)
    patch.setattr(gauge, "CHECKPOINT_EVERY", 4)
    patch.setattr(series, "BLOCK", 24)


def answers(own, times):
    found = [own.at(times), *own.last(times), own.total(times, times + 9 * DAY)]
    found += [own.hysteresis(times, width) for width in (0.5, 4, 30)]
    return [*found, own.daily(1.3e9, 700)] if 1 in own.kind.lag_days else found


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["level", "temperature", "rainfall"])
def test_a_mended_and_restarted_gauge_answers_as_one_that_packed_nothing(kind, seed, monkeypatch):
    rng, load = np.random.default_rng(seed), Load(kind, KINDS[kind], "c", "m")
    record, whole, kept = faulty_record(rng), Gauge(load, isfinite), defaultdict(dict)
    whole.add(record)
    asked = np.r_[[r.time for r in record[::3]], rng.uniform(1.29e9, record[-1].time + DAY, 100)]

    small_blocks(monkeypatch)
    packed, held = Gauge(load, isfinite, kept), []
    late, wrong = record[1::97], record[rng.integers(400)]
    sent = [r._replace(value=150.0) if r is wrong else r for r in record if r not in late]
    for part in [*(sent[at : at + 90] for at in range(0, len(sent), 90)), *zip(late)]:
        packed.add(part)
        answers(packed.series, asked)
        held += part
        if rng.random() < 0.4:
            packed = Gauge(load, isfinite, kept)
            packed.add(r for r in held if r.time > packed.end)
    packed.add((r for r in record if r.time >= wrong.time), replacing_from=wrong.time)

    assert len(kept["marks"]) > 15 < len(kept["samples"])
    assert [packed.doubt(time) for time in asked] == [whole.doubt(time) for time in asked]
    assert packed.turning_points(-inf) == whole.turning_points(-inf)
    assert packed.series.times == whole.series.times
    early = packed.series.before(record[200].time)
    assert list(early.times) == [t for t in whole.series.times if t < record[200].time]
    for own in packed.series, pickle.loads(pickle.dumps(packed.series)), packed.series.before(inf):
        for found, wanted in zip(answers(own, asked), answers(whole.series, asked), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_an_old_correction_is_screened_only_until_it_makes_no_difference(monkeypatch):
    times = np.arange(0, 20_000) * HOUR
    values = (100 + 20 * np.sin(times / 5e5)).round(2)
    record = [Reading("c", *each) for each in zip(times.tolist(), values.tolist(), strict=True)]
    own, screened = Gauge(Load("level", KINDS["level"], "c", "m"), isfinite), []
    own.add(record[:3000] + record[3001:])
    after = Screen.after
    monkeypatch.setattr(Screen, "after", lambda *given: screened.append(1) or after(*given))
    assert own.add([record[3000]]) == record[3000].time
    assert len(screened) < 5 * gauge.BLOCK
    assert list(own.series.values) == values.tolist()


def test_the_reversals_leave_the_play_operator_where_the_whole_record_does():
    for values in np.random.default_rng(0).normal(size=(20, 300)).cumsum(1).round():
        few = np.array(reversals(values))
        assert len(few) < 30
        for width in 0.3, 2, 8, 100:
            assert play(values[0], few, width)[-1] == play(values[0], values, width)[-1]
