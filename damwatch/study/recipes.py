"""Whole recipes beside the learners: the papers' own, to the letter, and the daemon's."""

import numpy as np

from damwatch.config.training import Training
from damwatch.model import Array
from damwatch.model.ensemble import Start, inputs, member
from damwatch.model.learners import named
from damwatch.model.version import Record
from damwatch.study.presets import CONTENDERS, LITERAL, PAPER_NETWORK
from damwatch.study.validation import CrossValidation, Entry, Single, Stack
from damwatch.training.fit import fit
from damwatch.training.folds import Fold, out_of_fold
from damwatch.training.history import TooLittleHistory


def literal(validation: CrossValidation) -> Entry:
    """It is fitted once and not validated, since its BiGRU would cost more than all the rest."""
    entry = Entry("literal", "recipe", "the ensemble paper's stack")
    if _too_short(validation, entry, "bigru"):
        return entry
    members = [validation.fit(name, "ensemble", settings) for name, settings in LITERAL.items()]
    in_sample = np.column_stack([one.predict(validation.table.x) for one in members])
    mlp = named("bp")(list(LITERAL), seed=validation.seed).fit(in_sample, validation.history.values)
    entry.fitted, entry.factors, entry.settings = Stack(members, mlp), "ensemble", dict(LITERAL)
    return entry


def literal_network(validation: CrossValidation, name: str) -> Entry:
    title = f"the wavelet paper's 4-7-1 {name}"
    entry = Entry(f"literal_{name}", "recipe", title)
    if not _too_short(validation, entry, name):
        entry.factors, entry.settings = "paper's four", PAPER_NETWORK
        entry.fitted = validation.fit(name, entry.factors, entry.settings)
    return entry


def _too_short(validation: CrossValidation, entry: Entry, learner: str) -> bool:
    had, fewest = len(validation.history.times), CONTENDERS[learner].fewest
    if had < fewest:
        entry.note = f"the record is too short: training has {had} readings, and needs {fewest}"
    return had < fewest


def daemon(validation: CrossValidation, name: str, title: str, training: Training) -> Entry:
    """What `damwatch train` makes of the training period, validated like the other models."""
    entry = Entry(name, "daemon", title, service=training)
    try:
        model = fit(validation.history, training)
    except TooLittleHistory as lack:
        entry.note = f"the record is too short: {lack}"
        return entry
    record = model.record
    opinions = out_of_fold(validation.folds, lambda fold: _opinions(validation, record, fold))
    entry.fitted, entry.factors = Single(model, validation.table.sets["damwatch"]), "damwatch"
    entry.settings = {"members": list(training.members), "combiner": record.combiner}
    if (shares := model.ensemble.combiner.weights.get("shares")) is not None:
        names = ["regression", *model.ensemble.members]
        entry.settings["shares"] = dict(zip(names, shares.round(2).tolist(), strict=True))
    entry.forward = validation.combined(record.combiner, list(record.settings), opinions)
    entry.validation = validation.score(entry.forward)
    return entry


def _opinions(validation: CrossValidation, record: Record, fold: Fold) -> Array:
    columns, x = (
        validation.table.columns("damwatch"),
        validation.table.x[:, validation.table.sets["damwatch"]],
    )
    start = Start.fit(
        columns, record.settings["hst"], x[fold.past], validation.history.values[fold.past]
    )
    opinions = [start.regression.predict(x[fold.next])]
    for name in list(record.settings)[1:]:
        learner = member(name, columns, record.settings[name], validation.seed)
        learner.fit(start.rows, start.left)
        opinions.append(opinions[0] + learner.predict(inputs(x[fold.next], opinions[0])))
    return np.column_stack(opinions)
