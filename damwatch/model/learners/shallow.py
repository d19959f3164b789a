"""Networks of one hidden layer: the wavelet network, and its back-propagation baseline.

Both follow the back-propagated gradient: by L-BFGS, or in plain steps if given a `learning_rate`.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.scaled import Scaled, logistic
from damwatch.model.space import Choice, Integer, Log, Range


def morlet(u: Array) -> tuple[Array, Array]:
    """The value, and its slope."""
    bell, wave = np.exp(-u * u / 2), np.cos(1.75 * u)
    return wave * bell, -(1.75 * np.sin(1.75 * u) + u * wave) * bell


def mexican_hat(u: Array) -> tuple[Array, Array]:
    bell = np.exp(-u * u / 2)
    return (1 - u * u) * bell, u * (u * u - 3) * bell


def sigmoid(u: Array) -> tuple[Array, Array]:
    value = logistic(u)
    return value, value * (1 - value)


WAVELETS = {"morlet": morlet, "mexican_hat": mexican_hat}


class Shallow(Scaled):
    """Each unit gives f((x.w - shift) / scale). Its column of `units` holds w, then its shift,
    the logarithm of its scale, and its weight in the output."""

    learns_scale: ClassVar[bool]
    defaults: ClassVar[Mapping[str, Any]] = {"units": 7, "decay": 0.3, "iterations": 100}
    space: ClassVar[Mapping[str, Range]] = {"units": Integer(3, 13), "decay": Log(0.003, 10)}

    @abstractmethod
    def activate(self, u: Array) -> tuple[Array, Array]:
        """The value, and its slope."""

    def learn(self, x: Array, y: Array) -> dict[str, np.ndarray]:
        rng, count = np.random.default_rng(self.seed), self.settings["units"]
        inputs = rng.normal(0, 0.3 / np.sqrt(x.shape[1]), (x.shape[1], count))
        units = [inputs, rng.uniform(-1, 1, count), np.zeros(count), rng.normal(0, 0.1, count)]
        found = self._descend(np.append(np.vstack(units), 0), x, y)
        return {"units": found[:-1].reshape(-1, count), "bias": found[-1:]}

    def _descend(self, flat: Array, x: Array, y: Array) -> Array:
        from scipy.optimize import minimize

        steps, rate = self.settings["iterations"], self.settings.get("learning_rate")
        if rate is None:
            options = {"maxiter": steps}
            return minimize(self.loss, flat, (x, y), "L-BFGS-B", jac=True, options=options).x
        for _ in range(steps):
            flat = flat - rate / len(y) * self.loss(flat, x, y)[1]
        return flat

    def recall(self, x: Array) -> Array:
        units = self.weights["units"]
        return self.activate(_arguments(x, units))[0] @ units[-1] + self.weights["bias"]

    def loss(self, flat: Array, x: Array, y: Array) -> tuple[float, Array]:
        """Half the sum of squared errors and decayed weights, and its gradient."""
        units = flat[:-1].reshape(-1, self.settings["units"])
        u = _arguments(x, units)
        hidden, slopes = self.activate(u)
        errors = hidden @ units[-1] + flat[-1] - y
        back = errors[:, None] * units[-1] * slopes
        inner, scales = back * np.exp(-units[-2]), -(back * u).sum(0) * self.learns_scale
        gradient = np.vstack([x.T @ inner, -inner.sum(0), scales, errors @ hidden])
        decayed = self.settings["decay"] * units
        decayed[-3] = 0  # a shift may lie anywhere
        loss = (errors @ errors + (decayed * units).sum()) / 2
        return loss, np.append(gradient + decayed, errors.sum())


def _arguments(x: Array, units: Array) -> Array:
    return (x @ units[:-3] - units[-3]) * np.exp(-units[-2])


class Wnn(Shallow):
    learns_scale = True
    defaults: ClassVar[Mapping[str, Any]] = {**Shallow.defaults, "wavelet": "morlet"}
    space: ClassVar[Mapping[str, Range]] = {**Shallow.space, "wavelet": Choice(tuple(WAVELETS))}

    def activate(self, u: Array) -> tuple[Array, Array]:
        return WAVELETS[self.settings["wavelet"]](u)


class Bp(Shallow):
    learns_scale = False

    def activate(self, u: Array) -> tuple[Array, Array]:
        return sigmoid(u)
