"""The study from end to end. Everything is chosen before the test period is looked at."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import joblib
import numpy as np
import torch  # noqa: F401  # now, or joblib takes a worker's later growth by it for a leak
from threadpoolctl import threadpool_limits

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.study import recipes
from damwatch.study.combining import Selection, combine, select
from damwatch.study.factor_sets import table
from damwatch.study.importance import Importance, importance
from damwatch.study.prepare import Prepared
from damwatch.study.presets import COMBINERS, CONTENDERS, PAPER_FACTORS
from damwatch.study.screening import screen
from damwatch.study.tuning import Tuning, tune
from damwatch.study.validation import CrossValidation, Entry
from damwatch.training.fit import tuned_factors

NAMES = (*CONTENDERS, *COMBINERS, "literal", "literal_wnn", "literal_bp", "damwatch", "served")


@dataclass
class Study:
    record: Prepared
    seed: int = 0
    budget: float = 1.0
    paper_ranges: bool = False
    entries: dict[str, Entry] = field(default_factory=dict)
    tunings: dict[str, Tuning] = field(default_factory=dict)

    def __post_init__(self) -> None:
        history, rows = (
            replace(self.record.history, loads=self.record.measured),
            self.record.training,
        )
        factors = tuned_factors(history.only(rows), Training(seed=self.seed, budget=self.budget))
        self.table = table(self.record, factors)
        self.screening = screen(self.table, history.values, rows)
        chosen = [row.factor for row in self.screening if row.chosen]
        self.table.sets["screened"] = self.table.wavelet(chosen)
        self.table.sets["paper's four"] = self.table.wavelet(PAPER_FACTORS)
        past = replace(self.table, x=self.table.x[rows])
        self.validation = CrossValidation(
            history.only(rows), past, self.seed, self.budget, self.paper_ranges
        )

    def run(self, jobs: int | None = None) -> Iterator[Entry]:
        """An entry for each of `NAMES`, as it is finished. The jobs do not change the result."""
        validation, default = self.validation, ("damwatch", "the daemon's default ensemble")
        tasks: list[Callable] = [
            *(partial(tune, validation, name) for name in CONTENDERS),
            partial(recipes.literal, validation),
            *(partial(recipes.literal_network, validation, name) for name in ("wnn", "bp")),
            partial(recipes.daemon, validation, *default, validation.service()),
        ]
        for entry in self._entries(tasks, jobs or joblib.cpu_count()):
            self.entries[entry.name] = entry
            yield entry
        self.entries = {name: self.entries[name] for name in NAMES}

    @cached_property
    def selection(self) -> Selection:
        return select(self.validation, [self.entries[name] for name in CONTENDERS])

    @property
    def champion(self) -> Entry:
        """The best of the papers' learners and combiners."""
        return self._best("learner", "combiner")

    @property
    def winner(self) -> Entry:
        return self._best("daemon", "learner", "combiner")

    @property
    def in_service(self) -> Entry:
        """The model that the winner's settings make the daemon run."""
        return self.winner if self.winner.kind == "daemon" else self.entries["served"]

    @cached_property
    def predictions(self) -> dict[str, Array]:
        """Of each model that could be fitted, for every reading."""
        entries = self.entries.items()
        return {name: one.fitted.predict(self.table.x) for name, one in entries if one.fitted}

    @cached_property
    def importance(self) -> Importance:
        assert self.winner.fitted
        rows = self.record.training
        return _alone(partial(importance, self.winner.fitted, self.table, rows, self.seed))

    def _entries(self, tasks: Iterable[Callable], jobs: int) -> Iterator[Entry]:
        parallel = joblib.Parallel(min(jobs, 4), return_as="generator_unordered", batch_size=1)
        for result in parallel(joblib.delayed(_alone)(task) for task in tasks):
            entry, tuning = result if isinstance(result, tuple) else (result, None)
            if tuning:
                self.tunings[entry.name] = tuning
            yield entry
        for name in COMBINERS:
            yield _alone(partial(combine, self.validation, self.selection.members, name))
        title, service = f"{self.champion.name} as the daemon serves it", self.champion.service
        assert service
        yield _alone(partial(recipes.daemon, self.validation, "served", title, service))

    def _best(self, *kinds: str) -> Entry:
        """By validation. In a tie the earlier kind wins, as the simpler to run."""
        ordered = [self.entries[name] for name in NAMES if name in self.entries]
        rivals = [one for kind in kinds for one in ordered if one.kind == kind]
        return min((one for one in rivals if np.isfinite(one.validation)), key=_rounded)


def _rounded(entry: Entry) -> float:
    return float(f"{entry.validation:.9g}")


def _alone(task: Callable[[], Any]) -> Any:
    with threadpool_limits(1):  # one thread gives one result, on any machine
        return task()
