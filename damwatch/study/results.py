"""A finished study's scores, and the files that hold them."""

import csv
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from damwatch.model import Array
from damwatch.records import DAY, iso
from damwatch.study.validation import Entry
from damwatch.study.workflow import Study
from damwatch.training.folds import rmse


def metrics(observed: Array, predicted: Array) -> dict[str, float]:
    """MAPE is in percent, over the readings that are not zero."""
    errors, nonzero = (observed - predicted).round(9), observed != 0
    return {
        "rmse": rmse(errors),
        "mae": np.abs(errors).mean(),
        "r2": 1 - np.mean(errors**2) / observed.var() if np.ptp(observed) else np.nan,
        "mape": 100 * np.abs(errors[nonzero] / observed[nonzero]).mean()
        if any(nonzero)
        else np.nan,
    }


def scores(study: Study, entry: Entry) -> dict[str, float]:
    observed, found = study.record.history.values, {"validation_rmse": entry.validation}
    predicted = study.predictions.get(entry.name, np.full(len(observed), np.nan))
    for period, rows in ("train", study.record.training), ("test", np.s_[study.record.split :]):
        own = metrics(observed[rows], predicted[rows])
        found |= {f"{period}_{key}": float(value) for key, value in own.items()}
    return found


def settings_block(study: Study) -> str:
    """The keys of the settings file that put the winner into service."""
    training = study.winner.service
    assert training
    keys = "members", "combiners", "seed", "budget"
    return "[training]\n" + "".join(
        f"{key} = {json.dumps(getattr(training, key))}\n" for key in keys
    )


def write(study: Study, folder: Path, dated: bool) -> None:
    _write(folder / "screening.csv", _screening(study))
    _write(folder / "models.csv", (_model(study, entry) for entry in study.entries.values()))
    _write(folder / "predictions.csv", _predictions(study, dated))
    _write(folder / "shap.csv", _shares(study, dated))
    (folder / "training.toml").write_text(settings_block(study))


def _screening(study: Study) -> Iterable[dict[str, Any]]:
    for row in study.screening:
        past = {f"train_{key}": value for key, value in row.training._asdict().items()}
        rest = {"chosen": row.chosen, "sets": " ".join(row.sets)}
        yield {"factor": row.factor} | row.whole._asdict() | past | rest


def _model(study: Study, entry: Entry) -> dict[str, Any]:
    return {
        "model": entry.name,
        "kind": entry.kind,
        **scores(study, entry),
        "winner": entry is study.winner,
        "factors": entry.factors,
        "settings": json.dumps(entry.settings),
        "note": entry.note,
    }


def _predictions(study: Study, dated: bool) -> Iterable[dict[str, Any]]:
    record = study.record
    for row, observed in enumerate(record.history.values):
        yield {
            **_when(study, row, dated),
            "period": "train" if row < record.split else "test",
            "outlier": bool(record.outliers[row]),
            "observed": observed,
            **{name: values[row] for name, values in study.predictions.items()},
        }


def _shares(study: Study, dated: bool) -> Iterable[dict[str, Any]]:
    found, expected = study.importance, study.predictions[study.winner.name]
    for row, shares in zip(found.rows, found.shares, strict=True):
        whole = {"expected": expected[row], "base_value": found.base}
        yield _when(study, row, dated) | whole | dict(zip(found.factors, shares, strict=True))


def _when(study: Study, row: int, dated: bool) -> dict[str, Any]:
    time = float(study.record.history.times[row])
    return {"time": iso(time)} if dated else {"day": time / DAY}


def _write(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    listed = list(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([listed[0], *(map(_cell, row.values()) for row in listed)])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}" if np.isfinite(value) else ""
    return value
