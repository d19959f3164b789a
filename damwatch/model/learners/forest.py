"""A random forest, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner
from damwatch.model.space import Choice, Integer, Range


class Forest(Learner):
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 40,
        "max_depth": 6,
        "min_samples_leaf": 8,
        "max_features": 0.3,
    }
    space: ClassVar[Mapping[str, Range]] = {
        "max_depth": Integer(3, 8),
        "min_samples_leaf": Choice((2, 4, 8, 16, 32)),
        "max_features": Choice((0.15, 0.3, 0.5)),
    }

    def fit(self, x: Array, y: Array) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(**self.settings, random_state=self.seed).fit(x, y)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        # A leaf is its own child, so that every row can take the same number of steps.
        nodes = np.arange(len(children))[:, None]
        children = np.where(children < 0, nodes, children + np.repeat(roots, sizes)[:, None])
        self.weights = {
            "roots": roots,
            "children": children.ravel().astype(np.int32),
            "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int16),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "value": np.concatenate([tree.value.ravel() for tree in trees]),
            "depth": np.array(max(tree.max_depth for tree in trees)),
        }
        return self

    def predict(self, x: Array) -> Array:
        w = self.weights
        cells = x.astype(np.float32).ravel()  # as scikit-learn compares them
        starts = np.arange(0, x.size, x.shape[1])[:, None]
        nodes = np.broadcast_to(w["roots"], (len(x), len(w["roots"])))
        for _ in range(int(w["depth"])):
            right = cells.take(starts + w["feature"].take(nodes)) > w["threshold"].take(nodes)
            nodes = w["children"].take(2 * nodes + right)
        return w["value"].take(nodes).mean(1)
