"""A model version: an ensemble with its calibration and its record, and the file that holds it."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self

import numpy as np

from damwatch.loads.soil import Soil
from damwatch.model import Array, migrations
from damwatch.model.calibration import Calibration
from damwatch.model.ensemble import Ensemble, member
from damwatch.model.expectation import RANGED, Expectation, expectations
from damwatch.model.factors import Factors
from damwatch.model.learners import named
from damwatch.model.learners.hst import Hst
from damwatch.model.noise import Noise
from damwatch.model.record import Record as Record
from damwatch.model.thermometers import Thermometers
from damwatch.records import UserError

FORMAT = 2


@dataclass(frozen=True, eq=False)
class Model:
    record: Record
    factors: Factors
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
        return np.maximum(self.ensemble.predict(x) + self.shift, self.floor)

    def expect(self, x: Array) -> list[Expectation]:
        return expectations([self], x[None])[0]

    @property
    def travel(self) -> float:
        """The range of the readings in training."""
        return float(self.ensemble.regression.weights["range"])

    @cached_property
    def ranges(self) -> dict[str, tuple[int, float, float]]:
        """For each load that can pass it, a column and its range in training."""
        w = self.ensemble.regression.weights
        found = {load: self.columns.index(c) for load, c in RANGED.items() if c in self.columns}
        return {load: (at, float(w["low"][at]), float(w["high"][at])) for load, at in found.items()}

    @cached_property
    def shift(self) -> float:
        return sum(size for _, size in self.record.shifts)

    @property
    def floor(self) -> float:
        return self.calibration.floor or -np.inf

    def _arrays(self) -> dict[str, np.ndarray]:
        head = {
            "format": FORMAT,
            "record": self.record._asdict(),
            "calibration": self.calibration._asdict(),
            "widths": self.factors.widths,
        }
        text = np.frombuffer(json.dumps(head).encode(), np.uint8)
        arrays: dict[str, np.ndarray] = {"head": text, "background": self.background}
        for at, fitted in enumerate(self.factors.thermometers):
            arrays |= {f"thermometers{at}/{key}": value for key, value in fitted._asdict().items()}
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
        migrations.upgrade(head, arrays)
        model = cls._restore(head, arrays)
        vars(model)["version"] = version  # which no later format may change
        return model

    @classmethod
    def _restore(cls, head: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        def part(name: str) -> dict[str, np.ndarray]:
            own = (key for key in arrays if key.startswith(f"{name}/"))
            return {key.removeprefix(f"{name}/"): arrays[key] for key in own}

        record = Record(**head["record"])
        sets = (part(f"thermometers{at}") for at in count())
        factors = Factors(
            tuple(record.loads),
            tuple(head["widths"]),
            Soil(**record.soil) if record.soil else None,
            tuple(record.thermometers),
            tuple(Thermometers(**own) for own in takewhile(bool, sets)),
        )
        columns, (_, *others) = factors.columns, record.settings
        regression = Hst(columns, record.settings["hst"])
        members = {name: member(name, columns, record.settings[name], 0) for name in others}
        combiner = named(record.combiner)(list(record.settings))
        for name, learner in {"hst": regression, **members, "combiner": combiner}.items():
            learner.weights = part(name)
        calibration = head["calibration"] | {"noise": Noise(*head["calibration"]["noise"])}
        ensemble = Ensemble(regression, members, combiner)
        return cls(record, factors, ensemble, Calibration(**calibration), arrays["background"])


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:12]
