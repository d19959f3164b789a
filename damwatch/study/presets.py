"""What the study tries: where it searches for each learner, and the papers' own settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from damwatch.model.learners import named
from damwatch.model.space import Choice, Integer, Log, Range
from damwatch.training.gwo import Point


class Contender(NamedTuple):
    learner: str  # as the daemon names it
    title: str
    evaluations: int  # for the optimizer, at a budget of 1
    fewest: int  # readings in the earliest fit


CONTENDERS = {
    "hst": Contender("stepwise", "HST by stepwise regression", 8, 4),
    "rf": Contender("rf", "random forest", 16, 6),
    "svr": Contender("svr", "support vector regression", 30, 6),
    "knn": Contender("knn", "nearest neighbours under time warping", 12, 6),
    "bilstm": Contender("bilstm", "bidirectional LSTM", 12, 16),
    "bigru": Contender("bigru", "bidirectional GRU", 12, 16),
    "wnn": Contender("wnn", "wavelet network", 30, 12),
    "bp": Contender("bp", "back-propagation network", 30, 12),
}
COMBINERS = {
    "linear": "least-squares shares",
    "vote": "soft voting",
    "bma": "Bayesian model averaging",
    "mlp": "MLP stacking",
    "lightgbm": "LightGBM stacking",
}

# The ensemble paper's Table 3. It gives no number of epochs.
PAPER_FOREST: Point = {"n_estimators": 200, "max_depth": 10, "min_samples_split": 5}
PAPER_FOREST |= {"min_samples_leaf": 2, "max_samples": None}
PAPER_RECURRENT = {"units": 200, "dropout": 0.3, "batch_size": 64, "learning_rate": 0.01}
LITERAL: dict[str, Point] = {
    "stepwise": {},
    "rf": {**PAPER_FOREST, "max_features": 1.0},
    "bigru": {**PAPER_RECURRENT, "epochs": 50, "weight_decay": 0.0},
}
# The wavelet paper's network is 4-7-1, fitted in plain steps. It gives no rate or count.
PAPER_FACTORS = ["level", "temperature", "sin_T", "cos_T"]
PAPER_NETWORK = {"units": 7, "decay": 0.0, "learning_rate": 0.05, "iterations": 2000}


class Search(NamedTuple):
    start: Point  # every setting; the optimizer's first wolf
    space: Mapping[str, Range]


def _choices(**options: tuple[Any, ...]) -> dict[str, Range]:
    return {key: Choice(values) for key, values in options.items()}


_RECURRENT = _choices(
    units=(50, 100, 200, 300),
    dropout=(0.0, 0.1, 0.2, 0.3, 0.5),
    batch_size=(16, 32, 64, 128),
    learning_rate=(0.001, 0.01, 0.1),
)
TABLE_1 = {
    "rf": Search(
        LITERAL["rf"],
        _choices(
            n_estimators=(50, 100, 150, 200, 300),
            max_depth=(5, 10, 15, 20, None),
            min_samples_split=(2, 5, 10, 20),
            min_samples_leaf=(1, 2, 4, 8),
        ),
    ),
    "svr": Search({"C": 1, "gamma": 1.0, "epsilon": 0.1}, _choices(C=(0.1, 1, 10, 100))),
    "bilstm": Search(LITERAL["bigru"], _RECURRENT),
    "bigru": Search(LITERAL["bigru"], _RECURRENT),
}


def search(learner: str, rows: int, paper: bool) -> Search:
    """With `paper`, Table 1's ranges. Those of knn are always that table's."""
    kind = named(learner)
    start, space = (TABLE_1 if paper else _compact(rows)).get(learner, ({}, kind.space))
    return Search({**kind.defaults, **start}, space)


def _compact(rows: int) -> dict[str, Search]:
    """The daemon's forest and networks learn a small residual. Here they need room for it all."""
    forest = Search(
        {"n_estimators": 50, "max_depth": 10, "min_samples_leaf": 2, "max_features": 0.6}
        | {"max_samples": None},
        {"max_depth": Integer(4, 16)}
        | _choices(min_samples_leaf=(1, 2, 4, 8), max_features=(0.3, 0.6, 1.0)),
    )
    epochs = min(max(40_000 // rows, 20), 80)  # a short record has few batches in each
    recurrent = Search(
        {"units": 16, "dropout": 0.0, "epochs": epochs, "batch_size": 128, "cooling": 1.0},
        {"learning_rate": Log(0.003, 0.05), "weight_decay": Log(0.0001, 0.03)}
        | _choices(units=(4, 8, 16, 32), dropout=(0.0, 0.1, 0.3)),
    )
    return {"rf": forest, "bilstm": recurrent, "bigru": recurrent}
