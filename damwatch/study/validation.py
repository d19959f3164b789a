"""Where models are fitted and compared. It holds nothing of the test period."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.learners import named
from damwatch.model.learners.base import Learner
from damwatch.model.version import Model
from damwatch.study.factor_sets import FactorTable
from damwatch.training.folds import Fold, forward, out_of_fold, rmse
from damwatch.training.gwo import Point
from damwatch.training.history import History

FOLDS = 4  # the first only teaches the combiners, so that all are judged on the same readings
EVERY_ROW = slice(None)


class Single(NamedTuple):
    """A fitted model, and the columns of the table that it reads."""

    model: Learner | Model
    reads: list[int]

    def predict(self, x: Array) -> Array:
        return self.model.predict(x[:, self.reads])


class Stack(NamedTuple):
    members: Sequence[Single]
    combiner: Learner

    @property
    def reads(self) -> list[int]:
        return sorted({at for member in self.members for at in member.reads})

    def predict(self, x: Array) -> Array:
        return self.combiner.predict(np.column_stack([one.predict(x) for one in self.members]))


@dataclass
class Entry:
    """A row of the study's table. One with no `fitted` says why in its note."""

    name: str
    kind: Literal["learner", "combiner", "daemon", "recipe"]
    title: str
    fitted: Single | Stack | None = None
    factors: str = ""
    settings: Point = field(default_factory=dict)
    forward: Array = field(default_factory=lambda: np.empty(0))  # out of fold, to training's end
    validation: float = np.nan  # RMSE
    service: Training | None = None  # the nearest that the daemon can run
    note: str = ""


@dataclass(frozen=True)
class CrossValidation:
    history: History
    table: FactorTable
    seed: int = 0
    budget: float = 1.0
    paper_ranges: bool = False

    @cached_property
    def folds(self) -> list[Fold]:
        return forward(self.history.times, FOLDS)

    def fit(self, learner: str, factors: str, settings: Point, rows: slice = EVERY_ROW) -> Single:
        reads = self.table.sets[factors]
        fresh = named(learner)(self.table.columns(factors), settings, self.seed)
        return Single(fresh.fit(self.table.x[rows, reads], self.history.values[rows]), reads)

    def forward(self, learner: str, factors: str, settings: Point, folds: list[Fold]) -> Array:
        def predict(fold: Fold) -> Array:
            return self.fit(learner, factors, settings, fold.past).predict(self.table.x[fold.next])

        return out_of_fold(folds, predict)

    def combiner(self, name: str, members: Sequence[str], opinions: Array) -> Learner:
        """Fitted to out-of-fold opinions, which begin with the first fold."""
        truth = self.history.values[self.folds[0].next.start :][: len(opinions)]
        return named(name)(members, seed=self.seed).fit(opinions, truth)

    def combined(self, name: str, members: Sequence[str], opinions: Array) -> Array:
        """A combiner's values in validation, each from the folds before its own."""
        first = self.folds[0].next.start

        def predict(fold: Fold) -> Array:
            past, then = np.split(opinions[: fold.next.stop - first], [fold.next.start - first])
            return self.combiner(name, members, past).predict(then)

        return out_of_fold(self.folds[1:], predict)

    def residuals(self, forward: Array) -> Array:
        """In validation."""
        truth = self.history.values[self.folds[1].next.start :]
        return truth - forward[-len(truth) :]

    def score(self, forward: Array) -> float:
        return rmse(self.residuals(forward))

    def service(self, learners: Sequence[str] | None = None, combiner: str = "vote") -> Training:
        """The daemon's settings for these members, or its default ones. Voting, unlike the
        default combiner, is sure to give a lone member a share."""
        parts = {} if learners is None else {"members": learners, "combiners": [combiner]}
        return Training.model_validate({"seed": self.seed, "budget": self.budget} | parts)
