"""All that is kept of one instrument, and the judging of its readings."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from damwatch.dam import Dam
from damwatch.model.calibration import BAND
from damwatch.model.version import Model
from damwatch.monitor import wording
from damwatch.monitor.behaviour import Behaviour
from damwatch.monitor.case import Assessment, Case, Signal
from damwatch.monitor.gauges import Staleness
from damwatch.monitor.ledger import Finding, Ledger
from damwatch.monitor.limits import Limits
from damwatch.monitor.neighbours import Neighbours
from damwatch.monitor.samples import Sample
from damwatch.monitor.scene import Asked, Scene
from damwatch.monitor.sensor import Sensor
from damwatch.records import Offset, Verdict

FOLLOW_AFTER = 3  # late readings in a row, which are a gap being filled, or follow a wrong date
EXCESS = {"level": 0.02, "temperature": 0.1}  # of the trained range, before it is extrapolation

Band = tuple[float, float, float, float, float]  # expected, lower, upper, forecast, corrected


@dataclass
class Place:
    """Where the instrument stands in its record, and with which models."""

    time: float | None = None
    believed: list[float] | None = None  # the time and value of the last reading not suspect
    late: int = 0
    active: str | None = None
    accepted: int = 0  # the shifts in its baseline
    judged_after: float | None = None  # the end of its first model's training
    offsets: list[list[float]] = field(default_factory=list)
    load_ages: dict[str, float] = field(default_factory=dict)
    beyond: list[str] = field(default_factory=list)  # loads outside the trained range


class Watch:
    def __init__(self, name: str, dam: Dam, ledger: Ledger, saved: Mapping[str, Any]) -> None:
        self.name, self.instrument, self.ledger = name, dam.instruments[name], ledger
        self.per_year = dam.alarms.false_alarms_per_year
        self.place = Place(**saved.get("place", {}))
        self.limits = Limits(**saved.get("limits", {})) if self.instrument.has_limits else None
        self.sensor = Sensor(**saved.get("sensor", {}))
        self.behaviour = Behaviour.restored(saved["behaviour"]) if saved else Behaviour()
        self.neighbours = Neighbours(name, self.behaviour, ledger)
        self.active: Model | None = None
        self.baseline: Model | None = None
        self._successor: Model | None = None

    def saved(self) -> dict[str, Any]:
        return {
            "place": vars(self.place).copy(),
            "limits": vars(self.limits).copy() if self.limits else {},
            "sensor": vars(self.sensor).copy(),
            "behaviour": self.behaviour.saved(),
        }

    def deploy(self, active: Model, baseline: Model) -> None:
        place = self.place
        if len(baseline.record.shifts) > place.accepted:  # only an engineer adds one
            self._end_episode(place.time or 0, "It is accepted as the new baseline")
            place.accepted, self.behaviour.drift = len(baseline.record.shifts), 0.0
        if place.judged_after is None:
            place.judged_after = active.record.trained_until
        self.baseline, self._successor = baseline, active
        if self.active is None or not self.behaviour.episode:
            self.active = active

    def predicts(self, time: float) -> bool:
        """A model cannot judge what it was trained on."""
        return self.active is not None and time > (self.place.judged_after or -math.inf)

    def questions(self, times: list[float]) -> Iterator[tuple[Asked, list[float]]]:
        """What it will ask of its models, to judge readings at these times."""
        times = list(filter(self.predicts, times))
        if times and self.active and self.baseline:
            yield (self.name, self.baseline), times
            anchor = self._anchor(self.active) if self.place.active != self.active.version else []
            yield (self.name, self.active), anchor[:1] + times

    def check_limits(self, sample: Sample) -> None:
        if self.limits and "invalid" not in sample.flags:
            finding = self.limits.check(self.name, self.instrument, sample.time, sample.value)
            if finding:
                self.ledger.sound(self.name, finding, sample.time, observed=sample.value)
            elif self.limits.returned:
                self.ledger.clear(self.name, "limit", sample.time)

    def follow_offsets(self, offsets: list[Offset]) -> None:
        """An offset for a step that was already seen voids what the detectors remember."""
        place, known = self.place, [[offset.since, offset.amount] for offset in offsets]
        new = [since for since, amount in known if [since, amount] not in place.offsets]
        if new and place.time is not None and min(new) <= place.time:
            place.believed = None
            self.behaviour.forget()
            if self.limits:
                self.limits.hours = []
        place.offsets = known

    def judge(self, sample: Sample, scene: Scene) -> Verdict:
        sample = self._take_turn(sample)
        model, band = self.active, (math.nan,) * 5
        if not (model and self.baseline and self.predicts(sample.time)):
            model = None
        elif scene.knows(model, sample.time) and scene.knows(self.baseline, sample.time):
            sample, band = self._compare(sample, model, self.baseline, scene)
        else:
            lack = Finding("loads", "critical", wording.no_loads(self.name, model.record.loads))
            self.ledger.sound(self.name, lack, sample.time)
            model, sample = None, _flagged(sample, "no_loads")
        if self._in_turn(sample):
            self._check_sensor(sample)
        quality, version = sample.flags.strip() or "good", model.version if model else None
        return Verdict(
            self.name, sample.time, sample.value, *band, quality, version, sample.reading
        )

    def _take_turn(self, sample: Sample) -> Sample:
        place = self.place
        if "conflict" in sample.flags:
            return sample
        late = place.time is not None and sample.time <= place.time
        place.late = place.late + 1 if late else 0
        if not late or place.late >= FOLLOW_AFTER:
            place.time, place.late = sample.time, 0
            return sample
        return _flagged(sample, "late")

    @property
    def _moved(self) -> bool:
        return self.behaviour.episode is not None

    def _in_turn(self, sample: Sample) -> bool:
        return "late" not in sample.flags and "conflict" not in sample.flags

    def _compare(
        self, sample: Sample, model: Model, baseline: Model, scene: Scene
    ) -> tuple[Sample, Band]:
        """The sample with its flags, and what was expected of it."""
        if self.place.active != model.version:
            self._change_to(model, scene)
        stale = {k: v for k, v in scene.stale(sample.time).items() if k in model.record.loads}
        expected = scene.expectation(self.name, model, sample.time)
        usual = scene.expectation(self.name, baseline, sample.time)
        case = Case(sample.time, sample.value, expected, usual)
        usable = "invalid" not in sample.flags and not any(each.leapt for each in stale.values())
        counts = usable and self._in_turn(sample)
        if stale or self.place.load_ages:
            case = self._with_stale_loads(case, model, stale, counts)
        if counts:
            assessment = self._assess(self.neighbours.advise(case), model, baseline)
        else:
            assessment = self.behaviour.glance(case)
        if assessment.signal and usable and not self.sensor.frozen(case.value):
            self._raise(assessment.signal, case, assessment, model, scene)
        if counts:
            self._settle(case)

        flags = {
            "suspect": assessment.suspect,
            "stuck": self.sensor.frozen(case.value),
            "stale_loads": stale,
            "unwatched": case.blind,
            "extrapolating": self.place.beyond,
        }
        if any(flags.values()):
            sample = _flagged(sample, " ".join(flag for flag in flags if flags[flag]))
        half, middle = BAND * assessment.sigma, expected.expected
        corrected = math.nan if "invalid" in sample.flags else sample.value - expected.reversible
        return sample, (middle, middle - half, middle + half, assessment.forecast, corrected)

    def _change_to(self, model: Model, scene: Scene) -> None:
        if anchor := self._anchor(model):
            time, value = self.place.believed = anchor
            expected = scene.expectation(self.name, model, time).expected
            self.behaviour.anchor(model, time, value, expected)
        self.place.active = model.version

    def _anchor(self, model: Model) -> list[float]:
        """The time and value from which a new model starts, if there is such a reading."""
        if self.place.active is None:
            return [model.record.trained_until, model.record.last_value]
        return self.place.believed or []

    def _with_stale_loads(
        self, case: Case, model: Model, stale: dict[str, Staleness], counts: bool
    ) -> Case:
        """Allow for what the loads may have done unseen. With a gauge out, this leaves a check
        for jumps larger than its load could cause."""
        swing, before = model.calibration.swing, self.place.load_ages
        ages = {load: state.age for load, state in stale.items() if state.age}
        gap, slack = abs(case.time - self.behaviour.tracker.time), 0.0
        for load in model.record.loads:
            then, now = before.get(load, 0.0), ages.get(load, 0.0)
            unrenewed = then > 0 and now > 0 and then - now <= gap
            slack += swing(load, gap) if unrenewed else swing(load, then) + swing(load, now)
        if counts:
            self.place.load_ages = ages
        unseen = sum(swing(load, age) for load, age in ages.items())
        blind = any(state.blind for state in stale.values())
        lost = "level" in stale and stale["level"].blind
        return case._replace(unseen=unseen / 2, slack=slack / 2, blind=blind, lost=lost)

    def _assess(self, case: Case, model: Model, baseline: Model) -> Assessment:
        if self.sensor.frozen(case.value):  # it says nothing of the dam, and so clears nothing
            return self.behaviour.glance(case)
        assessment = self.behaviour.assess(case, model, baseline, self.per_year)
        self.sensor.follow(case, assessment, model.calibration.longest_run, self._moved)
        if not assessment.suspect:
            self.place.believed = [case.time, case.value]
        return assessment

    def _raise(
        self, signal: Signal, case: Case, assessment: Assessment, model: Model, scene: Scene
    ) -> None:
        alarm = self.ledger.get(self.name, "behaviour")
        anew = assessment.anew and not self.sensor.erratic
        if alarm and not anew and (alarm.severity == "critical" or not assessment.gross):
            return
        if not alarm:
            self.behaviour.open(signal, case)
        expected, half = case.active.expected, BAND * assessment.sigma
        words = wording.departure(self.name, self.instrument, case, signal, assessment.sigma)
        evidence, notes = self.neighbours.testimony(case.time, {})
        self.ledger.sound(
            self.name,
            Finding(signal.kind, "critical" if assessment.gross else "warning", words),
            case.time,
            anew=anew,
            observed=case.value,
            expected=expected,
            lower=expected - half,
            upper=expected + half,
            model=model.version,
            evidence={"size": signal.size, "sigma": assessment.sigma} | evidence,
            notes=notes | wording.caveats(case),
            factors=scene.factors(model, [case.time])[0].tolist(),
        )

    def _settle(self, case: Case) -> None:
        self.ledger.clear(self.name, "loads", case.time)
        if self.behaviour.returned and self.sensor.steady:
            self._end_episode(case.time)
        self.neighbours.update()
        beyond, active = self.place.beyond, case.active
        if beyond or active.level_excess or active.temperature_excess:
            excess = {"level": active.level_excess, "temperature": active.temperature_excess}
            self.place.beyond = [k for k in excess if excess[k] > (0 if k in beyond else EXCESS[k])]

    def _end_episode(self, time: float, why: str | None = None) -> None:
        self.ledger.clear(self.name, "behaviour", time, why)
        if not self.ledger.get(self.name, "behaviour"):
            self.behaviour.close()
            self.active = self._successor

    def _check_sensor(self, sample: Sample) -> None:
        if finding := self.sensor.check(sample, self._moved):
            observed = sample.value if math.isfinite(sample.value) else None
            self.ledger.sound(self.name, finding, sample.time, observed=observed)
        elif self.sensor.returned:
            self.ledger.clear(self.name, "sensor", sample.time)


def _flagged(sample: Sample, flags: str) -> Sample:
    return sample._replace(flags=f"{sample.flags} {flags}")
