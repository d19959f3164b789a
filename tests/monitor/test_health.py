import pytest

from damwatch.monitor.health import HealthAlarms, Problem


def follow(story, alarmed=(), urgent=False):
    """A mark each 5 s, x for a problem. The answer has R where it is raised, C where cleared."""
    health, marks = HealthAlarms(20.0, alarmed), ""
    for step, mark in enumerate(story):
        problems = {"mqtt": Problem("down", urgent=urgent)} if mark == "x" else {}
        raised, cleared = health.raised(problems, 5 * step), health.cleared(problems, 5 * step)
        marks += "R" * len(list(raised)) + "C" * len(list(cleared)) or "."
    return marks


@pytest.mark.parametrize(
    ("story", "alarms"),
    [
        ("xxx....xxx...", "............."),
        ("xxxxxx....", "....R...C."),
        ("x.x.x.x.x...", "....R......C"),
    ],
    ids=["brief", "lasting", "flapping"],
)
def test_only_a_problem_that_lasts_is_an_alarm(story, alarms):
    assert follow(story) == alarms


def test_an_urgent_problem_does_not_wait():
    assert follow("xx", urgent=True) == "R."


def test_an_alarm_from_before_a_restart_is_not_raised_again():
    assert follow(".xxxxxx...", alarmed=["mqtt"]) == ".........C"


def test_a_clock_set_back_does_not_put_off_the_alarm():
    health, down = HealthAlarms(20.0, []), {"mqtt": Problem("down")}
    assert [len(list(health.raised(down, now))) for now in (1e6, 0, 20)] == [0, 0, 1]


def test_a_problem_that_turns_vital_is_told_again_once():
    health, low, gone = HealthAlarms(0.0, []), Problem("low"), Problem("gone", vital=True)
    told = [list(health.raised({"disk": each}, 0)) for each in (low, low, gone, gone, low)]
    assert told == [[("disk", "low")], [], [("disk", "gone")], [], []]
