from datetime import UTC

import numpy as np
import pytest

from damwatch.model.classic import ClassicHst
from damwatch.model.record import Record
from damwatch.records import DAY, Alarm, Verdict
from damwatch.report.performance import Errors
from damwatch.report.trust import Trust
from damwatch.training.drill import Drill, Sensitivity

TRAINED = 1000 * DAY  # 1972-09-27


def trust(residuals, alarms=(), *, classic_off=1.0, spread=5.0, drill=None, first=1):
    """Daily readings, expected to be 0 in a band of 1. Classic HST expects `classic_off`."""
    fit = ClassicHst(0.0, None, [classic_off, *[0.0] * 6])._asdict()
    classic = {"fit": fit, "error": 0.8, "spread": spread}
    parts = {"hst": {}}, "linear", {"linear": 0.4}, {"hst": 1.0}, {}
    record = Record("PL1", 0.0, TRAINED, 0.0, 1000, ["level"], 0, *parts, [], classic=classic)
    verdicts = [
        Verdict("PL1", TRAINED + day * DAY, value, 0.0, -1.0, 1.0, 0.0, value, "good", "v", day)
        for day, value in enumerate(residuals, first)
    ]
    errors = Errors.of(verdicts, np.full(len(verdicts), np.nan), {"v": record})
    return Trust(record, "mm", UTC, errors, alarms, 0.5, drill)


def alarm(raised, cleared=None, kind="bound", **more):
    end = cleared and TRAINED + cleared * DAY
    return Alarm(f"a{raised}", "PL1", kind, "warning", TRAINED + raised * DAY, "", end, **more)


QUIET = [0.3, -0.3] * 200
MANY = [alarm(day, day + 1) for day in range(10, 400, 80)]


@pytest.mark.parametrize(
    ("found", "state", "reason"),
    [
        (trust(QUIET), "trusted", "Its error was 71% smaller than classic HST's"),
        (trust(QUIET, classic_off=0), "trusted", "about the same as classic HST's"),
        (trust(QUIET[:100]), "unproven", "Its band held 100% of the readings"),
        (trust([]), "unproven", "In training its error was 50% smaller"),
        (trust(QUIET, first=-399), "unproven", "It has met no new reading"),
        (trust([0.9, 0.7] * 200), "in doubt", "Its error was 3.6 times classic HST's"),
        (trust([*QUIET, *[-1.5] * 100]), "in doubt", "Its band held only 80% of the readings"),
        (trust(QUIET, spread=0.5), "in doubt", "The loads explain less than half"),
        (trust(QUIET, MANY), "in doubt", "It raised 5 alarms in 399 days"),
        (trust(QUIET, [alarm(10, 210)]), "in doubt", "open for 50.1% of the time: too much"),
        (trust(QUIET, [alarm(10, 210, "limit")]), "trusted", "It raised no alarm"),
        (trust(QUIET, [alarm(10, 210, withdrawn=True)]), "trusted", "It raised no alarm"),
    ],
)
def test_the_conclusion_follows_the_evidence_of_new_readings(found, state, reason):
    assert found.conclusion.state == state
    assert reason in ". ".join(found.conclusion.reasons)


def test_an_open_alarm_is_set_beside_how_the_model_did_before_it_and_the_figures_hold_all():
    found = trust([*QUIET, *[5.0] * 100], [alarm(401)])
    assert found.conclusion.answer.startswith("PL1 has been in alarm since 1973-11-02")
    assert found.conclusion.answer.endswith("Until then its model gave no cause for doubt")
    assert "and held 80%" in found.facts["On new readings"]
    assert "Before the open alarm, it erred by 0.30 mm" in found.facts["Against classic HST"]


def test_the_facts_give_sizes_with_their_unit():
    drill = Drill("PL1", 0.0, TRAINED, Sensitivity(1.26, 1.0), Sensitivity(0.5, 40.0), 365.0, 0)
    facts, conclusion = (found := trust(QUIET, drill=drill)).facts, found.conclusion
    assert conclusion.reasons[-1] == "A step of under 1.3 mm may go unseen"
    assert "erred by 0.30 mm and classic HST by 1.0 mm" in facts["Against classic HST"]
    assert "one false alarm in 2 years" in facts["False alarms"]
    assert "a step of 1.3 mm within 3 readings" in facts["Smallest movement seen"]
    assert "0.50 mm a year, typically after 40 days" in facts["Smallest movement seen"]
