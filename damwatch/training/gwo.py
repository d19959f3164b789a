"""The Grey Wolf Optimizer of Mirjalili, Mirjalili and Lewis (2014)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from damwatch.model import Array
from damwatch.model.space import Range

Point = dict[str, Any]


class Evaluation(NamedTuple):
    point: Point
    loss: float


def minimise(
    loss: Callable[[Point], float],
    space: Mapping[str, Range],
    evaluations: int,
    seed: int,
    starts: Sequence[Point] = (),
    wolves: int = 0,
    at_random: bool = False,
) -> list[Evaluation]:
    """Every distinct point tried, in order: at most `evaluations`, the first being `starts`.
    By default the pack has as many wolves as it makes rounds. `at_random` is for comparison: the
    same first pack, and then random search."""
    rng = np.random.default_rng(seed)
    wolves = max(4, len(starts), wolves or round(evaluations**0.5))
    rounds = -(-evaluations // wolves)
    strata = rng.permuted(np.tile(np.arange(wolves), (len(space), 1)), axis=1).T
    pack = (strata + rng.random(strata.shape)) / wolves  # a Latin hypercube
    for wolf, start in enumerate(starts):
        pack[wolf] = [span.position(start[key]) for key, span in space.items()]
    tried: dict[tuple, tuple[float, Array]] = {}
    for step in range(rounds):
        for wolf in pack:
            values = tuple(span.value(at) for span, at in zip(space.values(), wolf, strict=True))
            if values not in tried and len(tried) < evaluations:
                found = loss(dict(zip(space, values, strict=True)))
                tried[values] = (found if np.isfinite(found) else np.inf, wolf)
        leaders = [wolf for _, wolf in sorted(tried.values(), key=lambda trial: trial[0])[:3]]
        a = 2 * (1 - (step + 1) / rounds)
        pack = rng.random(pack.shape) if at_random else encircle(pack, np.array(leaders), a, rng)
    return [
        Evaluation(dict(zip(space, key, strict=True)), found) for key, (found, _) in tried.items()
    ]


def encircle(pack: Array, leaders: Array, a: float, rng: np.random.Generator) -> Array:
    """Move each wolf by alpha, beta and delta. While `a` is above 1 a wolf can be sent away from
    them, which explores; as it falls to 0 the pack closes in, which exploits."""
    shape = (len(leaders), *pack.shape)
    stride, pull = a * (2 * rng.random(shape) - 1), 2 * rng.random(shape)
    # The rule favours the origin, so that is put in the middle of each range, not at its low end.
    prey = leaders[:, None] - 0.5
    moved = prey - stride * np.abs(pull * prey - (pack - 0.5))
    return np.clip(moved.mean(0) + 0.5, 0, 1)
