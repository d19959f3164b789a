"""Train on the start of a record, and pass the rest through the daemon's own monitor."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from itertools import chain
from math import inf
from operator import attrgetter
from pathlib import Path
from urllib.parse import quote

import numpy as np
from threadpoolctl import threadpool_limits

from damwatch.config.training import Training
from damwatch.dam import Dam
from damwatch.detect import allowance
from damwatch.model.explain import explain
from damwatch.model.version import Model
from damwatch.monitor import Monitor
from damwatch.quality.derived import with_loads
from damwatch.quality.samples import Sample, Sampler
from damwatch.records import Alarm, Reading, Tenure, UserError, Verdict, iso, uncollected
from damwatch.report import html
from damwatch.report.backtest import section
from damwatch.report.table import write_predictions
from damwatch.report.words import counted
from damwatch.training import fleet
from damwatch.training.folds import rmse
from damwatch.training.history import Archive


@dataclass
class Backtest:
    dam: Dam
    readings: Sequence[Reading]  # in time order
    until: float
    training: Training
    baselines: dict[str, Model] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    alarms: dict[str, Alarm] = field(default_factory=dict)
    retrainings: list[tuple[float, fleet.Outcome]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.readings = with_loads(self.dam, [r for r in self.readings if not r.status])
        read = {self.dam.channels_of(name)[0] for name in self.dam.instruments}
        if not any(reading.channel in read for reading in self._between(self.until)):
            raise UserError(f"there is no reading to test on after {iso(self.until)}")

    def train(self) -> Iterator[fleet.Outcome]:
        for outcome in fleet.train(self._jobs(self.until, {}), self.training):
            if not outcome.model:
                raise UserError(outcome.reason)
            self.baselines[outcome.instrument] = outcome.model
            yield outcome

    def load(self, folder: Path) -> None:
        for name in self.dam.instruments:
            model = self.baselines[name] = Model.load(_path(folder, name))
            if missing := set(model.record.loads) - set(self.dam.loads.channels):
                kind, _, channel = min(missing).partition(":")
                option = f"--load {channel}={kind}" if channel else f"--{kind}"
                raise UserError(f"the model of {name} needs {option}")
            if model.record.trained_until > self.until:
                trained = iso(model.record.trained_until)
                raise UserError(
                    f"the model of {name} was trained until {trained}, past --train-until"
                )

    def save(self, folder: Path) -> None:
        for name, model in self.baselines.items():
            model.save(_path(folder, name))
            record = {"version": model.version} | model.record.as_json()
            _path(folder, name).with_suffix(".json").write_text(json.dumps(record, indent=1))

    def periods(self, retrain_every: float | None) -> list[tuple[float, float]]:
        """The stretches between retrainings."""
        step, last = retrain_every or inf, self.readings[-1].time
        starts = [self.until]
        while starts[-1] + step < last:
            starts.append(starts[-1] + step)
        return [(start, start + step) for start in starts]

    def run(self, periods: Iterable[tuple[float, float]]) -> None:
        active, (loads, samples) = dict(self.baselines), self._by_channel()
        models = {model.version: model for model in active.values()}

        def around(name: str, start: float, end: float) -> list[Sample]:
            own = samples[name]
            return own[max(_place(own, start) - 2, 0) : _place(own, end)]

        monitor = Monitor(self.dam, models.get, around, self._between(end=self.until))
        for start, end in periods:
            if start > self.until:
                active |= self._retrained(start, active)
            for name, model in active.items():
                baseline, since = self.baselines[name], monitor.instruments[name].state.time
                models[model.version], fitted = model, baseline.record.trained_until
                monitor.deploy(name, Tenure(since, model.version, baseline.version, 0, fitted))
            with threadpool_limits(1):  # the matrices are small
                self._judge(monitor, loads, samples, start, end)
        self._explain()

    def summary(self, name: str) -> str:
        own = [v for v in self.verdicts if v.instrument == name]
        judged = [v for v in own if v.model and "invalid" not in v.quality]
        if not judged:
            return f"{len(own)} readings, none of which could be predicted"
        error = rmse(np.array([v.observed - v.expected for v in judged]))
        inside = sum(v.lower <= v.observed <= v.upper for v in judged) / len(judged)
        alarms = sum(alarm.instrument == name for alarm in self.alarms.values())
        unit = self.dam.instruments[name].unit
        fit = f"RMSE {error:.3g} {unit}, {inside:.1%} inside the band"
        return f"{len(own)} readings, {fit}, {counted(alarms, 'alarm')}"

    def write(self, folder: Path) -> None:
        write_predictions(self.verdicts, folder / "predictions.csv")
        lines = [json.dumps(alarm.as_json()) + "\n" for alarm in self.alarms.values()]
        (folder / "alarms.jsonl").write_text("".join(lines))

    def report(self, path: Path, source: str, zone: tzinfo = UTC) -> None:
        archive, alarms, sections = Archive(self.dam, self.readings), [*self.alarms.values()], []
        records = {version: model.record for version, model in self._models().items()}
        for name, model in self.baselines.items():
            channels = archive.channels(name)
            whole = archive.record(name, (r for r in self.readings if r.channel in channels))
            later = whole.only(whole.times > self.until)
            verdicts = [verdict for verdict in self.verdicts if verdict.instrument == name]
            own = [alarm for alarm in alarms if alarm.instrument == name]
            sections.append(section(self.dam, zone, model, later, verdicts, own, records))
        context = {"source": source, "until": self.until, "retrainings": self.retrainings}
        html.write(path, "backtest.html", alarms=alarms, sections=sections, zone=zone, **context)

    @uncollected()
    def _by_channel(self) -> tuple[dict[str, list[Reading]], dict[str, list[Sample]]]:
        """Each load's readings, and each instrument's samples."""
        own, sampler = defaultdict[str, list[Reading]](list), Sampler(self.dam)
        for reading in self.readings:
            own[reading.channel].append(reading)
        return {load: own[channel] for load, channel in self.dam.loads.channels.items()}, {
            name: sampler.samples(name, (r for c in sampler.channels(name) for r in own[c]))
            for name in self.dam.instruments
        }

    @uncollected()
    def _judge(
        self,
        monitor: Monitor,
        loads: Mapping[str, list[Reading]],
        samples: Mapping[str, list[Sample]],
        start: float,
        end: float,
    ) -> None:
        """Loads come first, so that doubt about them is settled as it would be by judging again."""
        if start == self.until:
            pasts = {name: each[: _place(each, start)] for name, each in samples.items()}
            monitor.tabulate(pasts)
            for name in filter(pasts.get, pasts):
                monitor.instruments[name].state.time = pasts[name][-1].time
        for load, own in loads.items():
            monitor.add_loads(load, own[_place(own, start) : _place(own, end)])
        period = (each[_place(each, start) : _place(each, end)] for each in samples.values())
        monitor.observe(sorted(chain(*period)), inf)
        changes = monitor.drain()
        self.verdicts += sorted(changes.verdicts, key=attrgetter("time", "instrument"))
        self.alarms |= sorted(changes.alarms.items(), key=lambda each: each[1].raised_at)

    def _retrained(self, now: float, active: Mapping[str, Model]) -> dict[str, Model]:
        outcomes = list(fleet.train(self._jobs(now, active), self.training))
        self.retrainings += [(now, outcome) for outcome in outcomes]
        return {o.instrument: o.model for o in outcomes if o.model and o.result == "promoted"}

    def _jobs(self, now: float, active: Mapping[str, Model]) -> list[fleet.Job]:
        past, per_year = self._between(end=now), allowance.alone(self.dam)
        archive, jobs = Archive(self.dam, past), []
        for name in self.dam.instruments:
            channels = archive.channels(name)
            own = (reading for reading in past if reading.channel in channels)
            history = archive.sound(archive.record(name, own), self.alarms.values())
            jobs.append(
                fleet.Job(history, per_year[name], active.get(name), self.baselines.get(name))
            )
        return jobs

    def _models(self) -> dict[str, Model]:
        made = [*self.baselines.values(), *(outcome.model for _, outcome in self.retrainings)]
        return {model.version: model for model in made if model}

    def _explain(self) -> None:
        models = self._models()
        for alarm in self.alarms.values():
            if alarm.model and alarm.factors:
                alarm.base_value, alarm.attributions = explain(models[alarm.model], alarm.factors)

    def _between(self, start: float = -inf, end: float = inf) -> Sequence[Reading]:
        return self.readings[_place(self.readings, start) : _place(self.readings, end)]


def _place(records: Sequence[Reading] | Sequence[Sample], time: float) -> int:
    """Of the first that is after a time."""
    return bisect_right(records, time, key=attrgetter("time"))


def _path(folder: Path, instrument: str) -> Path:
    return folder / f"{quote(instrument, safe='')}.npz"
