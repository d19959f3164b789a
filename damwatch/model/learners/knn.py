"""The k nearest neighbours, with the loads' past compared under dynamic time warping."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from dtaidistance import dtw_ndim
from scipy.spatial.distance import cdist

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled
from damwatch.model.learners.timeline import timeline
from damwatch.model.space import Choice, Range


class Knn(Scaled):
    """Factors with no past, such as the season, have nothing to warp: they add their squares."""

    defaults: ClassVar[Mapping[str, Any]] = {"neighbours": 7, "weights": "distance"}
    space: ClassVar[Mapping[str, Range]] = {
        "neighbours": Choice((3, 5, 7, 9, 11, 15, 20)),
        "weights": Choice(("uniform", "distance")),
    }

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        return {"rows": x, "values": y}

    def recall(self, x: Array) -> Array:
        apart = self.distances(x)
        count = min(self.settings["neighbours"], apart.shape[1])
        nearest = apart.argpartition(count - 1, axis=1)[:, :count]
        closeness = 1 / (np.take_along_axis(apart, nearest, axis=1) + 1e-12)
        shares = closeness if self.settings["weights"] == "distance" else None
        return np.average(self.weights["values"][nearest], axis=1, weights=shares)

    def distances(self, x: Array) -> Array:
        """From each row of standard scores to each row of training."""
        known, (steps, still) = self.weights["rows"], self._layout
        squares = cdist(x[:, still], known[:, still], "sqeuclidean")
        if steps.size:
            # SHAP asks about many rows that share their past.
            pasts, past_of = np.unique(x[:, steps], axis=0, return_inverse=True)
            squares += _warped(pasts, known[:, steps])[past_of.ravel()] ** 2
        return np.sqrt(squares)

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        steps = np.array(timeline(self.columns))
        moving = (steps != steps[0]).any(axis=0)
        return steps[:, moving], steps[0, ~moving]


def _warped(some: Array, others: Array) -> Array:
    both = np.ascontiguousarray(np.concatenate([some, others]))
    block = (0, len(some)), (len(some), len(both))
    found = dtw_ndim.distance_matrix(both, both.shape[2], block=block, compact=True, use_c=True)
    return np.asarray(found).reshape(len(some), len(others))
