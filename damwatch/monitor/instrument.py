"""Judges one instrument's readings, strictly in time order."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from math import inf, nan, nextafter
from typing import NamedTuple

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding, Sink
from damwatch.dam import Dam
from damwatch.detect.gross_jump import GrossJump
from damwatch.detect.limits import Limits
from damwatch.model.calibration import BAND
from damwatch.model.predictions import Asked, Predictions
from damwatch.model.version import Model
from damwatch.monitor import findings
from damwatch.monitor.calm import calm_verdicts, is_calm
from damwatch.monitor.comparison import Band, Comparison, Others, band
from damwatch.monitor.doubt import Doubts
from damwatch.monitor.state import STATE, State
from damwatch.monitor.structure import day_of
from damwatch.quality.flags import Flag, quality
from damwatch.quality.samples import Sample
from damwatch.records import DAY, Checkpoint, Tenure, Verdict

Models = Callable[[str], Model | None]  # by version; None if it cannot be loaded
NO_BAND: Band = nan, nan, nan, nan, nan
FINEST = 16  # readings from one checkpoint to the next, within a batch


class Batch(NamedTuple):
    """What is worked out once for many readings, and what judging them gives."""

    predictions: Predictions
    doubts: Doubts
    verdicts: list[Verdict]
    checkpoints: dict[tuple[str, int], Checkpoint]


class InstrumentMonitor:
    def __init__(
        self,
        name: str,
        dam: Dam,
        sink: Sink,
        models: Models,
        others: Others,
        tenures: Sequence[Tenure],
        start: Checkpoint | None,
    ) -> None:
        self.name, self.instrument, self.sink = name, dam.instruments[name], sink
        self.tenures, self._models = tenures, models
        self.has_limits = self.instrument.has_limits
        self.state = STATE.validate_json(start.state) if start else State()
        self.active: Model | None = None
        self.baseline: Model | None = None
        self.newest = self.state.time  # of the readings taken, those that wait included
        self._ahead: Limits | None = None  # the limits, as they stand after the waiting readings
        self._limited: tuple[Sample | None, Finding | None] = None, None
        self._comparison = Comparison(name, self.instrument, self.state, others)
        self._others = others
        self.load_models()

    @property
    def fitted_until(self) -> float:
        """Readings up to this time trained its first model, and raise no behaviour alarm."""
        return self.tenures[0].fitted_until if self.tenures else inf

    def begin_tenures(self, time: float) -> None:
        """Put into service the models that were deployed up to `time`."""
        state, begun = self.state, self.state.tenures
        while state.tenures < len(self.tenures) and self.tenures[state.tenures].since <= time:
            tenure, state.gross_jump = self.tenures[state.tenures], None
            state.tenures += 1
            if state.tenures == 1:  # a jump that was seen with no model is the model's to judge
                state.raised.pop("behaviour", None)
            if tenure.shifts > state.shifts:
                state.shifts = tenure.shifts
                state.behaviour.accept()
                self._note("behaviour", None, state.time, wording.ACCEPTED)
        if state.tenures > begun:
            self.load_models()

    def load_models(self) -> None:
        """An open episode keeps the model that raised it. Otherwise either model stands in for
        the other, if that cannot be loaded."""
        if self.state.tenures:
            tenure, held = self.tenures[self.state.tenures - 1], self.state.behaviour.episode
            if not self._models(tenure.baseline):  # a later baseline has replaced the lost one
                tenure = self.tenures[-1]
            baseline, active = self._models(tenure.baseline), self._models(tenure.active)
            if held and self.state.model:
                active = self._models(self.state.model)
            self.baseline = baseline if held else baseline or active
            self.active = self.baseline and (active or baseline)

    def baseline_at(self, time: float) -> Model | None:
        begun = bisect_left(self.tenures, time, key=lambda tenure: tenure.since)
        return self._models(self.tenures[begun - 1].baseline) if begun else None

    def tabulate(self, samples: Sequence[Sample], predictions: Predictions, doubts: Doubts) -> None:
        """Give the dam's table the first residual of each day, before these samples are judged.
        One that is gross, or on doubtful loads, says nothing of other stations. It is the
        regression's, since the other members err in their own way at each station."""
        structure, last = self._others.structure, day_of(self.state.time)
        if not (samples and structure.peers(self.name)) or samples[-1].time < (last + 1) * DAY:
            return
        residuals, model, until, day = {}, None, -inf, last
        for time, _, _, value, flags, _ in samples:
            if time < (day + 1) * DAY:
                continue
            day = int(time // DAY)
            if time > until:
                later = (each.since for each in self.tenures if each.since >= time)
                model, until = self.baseline_at(time), min(later, default=inf)
            valid = not flags or Flag.INVALID not in flags
            if model and valid and predictions.knows(model, time, time <= self.fitted_until):
                expected, sigma, *_, correction = predictions.expectation(self.name, model, time)
                sure = not doubts[time] or doubts[time].keys().isdisjoint(model.record.loads)
                if sure and abs(value - expected) < 2 * BAND * sigma:
                    residuals[day] = value - expected + correction
        structure.record(self.name, last + 1, day, residuals)

    def questions(self, times: list[float]) -> Iterator[tuple[Asked, list[float]]]:
        """What it will ask of its models, to judge readings at these times."""
        if self.active and self.baseline:
            yield (self.name, self.baseline), times
            anchor = self._comparison.anchor(self.active)
            yield (self.name, self.active), sorted([anchor[0], *times]) if anchor else times

    def hold(self, sample: Sample) -> None:
        """Take a reading that must wait for its loads. Its limits act at once."""
        if self.has_limits and Flag.INVALID not in sample.flags:
            self._ahead = self._ahead or deepcopy(self.state.limits)
            self._tell("limit", self._breach(self._ahead, sample), sample.time)
        self.newest = sample.time

    def judge(self, samples: Sequence[Sample], batch: Batch) -> Iterator[Sample]:
        """It pauses before each sample at which something may happen, so that a caller can keep
        several instruments in step."""
        state, first, at = self.state, self.state.count, 0
        while at < len(samples):
            # The next checkpoint that is worth its cost.
            stride = max(1 << (len(samples) - at).bit_length() - 1, 2 * FINEST) // 2
            stop = min(at + stride - state.count % stride, len(samples))
            if not (at and (verdicts := self._calm_verdicts(samples, at, stop, batch))):
                yield samples[at]
                verdicts = [self._verdict(samples[at], batch.predictions, batch.doubts)]
            batch.verdicts.extend(verdicts)
            if state.time >= self.newest:
                self.newest, self._ahead = state.time, None
            if (at := state.count - first) == stop:
                checkpoint = self._checkpoint()
                batch.checkpoints[self.name, checkpoint.slot] = checkpoint

    def _calm_verdicts(
        self, samples: Sequence[Sample], start: int, stop: int, batch: Batch
    ) -> list[Verdict]:
        state, model, baseline, time = self.state, self.active, self.baseline, samples[start].time
        if not (model and baseline and is_calm(state, model)):
            return []
        tenures = (nextafter(each.since, inf) for each in self.tenures[state.tenures :])
        until = min([self._others.structure.together_until(self.name, time), *tenures])
        own: Iterable[Sample] = map(
            samples.__getitem__, range(start, bisect_left(samples, (until,), start, stop))
        )
        if self.has_limits:
            own = takewhile(lambda sample: not (sample.flags or self._past_limits(sample)), own)
        active, base = ((each, batch.predictions.of(self.name, each)) for each in (model, baseline))
        per_year = self._others.per_year[self.name]
        return calm_verdicts(state, own, active, base, batch.doubts, per_year)

    def _past_limits(self, sample: Sample) -> Finding | None:
        """The limits take each sample once, however often this is asked."""
        if self._limited[0] is not sample:
            self._limited = sample, self._breach(self.state.limits, sample)
        return self._limited[1]

    def _verdict(self, sample: Sample, predictions: Predictions, doubts: Doubts) -> Verdict:
        state, (time, reading, name, value, flags, _) = self.state, sample
        if state.tenures < len(self.tenures):
            self.begin_tenures(nextafter(time, -inf))
        if (self.has_limits or state.limits.passed) and Flag.INVALID not in flags:
            self._note("limit", self._past_limits(sample), time, tell=time > self.newest)

        model, numbers, spike = self.active, NO_BAND, False
        if not self.tenures:
            if Flag.INVALID not in flags:
                self._check_without_model(sample)
        elif not (model and self.baseline):
            state.lacks_model_since = min(state.lacks_model_since or time, time)
            flags += (Flag.UNWATCHED,)
        elif time <= self.fitted_until:
            flags += (Flag.FITTED,)
            if predictions.knows(model, time, fitted=True):
                expected = predictions.expectation(name, model, time)
                numbers = band(sample, expected, BAND * expected.sigma, expected.expected)
        elif predictions.knows(model, time) and predictions.knows(self.baseline, time):
            was_open = state.behaviour.episode
            compared = self._comparison.compare(sample, model, self.baseline, predictions, doubts)
            numbers, more, finding, spike = compared
            flags += more
            self._note("loads", None, time)
            if finding or not state.behaviour.episode:
                self._note("behaviour", finding, time)
            if was_open and not state.behaviour.episode:
                self.load_models()
        else:
            flags, message = (*flags, Flag.NO_LOADS), wording.no_loads(name, model.record.loads)
            self._note("loads", Finding("loads", "critical", message, time), time)
        sensor, finding = state.sensor, None
        if sensor.update(time, sample.flags, spike, state.behaviour.episode is not None):
            finding = findings.of_sensor(self.instrument, sample, sensor)
        self._note("sensor", finding, time)
        state.count, state.time = state.count + 1, time
        version = model.version if model and numbers is not NO_BAND else None
        return Verdict(name, time, value, *numbers, quality(flags), version, reading)

    def _checkpoint(self) -> Checkpoint:
        """Reading n has the slot of its lowest set bit (a Tower of Hanoi rotation). So few are
        kept, and the nearest before any time is at most a few times as far back as that time is."""
        count, state = self.state.count, STATE.dump_json(self.state).decode()
        return Checkpoint(self.name, (count & -count).bit_length(), self.state.time, state)

    def _note(
        self,
        family: str,
        finding: Finding | None,
        time: float,
        why: str | None = None,
        tell: bool = True,
    ) -> None:
        """A condition holds at a reading, or it does not."""
        if finding:
            self.state.raised.setdefault(family, finding.onset.get("raised_at", time))
        else:
            self.state.raised.pop(family, None)
        if tell:
            self._tell(family, finding, time, why)

    def _tell(
        self, family: str, finding: Finding | None, time: float, why: str | None = None
    ) -> None:
        if finding:
            self.sink.sound(self.name, family, finding)
        else:
            self.sink.clear(self.name, family, time, why)

    def _breach(self, limits: Limits, sample: Sample) -> Finding | None:
        found = limits.update(self.instrument, sample.time, sample.value)
        return found and findings.of_limits(
            self.name, self.instrument, sample.time, sample.value, found
        )

    def _check_without_model(self, sample: Sample) -> None:
        jump = self.state.gross_jump = self.state.gross_jump or GrossJump()
        size = jump.update(sample.time, sample.value)
        finding = size and findings.of_gross_jump(self.instrument, sample, jump, size)
        self._note(
            "behaviour", finding, sample.time, wording.NO_MODEL_YET if jump.away.active else None
        )
