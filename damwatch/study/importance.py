"""SHAP values factor by factor. They are sampled: the daemon's exact way suits only a few."""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.study.factor_sets import FactorTable
from damwatch.study.validation import Single, Stack
from damwatch.training.folds import scattered

EXPLAINED_ROWS, BACKGROUND_ROWS, COALITIONS = 100, 10, 400


class Importance(NamedTuple):
    """The factors, the weightiest first; the arrays have a row for each reading explained."""

    factors: list[str]
    rows: np.ndarray
    values: Array
    shares: Array
    base: float  # with a row's shares, it adds up to the prediction


def importance(
    model: Single | Stack, table: FactorTable, training: np.ndarray, seed: int
) -> Importance:
    import shap

    reads = np.array(model.reads)
    labels = [table.label(at) for at in reads]
    factors, first, factor_of = np.unique(labels, return_index=True, return_inverse=True)
    player = np.zeros(table.x.shape[1], int)  # columns that are not read may follow any player
    player[reads] = factor_of
    background = table.x[training[_some_rows(len(training), BACKGROUND_ROWS)]]

    def shares(row: Array) -> Array:
        def value(present: Array) -> Array:
            mixed = np.where(present[:, None, player] > 0, row, background)
            return model.predict(mixed.reshape(-1, len(row))).reshape(len(present), -1).mean(1)

        explainer = shap.KernelExplainer(value, np.zeros((1, len(factors))))
        return explainer.shap_values(np.ones(len(factors)), nsamples=COALITIONS, l1_reg=False)

    rows = _some_rows(len(table.x), EXPLAINED_ROWS)
    np.random.seed(seed)  # shap draws from numpy's global generator
    found = np.array([shares(row) for row in table.x[rows]])
    order = np.argsort(-np.abs(found).mean(0), kind="stable")
    values, base = table.x[rows][:, reads[first]], float(model.predict(background).mean())
    return Importance(factors[order].tolist(), rows, values[:, order], found[:, order], base)


def _some_rows(count: int, most: int) -> np.ndarray:
    return np.arange(count) if count <= most else np.unique(scattered(count, most))
