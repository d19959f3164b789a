"""One instrument's model, with the loads that it continues."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from damwatch.dam import Dam
from damwatch.loads import KindName
from damwatch.model import version
from damwatch.model.explain import explain
from damwatch.model.factors import group
from damwatch.notebook import arguments, saved, tables
from damwatch.notebook.settings import import_shap, process_settings_kept, torch_threads_kept
from damwatch.quality.flags import Flag
from damwatch.records import UserError
from damwatch.scenario import plan as plans
from damwatch.scenario.past import Past, past_of
from damwatch.scenario.predict import Scenario, unpredicted
from damwatch.training import fit as fitting
from damwatch.training.history import Archive


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `damwatch.fit`, `Site.model` or `Model.load`."""

    target: str
    timezone: tzinfo  # of times that carry none
    _dam: Dam
    _model: version.Model
    _past: Past

    @property
    def record(self) -> dict[str, Any]:
        """Its version, its period of training, its settings and its scores."""
        return {"version": self._model.version} | self._model.record.as_json()

    def __repr__(self) -> str:
        record = self._model.record
        loads = ", ".join(self._dam.loads.channels[load] for load in record.loads)
        first, last = tables.index([record.trained_from, record.trained_until], self.timezone).date
        return (
            f"<Model {self._model.version} of {self.target} from {loads}: {record.readings:,}"
            f" readings, {first} to {last}; RMSE {record.scores[record.combiner]:.3g} on forward"
            " validation>"
        )

    @process_settings_kept()
    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """What the instrument would read under the table's loads, as `damwatch predict` says.

        The result has the table's index, and the columns `instrument`, `expected`, `lower`,
        `upper` (the 99% band), `quality`, and the parts `base`, `hydrostatic`, `thermal`, `other`
        and `irreversible`, which add up to `expected`. Past years supply a load that is missing.
        """
        scenario, rows = self._scenario(table)
        found = [scenario.predictions()[self.target]] if scenario else []
        found.append(unpredicted([0.0], Flag.NO_LOADS))
        columns = {
            key: np.concatenate([each.columns[key] for each in found])[rows]
            for key in found[0].columns
        }
        return pd.DataFrame({"instrument": self.target, **columns}, index=table.index.copy())

    @process_settings_kept()
    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """The SHAP values of each row, as an alarm has them: `base_value`, and a column for each
        group of factors. They add up to `expected`. The table must give every load."""
        import_shap()
        scenario, rows = self._scenario(table)
        names = ["base_value", *sorted(set(map(group, self._model.columns)))]
        found = np.full((rows.max(initial=0) + 2, len(names)), np.nan)
        if scenario:
            if scenario.gaps:
                channels = ", ".join(self._dam.loads.channels[load] for load in scenario.gaps)
                raise UserError(
                    f"explain needs every load, from the model's own to the table's end, and"
                    f" {channels} has a gap. The parts that predict gives allow for that"
                )
            for _, own, _, x in scenario.factors():
                explained = (explain(self._model, row) for row in x.tolist())
                found[own] = [[base, *shares.values()] for base, shares in explained]
            found[np.flatnonzero(~scenario.is_known(self.target))] = np.nan
        return pd.DataFrame(found[rows], index=table.index.copy(), columns=names)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model and its loads as one file, which holds no code."""
        saved.write(Path(path), self.target, self.timezone, self._dam, self._model, self._past)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A model that `save` wrote."""
        return cls(*saved.read(Path(path)))

    def _scenario(self, table: pd.DataFrame) -> tuple[Scenario | None, np.ndarray]:
        """And for each row of the table, its place among the scenario's times: -1 if undated."""
        at = tables.seconds(table, self.timezone)
        times = np.unique(at[~np.isnan(at)])
        rows = np.where(np.isnan(at), -1, times.searchsorted(at))
        if not len(times):
            return None, rows
        readings = tables.readings(table, self._dam, plans.channels(self._dam), at, require=False)
        others = [str(label) for label in table.columns if label != self.target]
        plan = plans.of_readings(self._dam, readings, others)._replace(times=times)
        return Scenario({self.target: self._model}, self._past, plan), rows


def fit(
    table: pd.DataFrame,
    target: str,
    *,
    level: str | None = None,
    temperature: str | None = None,
    rainfall: str | None = None,
    loads: Mapping[str, KindName] | None = None,
    unit: str = "mm",
    timezone: str | tzinfo | None = None,
    seed: int = 0,
    budget: float = 1.0,
) -> Model:
    """Tune, fit and calibrate the model of the column `target`, as `damwatch train` does.

    `table` has times as its index, and a column for each channel. `level`, `temperature` and
    `rainfall` name columns, and `loads` gives the kind of each further one. `timezone` is that of
    times with none: the index's own zone, or else UTC. `budget` multiplies the search's effort.
    """
    dam = arguments.dam(
        [target], unit, loads, level=level, temperature=temperature, rainfall=rainfall
    )
    training, zone = arguments.training(seed, budget), tables.zone_of(table, timezone)
    readings = tables.readings(table, dam, dam.channels, tables.seconds(table, zone), require=True)
    readings = [each for each in readings if not each.status]
    archive = Archive(dam, readings)
    history = archive.sound(archive.record(target, readings), []).trainable()
    with process_settings_kept(), torch_threads_kept():
        return Model(target, zone, dam, fitting.fit(history, training), past_of(dam, readings))
