"""The study's report: the case for a model, as a reviewer would want it made."""

from pathlib import Path
from typing import Any

import numpy as np

from damwatch.records import DAY, iso
from damwatch.report import html
from damwatch.report import study_charts as charts
from damwatch.study import combining, results
from damwatch.study.tuning import FACTOR_SETS, HIDDEN_SIZES
from damwatch.study.workflow import Study
from damwatch.training.stacking import CONVINCING


def write(study: Study, path: Path, source: str, unit: str, dated: bool) -> None:
    record, entries = study.record, study.entries
    observed = record.history.values
    html.write(
        path,
        "study.html",
        study=study,
        source=source,
        unit=unit,
        scores={name: results.scores(study, entry) for name, entry in entries.items()},
        tunings={name: study.tunings[name] for name in entries if name in study.tunings},
        periods=_periods(study, dated),
        factor_sets=FACTOR_SETS,
        rule=combining,
        convincing=CONVINCING,
        crosses_zero=np.abs(observed).min() < 0.1 * np.ptp(observed),
        block=results.settings_block(study),
        figures=_figures(study, unit, dated),
    )


def _periods(study: Study, dated: bool) -> list[tuple[str, int, str, str]]:
    def when(time: float) -> str:
        return iso(time)[:10] if dated else f"day {time / DAY:g}"

    past = study.validation.history.times
    periods = {
        "Training": past,
        "Validation, within training": past[study.validation.folds[1].next.start :],
        "Test": study.record.history.times[study.record.split :],
    }
    return [(name, len(times), when(times[0]), when(times[-1])) for name, times in periods.items()]


def _figures(study: Study, unit: str, dated: bool) -> dict[str, Any]:
    record, selection, found = study.record, study.selection, study.importance
    shown = dict.fromkeys([study.winner.name, study.champion.name, study.in_service.name])
    series = charts.Series(
        record.history.times, record.history.values, record.outliers, record.split, dated
    )
    tunings = {name: study.tunings[name] for name in study.entries if name in study.tunings}
    by_size = {label: own for one in tunings.values() for label, own in one.by_size.items()}
    return {
        "predictions": charts.predictions(series, study.predictions, list(shown), unit),
        "searches": [charts.convergence(n, t.wolves, t.chance, unit) for n, t in tunings.items()],
        "sizes": charts.hidden_sizes(list(HIDDEN_SIZES), by_size, unit) if by_size else None,
        "map": charts.correlations([e.name for e in selection.learners], selection.correlations),
        "bars": charts.importance(found.factors, found.shares, unit),
        "swarm": charts.beeswarm(found.factors, found.values, found.shares, unit),
    }
