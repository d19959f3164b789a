"""Classic HST on a model's own training rows and folds, so that the two can be compared."""

from collections.abc import Sequence
from typing import Any

from damwatch.model import Array
from damwatch.model.classic import ClassicHst
from damwatch.training.folds import Fold, out_of_fold, rmse


def yardstick(
    columns: Sequence[str], times: Array, x: Array, y: Array, folds: list[Fold]
) -> dict[str, Any]:
    """Its fit to all the rows; and its forward RMSE, beside the spread of the same readings."""

    def inputs(rows: slice) -> tuple[Array, Array | None]:
        return times[rows], x[rows, columns.index("level_0d")] if "level_0d" in columns else None

    def fitted(rows: slice) -> ClassicHst:
        return ClassicHst.fit(*inputs(rows), y[rows])

    truth = out_of_fold(folds, lambda fold: y[fold.next])
    values = out_of_fold(folds, lambda fold: fitted(fold.past).predict(*inputs(fold.next)))
    return {
        "fit": fitted(slice(None))._asdict(),
        "error": rmse(truth - values),
        "spread": float(truth.std()),
    }
