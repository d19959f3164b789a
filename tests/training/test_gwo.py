import numpy as np
import pytest

from damwatch.model.space import Choice, Integer, Log
from damwatch.training.gwo import encircle, minimise

SPACE = {"count": Integer(1, 50), "rate": Log(1e-4, 1), "kind": Choice(("a", "b", "c"))}


def bowl(point):
    return (
        ((point["count"] - 37) / 20) ** 2
        + np.log10(point["rate"] / 0.003) ** 2
        + (point["kind"] != "c")
    )


def best(trials):
    return min(trial.loss for trial in trials)


def test_it_beats_random_search_on_an_equal_budget():
    def random(seed):
        draws = np.random.default_rng(seed).random((100, 3))
        return min(
            bowl({k: s.value(u) for (k, s), u in zip(SPACE.items(), d, strict=True)}) for d in draws
        )

    wolves = np.median([best(minimise(bowl, SPACE, 100, seed)) for seed in range(20)])
    assert wolves < np.median([random(seed) for seed in range(20)]) / 5


def test_it_is_seeded_and_keeps_to_its_ranges_and_its_budget():
    trials = minimise(bowl, SPACE, 30, seed=1)
    assert trials == minimise(bowl, SPACE, 30, seed=1) != minimise(bowl, SPACE, 30, seed=2)
    assert len(trials) <= 30
    assert all(t.point["count"] in range(1, 51) and 1e-4 <= t.point["rate"] <= 1 for t in trials)


def test_no_point_is_fitted_twice():
    fitted = []
    minimise(
        lambda point: fitted.append(point["n"]) or point["n"], {"n": Integer(0, 3)}, 50, seed=0
    )
    assert len(fitted) == len(set(fitted)) > 1


def test_it_starts_where_it_is_told_and_survives_a_point_that_diverges():
    start = {"count": 5, "rate": 0.02, "kind": "b"}
    trials = minimise(
        lambda point: np.nan if point["kind"] == "b" else bowl(point), SPACE, 40, 0, [start]
    )
    assert trials[0] == (start, np.inf)
    assert np.isfinite(best(trials))


def test_the_pack_roams_while_a_is_large_and_closes_in_as_it_falls():
    rng = np.random.default_rng(0)
    pack, leaders = rng.random((200, 1)), np.array([[0.6], [0.7], [0.8]])
    assert encircle(pack, leaders, 2, rng).std() > 0.15
    assert encircle(pack, leaders, 0, rng) == pytest.approx(np.full((200, 1), 0.7))
