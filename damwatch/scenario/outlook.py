"""A site's predictions under a plan, with what its engineer should know of them."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from math import inf
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from damwatch.config import Settings
from damwatch.dam import Dam
from damwatch.desk.acts import known
from damwatch.model import Array
from damwatch.model.version import Model
from damwatch.quality.flags import Flag
from damwatch.quality.gauge import Gauge
from damwatch.records import UserError, iso
from damwatch.report import words
from damwatch.report.table import as_text
from damwatch.scenario.past import Past, in_order, screened
from damwatch.scenario.plan import Plan
from damwatch.scenario.predict import COLUMNS, Prediction, Scenario, unpredicted
from damwatch.store import Store
from damwatch.store.gauges import sample_rows, stored_gauges

HEADER = ("time", "instrument", *COLUMNS)
ROWS_AT_ONCE = 20_000  # that are turned into Python's own numbers


@dataclass
class Predictor:
    """What a site predicts from: its active models, and its stored loads."""

    settings: Settings
    store: Store
    gauges: dict[str, Gauge]
    models: dict[str, Model]
    lacking: dict[str, str]  # why an instrument has no model

    @classmethod
    def of(
        cls,
        settings: Settings,
        store: Store,
        names: Sequence[str] = (),
        load: Callable[[Path], Model] = Model.load,
    ) -> "Predictor":
        """For the instruments named, or all."""
        dam, models, lacking = settings.dam, {}, {}
        names = [known(dam, name) for name in names]
        deployments = store.deployments()
        for name in names or dam.instruments:
            try:
                if name not in deployments:
                    raise UserError("it has no model yet: run damwatch train")
                models[name] = load(store.model_path(deployments[name].active))
            except UserError as refusal:
                lacking[name] = str(refusal)
        if not models:
            name, why = next(iter(lacking.items()), ("the dam", "it has no instrument"))
            raise UserError(f"{name} cannot be predicted: {why}")
        return cls(settings, store, stored_gauges(store, dam), models, lacking)

    def past(self, since: float = inf) -> Past:
        """For a plan that starts at `since`."""
        return screened(self.gauges, lambda own: in_order(sample_rows(self.store, own, since)))

    def outlook(self, plan: Plan, times: Array | None = None) -> "Outlook":
        scenario = Scenario(self.models, self.past(plan.times[0]), plan, times)
        found = scenario.predictions()
        found |= {name: unpredicted(scenario.times, Flag.UNSCORED) for name in self.lacking}
        dam, zone = self.settings.dam, self.settings.site.timezone
        notes = [*plan.notes, *_assumed(dam, scenario, zone)]
        notes += _extrapolated(dam, scenario, found, zone)
        for why in dict.fromkeys(self.lacking.values()):
            names = [name for name, own in self.lacking.items() if own == why]
            notes.append(f"Not predicted: {words.some(names)} ({why}).")
        if early := [name for name in self.models if not scenario.is_known(name).all()]:
            notes.append(
                f"The loads do not go back far enough for some rows of {words.some(early)}."
            )
        return Outlook(scenario.times, {n: found[n] for n in dam.instruments if n in found}, notes)


@dataclass
class Outlook:
    times: Array
    predictions: dict[str, Prediction]  # by instrument
    notes: list[str]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The cells under HEADER, by time and then by instrument. None stands for no number."""
        step = max(ROWS_AT_ONCE // len(self.predictions), 1)
        for at in range(0, len(self.times), step):
            times = [iso(time) for time in self.times[at : at + step].tolist()]
            each = [
                zip(
                    times,
                    [name] * len(times),
                    *(_cells(column[at : at + step]) for column in own.columns.values()),
                    strict=True,
                )
                for name, own in self.predictions.items()
            ]
            for of_one_time in zip(*each, strict=True):
                yield from of_one_time

    def write(self, file: TextIO) -> None:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        writer.writerows((time, as_text(name), *rest) for time, name, *rest in self.rows())


def _cells(column: np.ndarray) -> list[Any]:
    return np.where(column == column, column.astype(object), np.array(None)).tolist()


def _assumed(dam: Dam, scenario: Scenario, zone: tzinfo) -> Iterator[str]:
    for load, course in scenario.courses.items():
        if (since := course.replaces_from) is not None:
            channel = dam.loads.channels[load]
            yield f"The plan replaces the stored {channel} from {words.local(since, zone)}."
    periods: dict[str, list[str]] = {}
    for load, gaps in scenario.gaps.items():
        during = _days(gaps[0].start, min(gaps[-1].end, scenario.times[-1]), zone)
        during = f"in {len(gaps)} gaps {during}" if gaps[1:] else during
        periods.setdefault(during, []).append(dam.loads.channels[load])
    for during, channels in periods.items():
        yield (
            f"The plan does not give {words.some(channels)} {during}. The record of the last"
            f" {words.counted(scenario.years, 'year')} stands in, and the band is wider for that."
        )


def _extrapolated(
    dam: Dam, scenario: Scenario, found: dict[str, Prediction], zone: tzinfo
) -> Iterator[str]:
    """A sentence for each way in which the plan leaves what the models have seen."""
    for key in "level", "rate", "temperature":
        own = {n: found[n].beyond[key] for n in scenario.models if found[n].beyond[key].any()}
        if not own:
            continue
        what = "the level moves faster than in training"
        if key != "rate":
            _, lows, highs = zip(*(scenario.models[name].ranges[key] for name in own), strict=True)
            subject = "level" if key == "level" else "week's mean temperature"
            seen = f"{max(lows):.1f} to {min(highs):.1f} {dam.loads.measured[key].unit}"
            what = f"the {subject} leaves the range of training, {seen},"
        times = scenario.times[np.any(list(own.values()), axis=0)]
        during = _days(times[0], times[-1], zone)
        names = "every instrument" if 1 < len(own) == len(scenario.models) else words.some([*own])
        yield f"Extrapolated for {names}: {what} at times {during}."


def _days(start: float, end: float, zone: tzinfo) -> str:
    first, last = words.day(start, zone), words.day(end, zone)
    return f"on {first}" if first == last else f"from {first} to {last}"
