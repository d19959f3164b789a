"""Judges one instrument's readings, strictly in time order."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from math import inf, nan

from damwatch.alarms import wording
from damwatch.alarms.finding import Finding, Sink
from damwatch.dam import Dam
from damwatch.detect.gross_jump import GrossJump
from damwatch.detect.limits import Limits
from damwatch.detect.signals import DetectorInput
from damwatch.loads.kinds import kind_of
from damwatch.model.calibration import BAND
from damwatch.model.expectation import Expectation
from damwatch.model.predictions import Asked, Predictions
from damwatch.model.version import Model
from damwatch.monitor import findings
from damwatch.monitor.doubt import Doubts, allowances, step_allowance
from damwatch.monitor.state import STATE, State
from damwatch.quality.flags import Flag, quality
from damwatch.quality.samples import Sample
from damwatch.records import Checkpoint, Tenure, Verdict

EXCESS = {"level": 0.02, "temperature": 0.1}  # of the trained range, before it is extrapolation

Models = Callable[[str], Model | None]  # by version; None if it cannot be loaded
Band = tuple[float, float, float, float, float]  # expected, lower, upper, forecast, corrected
NO_BAND: Band = nan, nan, nan, nan, nan


class InstrumentMonitor:
    def __init__(
        self,
        name: str,
        dam: Dam,
        sink: Sink,
        models: Models,
        tenures: Sequence[Tenure],
        start: Checkpoint | None,
    ) -> None:
        self.name, self.instrument, self.sink = name, dam.instruments[name], sink
        self.tenures, self._models = tenures, models
        self.has_limits = self.instrument.has_limits
        self._per_year = dam.alarms.false_alarms_per_year
        self.state = STATE.validate_json(start.state) if start else State()
        self.active: Model | None = None
        self.baseline: Model | None = None
        self.newest = self.state.time  # of the readings taken, those that wait included
        self._ahead: Limits | None = None  # the limits, as they stand after the waiting readings
        self._spike = False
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
            if tenure.shifts > state.shifts:
                state.shifts = tenure.shifts
                state.behaviour.accept()
                self.sink.clear(self.name, "behaviour", state.time, wording.ACCEPTED)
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

    def questions(self, times: list[float]) -> Iterator[tuple[Asked, list[float]]]:
        """What it will ask of its models, to judge readings at these times."""
        if self.active and self.baseline:
            yield (self.name, self.baseline), times
            anchor = self._anchor(self.active) if self.state.model != self.active.version else None
            yield (self.name, self.active), sorted([anchor[0], *times]) if anchor else times

    def hold(self, sample: Sample) -> None:
        """Take a reading that must wait for its loads. Its limits act at once."""
        if self.has_limits:
            self._ahead = self._ahead or deepcopy(self.state.limits)
            self._check_limits(self._ahead, sample, self.sink)
        self.newest = sample.time

    def judge(self, sample: Sample, predictions: Predictions, doubts: Doubts) -> Verdict:
        state, (time, reading, name, value, flags, _) = self.state, sample
        if state.tenures < len(self.tenures):
            self.begin_tenures(time - 0.0005)
        if self.has_limits or state.limits.passed:
            self._check_limits(state.limits, sample, None if time <= self.newest else self.sink)
        if time >= self.newest:
            self.newest, self._ahead = time, None

        model, band, self._spike = self.active, NO_BAND, False
        if not self.tenures:
            self._check_without_model(sample)
        elif not (model and self.baseline):
            state.lacks_model_since = min(state.lacks_model_since or time, time)
            flags += (Flag.UNWATCHED,)
        elif time <= self.fitted_until:
            flags += (Flag.FITTED,)
            if predictions.knows(model, time, fitted=True):
                expected = predictions.expectation(name, model, time)
                band = _band(sample, expected, BAND * expected.sigma, expected.expected)
        elif predictions.knows(model, time) and predictions.knows(self.baseline, time):
            state.lacks_loads = False
            self.sink.clear(name, "loads", time)
            band, more = self._compare(sample, model, self.baseline, predictions, doubts)
            flags += more
        else:
            state.lacks_loads, flags = True, (*flags, Flag.NO_LOADS)
            message = wording.no_loads(name, model.record.loads)
            self.sink.sound(name, "loads", Finding("loads", "critical", message, time))
        self._check_sensor(sample)
        state.count, state.time = state.count + 1, time
        version = model.version if model and band is not NO_BAND else None
        return Verdict(name, time, value, *band, quality(flags), version, reading)

    def checkpoint(self, last: int) -> Checkpoint | None:
        """The state, unless a reading up to number `last` will take its slot.

        Reading n has the slot of its lowest set bit (a Tower of Hanoi rotation). So few are kept,
        and the nearest before any time is at most a few times as far back as that time is.
        """
        count = self.state.count
        bit = count & -count
        if count + 2 * bit <= last:
            return None
        state = STATE.dump_json(self.state).decode()
        return Checkpoint(self.name, bit.bit_length(), self.state.time, state)

    def _check_limits(self, limits: Limits, sample: Sample, sink: Sink | None) -> None:
        if Flag.INVALID not in sample.flags:
            name, time, value = self.name, sample.time, sample.value
            found = limits.update(self.instrument, time, value)
            if sink and found:
                finding = findings.of_limits(name, self.instrument, time, value, found)
                sink.sound(name, "limit", finding)
            elif sink:
                sink.clear(name, "limit", time)

    def _check_sensor(self, sample: Sample) -> None:
        sensor, moved = self.state.sensor, self.state.behaviour.episode is not None
        if fault := sensor.update(sample.time, sample.flags, self._spike):
            finding = findings.of_sensor(
                self.instrument, sample, fault, sensor.flat_line.value, moved
            )
            self.sink.sound(self.name, "sensor", finding)
        else:
            self.sink.clear(self.name, "sensor", sample.time)

    def _check_without_model(self, sample: Sample) -> None:
        if Flag.INVALID in sample.flags:
            return
        jump = self.state.gross_jump = self.state.gross_jump or GrossJump()
        time, value, was_open = sample.time, sample.value, jump.movement
        if size := jump.update(time, value):
            finding = findings.of_gross_jump(self.instrument, sample, jump, size)
            self.sink.sound(self.name, "behaviour", finding)
        elif was_open:
            why = wording.NO_MODEL_YET if jump.away.active else None
            self.sink.clear(self.name, "behaviour", time, why)

    def _anchor(self, model: Model) -> tuple[float, float] | None:
        """The time and value from which a new model starts, if there is such a reading."""
        if self.state.model is None:
            return model.record.trained_until, model.record.last_value
        return self.state.believed

    def _compare(
        self,
        sample: Sample,
        model: Model,
        baseline: Model,
        predictions: Predictions,
        doubts: Doubts,
    ) -> tuple[Band, tuple[Flag, ...]]:
        state, behaviour, time = self.state, self.state.behaviour, sample.time
        if state.model != model.version:
            if anchor := self._anchor(model):
                expected = predictions.expectation(self.name, model, anchor[0])
                behaviour.anchor(model, *anchor, expected.expected)
            state.model, state.believed = model.version, anchor
        expected = predictions.expectation(self.name, model, time)
        usual = predictions.expectation(self.name, baseline, time)
        given, settled_at, now = DetectorInput(time, sample.value, expected, usual), time, {}
        if doubts.at(time) or state.doubts:
            own = {
                load: each for load, each in doubts.at(time).items() if load in model.record.loads
            }
            now = allowances(model, own, time, partial(predictions.expectation, self.name, model))
            gap = time - behaviour.jump.filter.time
            settled_at = max([time, *(doubt.settled_at for doubt in own.values())])
            given = given._replace(
                allowance=sum(allowance for _, allowance in now.values()),
                step_allowance=step_allowance(model, state.doubts, now, gap),
                bias=sum(now[load][1] for load in now if not kind_of(load).seasonal),
                blind=any(doubt.blind for doubt in own.values()),
            )

        half, forecast = BAND * behaviour.sigma(given), expected.expected
        # A stuck sensor says nothing of the dam, so it raises and clears nothing.
        judged = Flag.INVALID not in sample.flags and not state.sensor.flat_line.holds(sample.value)
        if judged:
            state.doubts = now
            state.outside = abs(sample.value - forecast) > half if given.allowance > half else None
            forecast = self._assess(given, model, baseline, predictions, settled_at)
        if state.beyond or expected.level_excess or expected.temperature_excess:
            excess = {"level": expected.level_excess, "temperature": expected.temperature_excess}
            state.beyond = [k for k in excess if excess[k] > (k not in state.beyond) * EXCESS[k]]
        flags = {
            Flag.SUSPECT: judged and behaviour.jump.pending,
            Flag.STUCK: state.sensor.flat_line.holds(sample.value),
            Flag.STALE_LOADS: now,
            Flag.UNWATCHED: given.blind or given.allowance > 2 * half,
            Flag.EXTRAPOLATING: state.beyond,
        }
        found = tuple(filter(flags.__getitem__, flags)) if any(flags.values()) else ()
        return _band(sample, expected, half + given.allowance, forecast), found

    def _assess(
        self,
        given: DetectorInput,
        model: Model,
        baseline: Model,
        predictions: Predictions,
        settled_at: float,
    ) -> float:
        """Run the detectors, and return the forecast. An alarm is dated no earlier than
        `settled_at`, when the loads behind it became known."""
        state, behaviour, (time, value, expected, *_) = self.state, self.state.behaviour, given
        was_open, flat_line = behaviour.episode, state.sensor.flat_line
        found = behaviour.assess(given, model, baseline, self._per_year)
        alarming, longest = bool(found.signal and not was_open), model.calibration.longest_run
        flat_line.update(value, expected.expected, behaviour.sigma(given), longest, alarming)
        self._spike = found.refuted and not was_open
        if not behaviour.jump.pending:
            state.believed = time, value
        if flat_line.stuck:
            return found.forecast
        size = behaviour.follow(given, found)
        if size is None:
            self.sink.clear(self.name, "behaviour", time)
            if was_open:
                self.load_models()
            return found.forecast
        small = abs(value - expected.expected) < size.scale
        lead = found.signal if not was_open or small else None
        finding = findings.of_behaviour(self.name, self.instrument, given, behaviour, size, lead)
        if lead and not was_open:
            onset = {
                "raised_at": settled_at,
                "model": model.version,
                "evidence": {"size": lead.size, "sigma": size.scale / BAND},
                "factors": predictions.factors(model, [time])[0].tolist(),
            }
            finding = finding._replace(onset=onset)
        self.sink.sound(self.name, "behaviour", finding)
        return found.forecast


def _band(sample: Sample, expected: Expectation, half: float, forecast: float) -> Band:
    corrected = nan if Flag.INVALID in sample.flags else sample.value - expected.reversible
    middle = expected.expected
    below = half * expected.facing(-inf).sigma / expected.sigma  # less for a flow
    return middle, middle - below, middle + half, forecast, corrected
