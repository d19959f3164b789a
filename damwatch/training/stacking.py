"""Fit the combiner to the members' forward opinions, and choose among combiners."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.learners import named
from damwatch.model.learners.base import Learner
from damwatch.training.folds import rmse

CONVINCING = 0.9  # of the first combiner's error, which another must come under
FEWEST_TO_STACK = 100  # out-of-fold rows, before any combiner but the first may win
TEACHING_FOLDS = 2  # the first folds only teach the combiners, and score nobody


class Stacked(NamedTuple):
    name: str
    combiner: Learner
    scores: dict[str, float]  # the RMSE of each member and combiner, on the same rows
    shares: dict[str, float]  # of each member in the linear stack
    values: Array  # of every fold's rows, each from the folds before it
    scored: slice  # the folds that `scores` are of


def stack(
    training: Training, members: list[str], opinions: Sequence[Array], truths: Sequence[Array]
) -> Stacked:
    """`opinions` and `truths` have an array for each fold."""
    # A fold's mean error is the instrument's slow noise. No combiner may learn it as an offset.
    levelled = [y - np.mean(y - x[:, 0]) for x, y in zip(opinions, truths, strict=True)]

    def fitted(name: str, folds: int) -> Learner:
        combiner = named(name)(members, seed=training.seed)
        return combiner.fit(np.vstack(opinions[:folds]), np.concatenate(levelled[:folds]))

    first = min(TEACHING_FOLDS, len(truths) - 1)
    said = dict(zip(members, np.vstack(opinions[first:]).T, strict=True))
    for name in training.combiners:
        later = range(first, len(truths))
        said[name] = np.concatenate([fitted(name, at).predict(opinions[at]) for at in later])
    scores = {name: rmse(np.concatenate(truths[first:]) - own) for name, own in said.items()}
    usual, best = training.combiners[0], min(training.combiners, key=scores.__getitem__)
    enough = sum(map(len, truths)) >= FEWEST_TO_STACK
    edges = np.cumsum([len(y) for y in truths[first:-1]], dtype=int)
    always = all(
        rmse(y - new) < rmse(y - old)
        for y, new, old in zip(
            truths[first:], np.split(said[best], edges), np.split(said[usual], edges), strict=True
        )
    )
    name = best if enough and always and scores[best] < CONVINCING * scores[usual] else usual
    shares = dict(
        zip(members, fitted("linear", len(truths)).weights["shares"].tolist(), strict=True)
    )
    values = np.concatenate([*(x[:, 0] for x in opinions[:first]), said[name]])
    return Stacked(name, fitted(name, len(truths)), scores, shares, values, slice(first, None))
