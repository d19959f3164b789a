"""Data snooping: Baarda's (1968) w-test of each shape, scaled as in Pope's (1976) tau test.

With x the stations' values, P their inverse covariance and h a shape, the movement of that shape is
h'Px / h'Ph. So whatever the stations usually do together counts for little.
"""

import numpy as np

from damwatch.model import Array

# Of each variance, for model error that the record has not shown yet.
FLOOR, FLOOR_PER_STATION = 0.003, 0.05


def covariance(table: Array, independent: Array) -> Array:
    """About zero, from the days that each pair has in common. `independent` is how many
    independent values each station's column is worth: few make its variance doubtful."""
    read = np.isfinite(table) * 1.0
    values, pairs = np.nan_to_num(table), read.T @ read
    squares = (values**2).T @ read
    alike = values.T @ values / np.sqrt(squares * squares.T + 1e-300)
    alike *= np.minimum(pairs / 20, 1)  # a few days in common tell little
    sizes, directions = np.linalg.eigh(alike)
    floor = FLOOR + FLOOR_PER_STATION * len(alike) / independent
    alike = (directions * sizes.clip(0)) @ directions.T + np.diag(floor)
    variances = np.diag(squares) / np.diag(pairs).clip(1) * (1 + 8 / independent)
    deviations = np.sqrt(variances).clip(1e-9)
    return alike * np.outer(deviations, deviations)


class Snooping:
    """Of the days of a table, each with the stations that were read then."""

    def __init__(self, covariance: Array, shapes: Array, read: np.ndarray) -> None:
        keys = [row.tobytes() for row in read]
        patterns = {key: at for at, key in enumerate(dict.fromkeys(keys))}
        which = np.array([patterns[key] for key in keys])
        seen = np.frombuffer(b"".join(patterns), bool).reshape(len(patterns), -1)
        both = seen[:, :, None] & seen[:, None, :]
        inverse = both * np.linalg.inv(np.where(both, covariance, np.eye(len(covariance))))
        weights = ((shapes @ inverse) * shapes).sum(axis=-1)
        self._shapes, self._read, self._inverse = shapes, read, inverse[which]
        self._weights = np.where(weights > 0, weights, np.nan)[which]

    @property
    def deviations(self) -> Array:
        """Of each shape's size, on each day."""
        return self._weights**-0.5

    def sizes(self, table: Array) -> Array:
        """Of each shape's movement, on each day."""
        return self._sizes(self._weighted(table))

    def w(self, table: Array) -> Array:
        """The same in deviations."""
        return self.sizes(table) / self.deviations

    def scores(self, table: Array) -> Array:
        """Less than `w`, on a day when the other stations do not fit either."""
        weighted = self._weighted(table)
        w = self._sizes(weighted) / self.deviations
        misfit = np.nansum(weighted * table, axis=1, keepdims=True) - w**2
        others = self._read.sum(axis=1, keepdims=True) - 1
        return w / np.sqrt(np.maximum(misfit / np.where(others >= 2, others, np.nan), 1))

    def _sizes(self, weighted: Array) -> Array:
        return weighted @ self._shapes.T / self._weights

    def _weighted(self, table: Array) -> Array:
        return (self._inverse @ np.where(self._read, table, 0)[..., None])[..., 0]
