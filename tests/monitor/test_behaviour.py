import numpy as np
import pytest

from damwatch.detect.behaviour import Behaviour
from damwatch.detect.signals import DetectorInput
from damwatch.model.expectation import Expectation
from damwatch.model.noise import Noise
from damwatch.records import DAY, HOUR, YEAR, Offset
from damwatch.training.fit import fit
from damwatch.training.history import Archive
from damwatch.training.shifts import recentred
from tests.rig import (
    FOOT,
    MIDDLE,
    QUICK,
    TOP,
    Rig,
    changed,
    day,
    days,
    history,
    level,
    model,
    moved,
    number,
    on_expected,
    simulation,
)


@pytest.mark.parametrize(
    ("residuals", "story"),
    [
        pytest.param({}, [], id="nothing"),
        pytest.param({20: 3.5}, [], id="a lone spike"),
        pytest.param({20: 3.5, 21: -3.5}, [], id="two spikes, opposite ways"),
        pytest.param(level(20, 99, 9), [("bound", "critical", 20, None)], id="gross, at once"),
        pytest.param(
            level(20, 99, 2), [("jump", "warning", 21, None)], id="a step inside the band"
        ),
        pytest.param(level(20, 99, -2), [("jump", "warning", 21, None)], id="a step down"),
        pytest.param(level(20, 39, 3), [("jump", "warning", 21, 46)], id="a step, and a return"),
        pytest.param(
            level(20, 39, 3) | level(40, 99, 2), [("jump", "warning", 21, None)], id="half a return"
        ),
        pytest.param(
            {n: 2.576 + 0.3 * (-1) ** n for n in range(20, 100)},
            [("jump", "warning", 21, None)],
            id="hovering on the bound",
        ),
        pytest.param(
            level(20, 23, 3) | level(24, 99, 7), [("jump", "critical", 21, None)], id="it worsens"
        ),
        pytest.param(
            level(20, 59, 6) | level(60, 99, 12),
            [("bound", "critical", 20, None)],
            id="a second leap is the same alarm",
        ),
    ],
)
def test_residuals_give_these_alarms(residuals, story):
    assert Rig().feed(on_expected(99, residuals)).story("bound", "jump", "drift") == story


def test_a_lone_spike_is_suspect_and_does_not_bend_the_next_forecast():
    rig = Rig().feed(on_expected(30, {20: 3.5}))
    assert [number(v.time) for v in rig.verdicts if "suspect" in v.quality] == [20]
    assert rig.verdict(21).forecast == pytest.approx(rig.verdict(21).expected, abs=0.01)


def test_a_slow_drift_is_seen_inside_the_band_and_pages_once():
    rig = Rig().feed(on_expected(600, {n: n / 120 for n in range(600)}))
    (alarm,) = rig.behaviour
    assert (alarm.kind, alarm.cleared_at) == ("drift", None)
    assert alarm.observed < alarm.upper
    assert "drifted" in alarm.when_raised["message"]


def test_expected_values_never_follow_the_readings():
    sound, damaged = Rig().feed(days(1, 90)), Rig().feed(moved(days(1, 90), 10, 90, 5))
    assert [v.expected for v in sound.verdicts] == [v.expected for v in damaged.verdicts]


def test_a_grave_fault_that_only_fades_must_stay_away_for_a_while():
    fading = level(20, 200, 7) | {n: 7 - (n - 200) / 4 for n in range(200, 228)}
    ((_, _, _, cleared),) = Rig().feed(on_expected(330, fading)).story()
    assert 270 < cleared < 290


def test_an_open_alarm_keeps_its_model_and_its_band_until_the_dam_returns():
    readings = moved(days(1, 130), 10, 100, 8)
    newer = fit(history(until=day(5)), QUICK)
    rig = Rig().feed([r for r in readings if r.time <= day(20)])
    rig.deploy(newer, model())
    rig.feed([r for r in readings if r.time > day(20)])

    (alarm,) = rig.behaviour
    during = [v for v in rig.verdicts if alarm.raised_at <= v.time <= alarm.cleared_at]
    assert alarm.cleared_at > day(100)
    assert {v.model for v in during} == {model().version}
    assert max(v.upper - v.lower for v in during) <= alarm.upper - alarm.lower + 1e-6
    assert rig.verdicts[-1].model == newer.version


def test_a_change_of_model_is_no_jump_and_hides_none():
    biased = model().shifted(0, 1.2)
    for step, alarms in (0, 0), (2.5, 1):
        readings = on_expected(40, level(21, 40, step))
        rig = Rig().feed([r for r in readings if r.time <= day(20)])
        rig.deploy(biased.shifted(0, -2.0), model())
        assert (
            len(rig.feed([r for r in readings if r.time > day(20)]).of("jump", "bound")) == alarms
        )


def test_drift_is_judged_by_the_baseline_though_the_active_model_has_learnt_it():
    rig = Rig()
    for start in range(0, 500, 25):
        shift = 0.006 * (start + 12)
        rig.deploy(model().shifted(0, shift), model())
        creeping = changed(
            on_expected(500), TOP, 1, 500, lambda value, since: value + 0.006 * since
        )
        rig.feed([r for r in creeping if day(start) < r.time <= day(start + 25)])
    assert [(alarm.kind, alarm.cleared_at) for alarm in rig.behaviour] == [("drift", None)]


def test_a_new_baseline_ends_the_alarm_and_watches_the_new_position():
    readings = moved(moved(days(1, 120), 10, 120, 8), 90, 120, 8)
    past = simulation().readings(end=day(0)) + [r for r in readings if r.time <= day(40)]
    rig = Rig().feed([r for r in past if r.time > day(0)])
    accepted = recentred(model(), Archive(rig.dam, past).record(TOP, past), day(10))
    rig.deploy(accepted, accepted)
    rig.feed([r for r in readings if r.time > day(40)])
    assert rig.story() == [("bound", "critical", 10, 40), ("bound", "critical", 90, None)]


def test_a_replaced_sensor_alarms_until_its_offset_is_recorded():
    readings = moved(days(1, 60), 10, 60, -25)
    rig = Rig().feed([r for r in readings if r.time <= day(30)])
    rig.store.add_offset(Offset(TOP, day(10), 25), who="engineer", reason="new", now=rig.now)
    rig.work().feed([r for r in readings if r.time > day(30)])
    assert (rig.story(), rig.behaviour[0].withdrawn) == ([("bound", "critical", 10, 30)], True)


def test_the_sentence_says_how_far_and_which_way():
    (alarm,) = Rig().feed(on_expected(5, {5: 9})).behaviour
    far, band = alarm.observed - alarm.expected, f"{alarm.lower:.1f} to {alarm.upper:.1f}"
    assert alarm.message == (
        f"PL13-1 is {far:.1f} mm further downstream than expected"
        f" ({alarm.expected:.1f}, band {band})"
    )


def together(sizes):
    series = [on_expected(30, level(20, 30, size), name) for name, size in sizes.items()]
    own = [r for name, rs in zip(sizes, series, strict=True) for r in rs if r.channel == name]
    loads = [r for r in series[0] if r.channel in ("reservoir", "air")]
    return Rig(*sizes).feed(sorted(loads + own, key=lambda r: r.time))


def test_an_instrument_that_moves_alone_is_said_to():
    (alarm,) = together({TOP: 9, MIDDLE: 0, FOOT: 0}).behaviour
    assert "Neighbours: PL13-2, PL13-3 did not move." in alarm.sentence()


def test_neighbours_that_move_together_say_so_in_the_page():
    pages = together({TOP: 3, MIDDLE: 3, FOOT: 3}).pages("jump")
    assert [set(page.alarm.evidence["neighbours"].values()) for page in pages] == [{"moved"}] * 3


@pytest.mark.parametrize(("every", "years"), [(HOUR, 20), (DAY, 300), (30 * DAY, 2000)])
@pytest.mark.parametrize("tolerated", [0.1, 0.5])
def test_false_alarms_stay_within_the_tolerance_at_any_reading_rate(every, years, tolerated):
    """Each five years have their own slow noise, as from a model whose band is right on average."""
    from dataclasses import replace

    from scipy.signal import lfilter
    from scipy.stats import chi2

    noise, rng, count = (
        Noise(0.2, 0.4, 0.4, 8, 150),
        np.random.default_rng(1),
        int(years * YEAR / every),
    )
    calibration = model().calibration._replace(noise=noise, calm=1, stirred=0, least_innovation=0)
    known = replace(model(), calibration=calibration)
    residuals = noise.scatter**0.5 * rng.standard_normal(count)
    spreads = np.sqrt(5 / chi2.ppf(np.arange(2.5, years, 5) / years, 7))
    scales = np.repeat(rng.permutation(spreads), 5 * YEAR // every + 1)[:count]
    for variance, memory in (noise.fast, noise.fast_days), (noise.slow, noise.slow_days):
        kept, shocks = np.exp(-every / DAY / memory), scales * rng.standard_normal(count)
        residuals += lfilter([(variance * (1 - kept**2)) ** 0.5], [1, -kept], shocks)

    behaviour, zero, raised = Behaviour(interval=every), Expectation(0, 1, 0, 0, 0), 0
    for step, residual in enumerate(residuals.tolist()):
        given, was_open = DetectorInput(step * every, residual, zero, zero), behaviour.episode
        behaviour.follow(given, behaviour.assess(given, known, known, tolerated))
        raised += bool(behaviour.episode and not was_open)
    assert raised / years <= tolerated
    assert raised > 0 or tolerated * years < 5


def test_a_creep_that_goes_on_is_one_alarm_and_is_still_forecast():
    weekly = [r for r in days(1, 700) if r.channel != TOP or number(r.time) % 7 == 0]
    rig = Rig().feed(changed(weekly, TOP, 50, 700, lambda value, since: value + 0.03 * since))
    assert [cleared for *_, cleared in rig.story("bound", "jump", "drift", "sensor")] == [None]
    assert abs(np.mean([v.observed - v.forecast for v in rig.verdicts[-20:]])) < 0.5


def test_no_lone_spike_short_of_gross_raises_an_alarm_on_its_way_up_or_back():
    for size in np.arange(0.4, 3, 0.1):
        readings = on_expected(70, {n: -min(n / 40, 1) for n in range(71)} | {60: size - 1})
        assert Rig().feed(readings).behaviour == []


@pytest.mark.parametrize("later", range(2, 9))
def test_a_step_soon_after_a_spike_pages_of_its_own(later):
    rig = Rig().feed(on_expected(60, {20: 20} | level(20 + later, 60, 6)))
    spike, *_, step = [page for page in rig.paged() if page[0] != "cleared"]
    assert (spike, rig.behaviour[-1].cleared_at) == (("raised", 20), None)
    assert step[1] - 20 - later in (0, 1)


def test_a_dam_that_runs_away_is_not_blamed_on_its_sensor():
    rig = Rig().feed(on_expected(80, {n: 1.2 ** (n - 40) for n in range(20, 81)}))
    assert rig.of("sensor") == []
    assert (rig.behaviour[-1].severity, rig.behaviour[-1].cleared_at) == ("critical", None)


def test_wide_swings_about_the_bound_are_one_alarm():
    swinging = {n: 4 + 0.55 * (-1) ** n for n in range(20, 200)}
    assert len(Rig().feed(on_expected(199, swinging)).behaviour) == 1


def test_scatter_that_dips_inside_does_not_end_a_drift_alarm():
    dips = (0.7, -1.1, -1.1, 0.4, 0.4, 0.7)
    scattered = {n: min(n / 40, 2) + (n > 150) * dips[n % 6] for n in range(300)}
    rig = Rig().feed(on_expected(299, scattered))
    assert [alarm.cleared_at for alarm in rig.behaviour] == [None]


def test_a_wild_reading_leaves_no_drift_behind_and_its_alarm_ends_in_days():
    readings = on_expected(90, {20: 400})
    rig = Rig().feed(r for r in readings if r.time <= day(22))
    assert "drifted" not in rig.behaviour[0].message
    rig.feed(r for r in readings if r.time > day(22))
    assert rig.story() == [("bound", "critical", 20, 24)]


def test_a_long_gross_step_that_snaps_back_is_over_in_days():
    assert Rig().feed(on_expected(230, level(20, 200, 30))).story() == [
        ("bound", "critical", 20, 205)
    ]


@pytest.mark.parametrize("then", [0.05, -0.05])
def test_one_reading_after_a_long_gap_is_no_drift_and_the_return_is_no_jump(then):
    readings = on_expected(200, {150: 2.3} | level(151, 200, then))
    readings = [r for r in readings if r.channel != TOP or not 10 < number(r.time) < 150]
    assert Rig().feed(readings).behaviour == []
