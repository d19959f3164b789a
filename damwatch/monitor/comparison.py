"""Compares an instrument's readings with its models, and runs the detectors on the residual."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import nan
from typing import NamedTuple

from damwatch.alarms.finding import Finding
from damwatch.dam import Instrument
from damwatch.detect.signals import DetectorInput
from damwatch.loads.kinds import kind_of
from damwatch.model.calibration import BAND
from damwatch.model.expectation import Expectation
from damwatch.model.predictions import Predictions
from damwatch.model.version import Model
from damwatch.monitor import findings
from damwatch.monitor.doubt import Doubts, allowances, step_allowance
from damwatch.monitor.state import State
from damwatch.monitor.structure import Structure
from damwatch.monitor.witnesses import Witnesses
from damwatch.quality.flags import Flag
from damwatch.quality.samples import Sample

EXCESS = {"level": 0.02, "temperature": 0.1}  # of the trained range, before it is extrapolation

Band = tuple[float, float, float, float, float]  # expected, lower, upper, forecast, corrected


class Compared(NamedTuple):
    band: Band
    flags: tuple[Flag, ...]
    finding: Finding | None  # given while an episode is open, unless the reading says nothing
    spike: bool  # the reading before was one


class Others(NamedTuple):
    """What the rest of the dam means for an instrument."""

    structure: Structure
    witnesses: Witnesses
    per_year: Mapping[str, float]  # each instrument's allowance of false alarms


@dataclass
class Comparison:
    name: str
    instrument: Instrument
    state: State
    others: Others

    def anchor(self, model: Model) -> tuple[float, float] | None:
        """The time and value from which a model must start, if it is new and there is one."""
        if self.state.model is None:
            return model.record.trained_until, model.record.last_value
        return None if self.state.model == model.version else self.state.believed

    def compare(
        self,
        sample: Sample,
        model: Model,
        baseline: Model,
        predictions: Predictions,
        doubts: Doubts,
    ) -> Compared:
        state, behaviour, time = self.state, self.state.behaviour, sample.time
        expect, flat_line = partial(predictions.expectation, self.name), state.sensor.flat_line
        if anchor := self.anchor(model):
            behaviour.anchor(model, *anchor, expect(model, anchor[0]).expected)
            state.believed = anchor
        state.model, expected = model.version, expect(model, time)
        apart = self.others.structure.apart(self.name, time)
        given = DetectorInput(time, sample.value, expected, expect(baseline, time), apart=apart)
        settled_at, now = time, {}
        if doubts[time] or state.doubts:
            own = {k: doubt for k, doubt in doubts[time].items() if k in model.record.loads}
            now = allowances(model, own, time, partial(expect, model))
            gap = time - behaviour.jump.filter.time
            settled_at = max([time, *(doubt.settled_at for doubt in own.values())])
            given = given._replace(
                allowance=sum(allowance for _, allowance in now.values()),
                step_allowance=step_allowance(model, state.doubts, now, gap),
                bias=sum(now[load][1] for load in now if not kind_of(load).seasonal),
                blind=any(doubt.blind for doubt in own.values()),
            )

        half, forecast = BAND * behaviour.sigma(given), expected.expected
        finding, spike, lone = None, False, False
        # A stuck sensor says nothing of the dam, so it raises and clears nothing.
        judged = Flag.INVALID not in sample.flags and not flat_line.holds(sample.value)
        if judged:
            state.doubts = now
            state.outside = abs(sample.value - forecast) > half if given.allowance > half else None
            ask = partial(self._is_contradicted, sample, predictions)
            forecast, finding, spike, lone = self._assess(given, model, baseline, ask)
        if finding and finding.onset:  # dated no earlier than its loads were known
            factors = predictions.factors(model, [time])[0].tolist()
            onset = {"raised_at": settled_at, "model": model.version, "factors": factors}
            finding = finding._replace(onset={**finding.onset, **onset})
        if state.beyond or expected.level_excess or expected.temperature_excess:
            excess = {"level": expected.level_excess, "temperature": expected.temperature_excess}
            state.beyond = [k for k in excess if excess[k] > (k not in state.beyond) * EXCESS[k]]
        flags = {
            Flag.SUSPECT: judged and (lone or behaviour.jump.pending),
            Flag.STUCK: flat_line.holds(sample.value),
            Flag.STALE_LOADS: now,
            Flag.UNWATCHED: given.blind or given.allowance > 2 * half,
            Flag.EXTRAPOLATING: state.beyond,
        }
        found = tuple(filter(flags.__getitem__, flags)) if any(flags.values()) else ()
        return Compared(
            band(sample, expected, half + given.allowance, forecast), found, finding, spike
        )

    def _is_contradicted(self, sample: Sample, predictions: Predictions, leap: float) -> bool:
        self.state.asked_at = sample.time
        return self.others.witnesses.contradict(sample, leap, predictions)

    def _assess(
        self, given: DetectorInput, model: Model, baseline: Model, ask: Callable[[float], bool]
    ) -> tuple[float, Finding | None, bool, bool]:
        """The forecast, the finding, whether the reading before was a spike, and whether this one
        is wild and alone."""
        state, behaviour, (time, value, expected, *_) = self.state, self.state.behaviour, given
        was_open, flat_line = behaviour.episode, state.sensor.flat_line
        found = behaviour.assess(given, model, baseline, self.others.per_year[self.name], ask)
        alarming, longest = bool(found.signal and not was_open), model.calibration.longest_run
        flat_line.update(value, expected.expected, behaviour.sigma(given), longest, alarming)
        if not behaviour.jump.pending:
            state.believed = time, value
        size = None if flat_line.stuck else behaviour.follow(given, found)
        if size is None or found.lone:
            return found.forecast, None, found.refuted and not was_open, found.lone
        small = abs(value - expected.expected) < size.scale
        lead = found.signal if not was_open or small else None
        finding = findings.of_behaviour(self.name, self.instrument, given, behaviour, size, lead)
        if lead and not was_open:
            evidence = {"size": lead.size, "sigma": size.scale / BAND}
            if apart := lead.apart:
                evidence |= {"stations": apart.stations, "whole_dam": apart.whole}
            finding = finding._replace(onset={"evidence": evidence})
        return found.forecast, finding, False, False


def band(sample: Sample, expected: Expectation, half: float, forecast: float) -> Band:
    middle, valid = expected.expected, not sample.flags or Flag.INVALID not in sample.flags
    corrected = sample.value - expected.reversible if valid else nan
    return middle, expected.lower(half), middle + half, forecast, corrected
