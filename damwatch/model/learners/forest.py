"""A random forest, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner, stacked
from damwatch.model.space import Choice, Integer, Range


class Forest(Learner):
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 30,
        "max_depth": 6,
        "min_samples_leaf": 5,
        "max_features": 0.3,
        "max_samples": 400,  # for each tree: residuals persist, so more rows say little more
    }
    space: ClassVar[Mapping[str, Range]] = {
        "max_depth": Integer(3, 8),
        "min_samples_leaf": Choice((2, 5, 10, 20, 40)),
        "max_features": Choice((0.15, 0.3, 0.5)),
    }
    form = ("n_estimators",)

    def fit(self, x: Array, y: Array) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        rows = {"max_samples": min(self.settings["max_samples"] or len(y), len(y))}
        forest = RandomForestRegressor(**self.settings | rows, random_state=self.seed).fit(x, y)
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
        starts = np.arange(0, x.size, x.shape[-1]).reshape(*x.shape[:-1], 1)
        first = w.get("first", 0) + 0 * starts
        nodes = first + w["roots"]
        for _ in range(int(w["depth"])):
            right = cells.take(starts + w["feature"].take(nodes)) > w["threshold"].take(nodes)
            nodes = first + w["children"].take(2 * nodes + right)
        return w["value"].take(nodes).mean(-1)

    @classmethod
    def batch(cls, learners: Sequence[Self]) -> Self:
        """Forests differ in size, so their nodes are laid end to end, each from its `first`."""
        batch, each = copy(learners[0]), [forest.weights for forest in learners]
        nodes = "children", "feature", "threshold", "value"
        batch.weights = {key: np.concatenate([w[key] for w in each]) for key in nodes} | {
            "first": np.cumsum([0, *(len(w["value"]) for w in each[:-1])])[:, None, None],
            "roots": stacked([w["roots"] for w in each]),
            "depth": np.max([w["depth"] for w in each]),
        }
        return batch
