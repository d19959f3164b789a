"""Choose members that are accurate and err differently, and combine them in each way."""

from typing import NamedTuple, cast

import numpy as np

from damwatch.model import Array
from damwatch.model.learners.base import spread
from damwatch.study.presets import COMBINERS, CONTENDERS
from damwatch.study.validation import CrossValidation, Entry, Single, Stack

MOST_MEMBERS = 3
ALIKE = 0.8  # a correlation of residuals at which a learner adds little
INACCURATE = 2.0  # times the best RMSE


class Selection(NamedTuple):
    learners: list[Entry]  # the most accurate first
    correlations: Array
    members: list[Entry]
    reasons: dict[str, str]


def select(validation: CrossValidation, entries: list[Entry]) -> Selection:
    learners = sorted((entry for entry in entries if entry.fitted), key=lambda e: e.validation)
    residuals = np.column_stack([validation.residuals(entry.forward) for entry in learners])
    scores = (residuals - residuals.mean(0)) / spread(residuals)
    pearson = scores.T @ scores / len(scores)
    chosen, reasons = [0], {learners[0].name: "the most accurate"}
    for at, entry in enumerate(learners[1:], start=1):
        twin = chosen[pearson[at, chosen].argmax()]
        similarity = f"r = {pearson[at, twin]:z.2f} with {learners[twin].name}"
        if entry.validation > INACCURATE * learners[0].validation:
            reasons[entry.name] = f"over {INACCURATE:g} times the best error"
        elif pearson[at, twin] >= ALIKE:
            reasons[entry.name] = f"errs like a member: {similarity}"
        elif len(chosen) == MOST_MEMBERS:
            reasons[entry.name] = f"{MOST_MEMBERS} more accurate members were found"
        else:
            chosen.append(at)
            reasons[entry.name] = f"errs differently: {similarity}"
    if len(chosen) == 1 and learners[1:]:
        chosen.append(1)
        reasons[learners[1].name] += "; taken as the runner-up, since a combiner needs two"
    return Selection(learners, pearson, [learners[at] for at in chosen], reasons)


def combine(validation: CrossValidation, members: list[Entry], name: str) -> Entry:
    entry, names = Entry(name, "combiner", COMBINERS[name]), [member.name for member in members]
    if len(members) < 2:
        entry.note = "the record is too short for two learners"
        return entry
    opinions = np.column_stack([member.forward for member in members])
    combiner = validation.combiner(name, names, opinions)
    entry.fitted = Stack([cast(Single, member.fitted) for member in members], combiner)
    entry.factors = ", ".join(dict.fromkeys(member.factors for member in members))
    entry.settings = {"members": names} | combiner.settings
    if "shares" in combiner.weights:
        entry.settings["shares"] = combiner.weights["shares"].round(2).tolist()
    entry.forward = validation.combined(name, names, opinions)
    entry.validation = validation.score(entry.forward)
    entry.service = validation.service([CONTENDERS[member].learner for member in names], name)
    return entry
