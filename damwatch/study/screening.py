"""Spearman's rank correlation of each factor with the readings, and its t test."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from damwatch.model import Array
from damwatch.study.factor_sets import FactorTable

ALPHA = 0.05  # two-sided


class Spearman(NamedTuple):
    rho: float
    t: float
    significant: bool


class Screened(NamedTuple):
    factor: str
    sets: list[str]
    whole: Spearman  # as the wavelet paper gives it; only reported
    training: Spearman
    chosen: bool


def spearman(factor: Array, readings: Array) -> Spearman:
    if not np.ptp(factor):
        return Spearman(np.nan, np.nan, False)
    rho, free = float(stats.spearmanr(factor, readings).statistic), len(readings) - 2
    t = rho * (free / max(1 - rho**2, 1e-16)) ** 0.5
    return Spearman(rho, t, bool(abs(t) > stats.t.isf(ALPHA / 2, free)))


def screen(table: FactorTable, readings: Array, training: np.ndarray) -> list[Screened]:
    """Every factor once. Of the wavelet set, those significant in training are chosen, and the
    level always, as in that paper; with no level, the season. A power or a logarithm repeats the
    ranks of its base."""
    always = ("level",) if table.wavelet(["level"]) else ("sin_T", "cos_T")
    found: dict[str, Screened] = {}
    for name, columns in table.sets.items():
        for at in columns:
            factor, values = table.label(at), table.x[:, at]
            if factor not in found:
                past = spearman(values[training], readings[training])
                repeats = factor.startswith(("level^", "theta^", "ln_"))
                passed = factor in always or (past.significant and not repeats)
                whole = spearman(values, readings)
                found[factor] = Screened(factor, [], whole, past, passed and name == "wavelet")
            found[factor].sets.append(name)
    return list(found.values())
