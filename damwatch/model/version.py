"""A model version: an ensemble with its calibration and its record, and the file that holds it."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from damwatch.model import Array, factors
from damwatch.model.calibration import Calibration
from damwatch.model.ensemble import Ensemble, member
from damwatch.model.expectation import RANGED, Expectation, expectations
from damwatch.model.learners import named
from damwatch.model.learners.hst import Hst
from damwatch.model.noise import Noise
from damwatch.records import UserError, iso

FORMAT = 1


class Record(NamedTuple):
    """Where a version came from. Scores are RMSE on forward validation."""

    instrument: str
    trained_from: float
    trained_until: float
    last_value: float
    readings: int
    loads: list[str]
    seed: int
    settings: dict[str, dict[str, Any]]  # of each member, the regression first
    combiner: str
    scores: dict[str, float]
    weights: dict[str, float]  # each member's share in the linear stack
    search: dict[str, list[float]]  # each member's loss at each point that the optimizer tried
    shifts: list[tuple[float, float]]  # lasting movements that an engineer accepted: since, size

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "trained_from": iso(self.trained_from),
            "trained_until": iso(self.trained_until),
            "shifts": [{"since": iso(since), "size": size} for since, size in self.shifts],
        }


@dataclass(frozen=True, eq=False)
class Model:
    record: Record
    ensemble: Ensemble
    calibration: Calibration
    background: Array  # rows of training, against which SHAP compares

    @cached_property
    def version(self) -> str:
        """Named by its content: the same data and seed give the same version."""
        return _digest(self._arrays())

    @property
    def columns(self) -> tuple[str, ...]:
        return self.ensemble.regression.columns

    def shifted(self, since: float, size: float) -> Self:
        shifts = [*self.record.shifts, (since, size)]
        return replace(self, record=self.record._replace(shifts=shifts))

    def predict(self, x: Array) -> Array:
        return self.ensemble.predict(x) + self.shift

    def expect(self, x: Array) -> list[Expectation]:
        return expectations([self], x[None])[0]

    @cached_property
    def ranges(self) -> dict[str, tuple[int, float, float]]:
        """For each load that can pass it, a column and its range in training."""
        w = self.ensemble.regression.weights
        found = {load: self.columns.index(c) for load, c in RANGED.items() if c in self.columns}
        return {load: (at, float(w["low"][at]), float(w["high"][at])) for load, at in found.items()}

    @cached_property
    def shift(self) -> float:
        return sum(size for _, size in self.record.shifts)

    def _arrays(self) -> dict[str, np.ndarray]:
        head = {
            "format": FORMAT,
            "record": self.record._asdict(),
            "calibration": self.calibration._asdict(),
        }
        text = np.frombuffer(json.dumps(head).encode(), np.uint8)
        arrays: dict[str, np.ndarray] = {"head": text, "background": self.background}
        parts = {"hst": self.ensemble.regression, **self.ensemble.members}
        for name, learner in (parts | {"combiner": self.ensemble.combiner}).items():
            arrays |= {f"{name}/{key}": value for key, value in learner.weights.items()}
        return arrays

    def save(self, path: Path) -> None:
        """Write the whole file or none of it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            arrays = self._arrays()
            content: dict[str, Any] = {"version": _digest(arrays), **arrays}
            np.savez_compressed(file, **content)  # numpy 2.1 would save `allow_pickle` as an array
            file.flush()
            os.fsync(file)
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            arrays.pop("allow_pickle", None)  # 0.1.0 saved it under numpy 2.1
            version, head = str(arrays.pop("version")), json.loads(arrays["head"].tobytes())
        except Exception as error:  # a damaged archive can fail in any way
            raise UserError(f"the model file {path} is missing or damaged ({error})") from error
        if head["format"] > FORMAT:
            raise UserError(f"{path} was made by a newer damwatch (format {head['format']})")
        if _digest(arrays) != version:
            raise UserError(f"the model file {path} is damaged (its checksum is wrong)")
        model = cls._restore(head, arrays)
        vars(model)["version"] = version  # which no later format may change
        return model

    @classmethod
    def _restore(cls, head: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        record = Record(**head["record"])
        columns, (_, *others) = factors.columns(record.loads), record.settings
        regression = Hst(columns, record.settings["hst"])
        members = {name: member(name, columns, record.settings[name], 0) for name in others}
        combiner = named(record.combiner)(list(record.settings))
        for name, learner in {"hst": regression, **members, "combiner": combiner}.items():
            own = [key for key in arrays if key.startswith(f"{name}/")]
            learner.weights = {key.removeprefix(f"{name}/"): arrays[key] for key in own}
        calibration = head["calibration"] | {"noise": Noise(*head["calibration"]["noise"])}
        ensemble = Ensemble(regression, members, combiner)
        return cls(record, ensemble, Calibration(**calibration), arrays["background"])


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:12]
