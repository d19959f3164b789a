"""A record, judged as the daemon would have judged it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from os import PathLike
from pathlib import Path

import pandas as pd

from damwatch import backtesting
from damwatch.loads import KindName
from damwatch.notebook import arguments, tables
from damwatch.notebook.model import Model
from damwatch.notebook.settings import import_shap, process_settings_kept, torch_threads_kept
from damwatch.records import DAY, UserError
from damwatch.scenario.past import past_of


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Made by `damwatch.backtest`."""

    predictions: pd.DataFrame  # a row for each reading after the training, as in predictions.csv
    alarms: pd.DataFrame
    models: dict[str, Model]  # the first of each target
    _run: backtesting.Backtest

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {self._run.summary(name)}" for name in self.models)

    @process_settings_kept()
    def report(self, path: str | PathLike[str]) -> None:
        """Write the command's report.html."""
        self._run.report(Path(path), "a table")


@process_settings_kept()
def backtest(
    table: pd.DataFrame,
    target: str | Sequence[str],
    *,
    train_until: tables.Time,
    level: str | None = None,
    temperature: str | None = None,
    rainfall: str | None = None,
    loads: Mapping[str, KindName] | None = None,
    unit: str = "mm",
    timezone: str | tzinfo | None = None,
    retrain_every: str | timedelta | None = None,
    false_incidents: float | None = None,
    false_alarms: float | None = None,
    seed: int = 0,
    budget: float = 1.0,
) -> Backtest:
    """Train up to and including `train_until`, and pass the later readings through the monitor,
    as `damwatch backtest` does. `false_incidents` are those tolerated a year for all targets
    together, and `false_alarms` the most for any one. The other arguments are those of `fit`."""
    targets = [target] if isinstance(target, str) else list(target)
    main = {"level": level, "temperature": temperature, "rainfall": rainfall}
    rates = {"false_incidents_per_year": false_incidents, "false_alarms_per_year": false_alarms}
    dam = arguments.dam(targets, unit, loads, rates, **main)
    zone, every = tables.zone_of(table, timezone), _interval(retrain_every)
    until = tables.moment("train_until", train_until, zone, end_of_day=True)
    readings = tables.readings(table, dam, dam.channels, tables.seconds(table, zone), require=True)
    run = backtesting.Backtest(dam, readings, until, arguments.training(seed, budget))
    with torch_threads_kept():
        list(run.train())
        import_shap()
        run.run(run.periods(every))
    past = past_of(dam, run.readings)
    return Backtest(
        tables.of_verdicts(run.verdicts, zone),
        tables.of_alarms(run.alarms.values(), zone),
        {name: Model(name, zone, dam, model, past) for name, model in run.baselines.items()},
        run,
    )


def _interval(given: str | timedelta | None) -> float | None:
    if given is None:
        return None
    if (every := tables.duration("retrain_every", given)) < DAY:
        raise UserError("retrain_every: the least is 1d")
    return every
