"""Many learners at once. For a row or two, a call into numpy costs far more than its arithmetic,
and a scan of a large dam brings one row to each of hundreds of models."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import Learner

MOST_LEARNERS, MOST_ROWS = 64, 512  # so that a batch stays in the processor's cache

L = TypeVar("L", bound=Learner)


def side_by_side(
    learners: Sequence[L],
    x: Array,
    ask: Callable[[L, Array], Array] = lambda learner, rows: learner.predict(rows),
) -> Array:
    """What each learner says of its own rows, `x[i]`."""
    kinds: dict[Hashable, list[int]] = {}
    for place, learner in enumerate(learners):
        kinds.setdefault(learner.kind or place, []).append(place)
    most = min(MOST_ROWS // x.shape[1], MOST_LEARNERS) or 1
    batches = [kind[at : at + most] for kind in kinds.values() for at in range(0, len(kind), most)]

    def answer(places: list[int]) -> Array:
        first = learners[places[0]]
        if len(places) == 1:
            return ask(first, x[places[0]])[None]
        return ask(first.batch([learners[place] for place in places]), x[places])

    return np.concatenate(list(map(answer, batches)))[np.concatenate(batches).argsort()]
