"""SHAP values of the whole ensemble, exact, by physical group."""

import sys
from collections.abc import Callable, Sequence

import numpy as np

from damwatch.model import Array
from damwatch.model.factors import group
from damwatch.model.version import Model


def explain(model: Model, factors: Sequence[float]) -> tuple[float, dict[str, float]]:
    """The base value, and each group's share. Together they add up to the prediction."""
    groups, group_of = np.unique([group(column) for column in model.columns], return_inverse=True)

    def value(present: Array) -> Array:
        """The mean prediction when only these groups are as they were at the reading."""
        rows = np.where(present[:, None, group_of] > 0, factors, model.background)
        return model.predict(rows.reshape(-1, len(factors))).reshape(len(present), -1).mean(1)

    base, shares = _shapley(value, len(groups))
    return base, dict(zip(groups.tolist(), shares.tolist(), strict=True))


def warm_up() -> None:
    """shap takes seconds to import, which an alarm cannot spare."""
    _shapley(lambda present: present.sum(1), 5)


def _shapley(value: Callable[[Array], Array], players: int) -> tuple[float, Array]:
    # shap would spend six seconds compiling loops of 64 steps. Once it is loaded, it needs numba.
    if "shap" not in sys.modules:
        import numba

        numba.config.DISABLE_JIT = True  # type: ignore[attr-defined]
    import shap

    found = shap.ExactExplainer(value, np.zeros((1, players)))(np.ones((1, players)), silent=True)
    return float(found.base_values[0]), found.values[0]
