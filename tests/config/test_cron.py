from datetime import UTC, datetime

import pytest

from damwatch.config.cron import next_run

MONDAY = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("schedule", "days"),
    [
        ("0 3 * * sun", [7, 14, 21]),
        ("0 03 * * 0", [7, 14, 21]),
        ("0 3 * Jan-mar 7", [7, 14, 21]),
        ("0 3 * * 1", [1, 8, 15]),
        ("0 3 * * sat-sun", [6, 7, 13]),
        ("0 3 * * sun-sun", [7, 14, 21]),
        ("0 3 10 * sun", [7, 10, 14]),
        ("0 3 */2 * sun", [7, 21, 11]),
    ],
)
def test_a_schedule_has_crons_own_meaning_in_utc(schedule, days):
    time = MONDAY
    runs = [datetime.fromtimestamp(time := next_run(schedule, time), UTC) for _ in days]
    assert [(run.day, run.hour) for run in runs] == [(day, 3) for day in days]


def test_a_nickname_is_a_schedule():
    assert next_run("@weekly", MONDAY) == next_run("0 0 * * sun", MONDAY)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("0 3 * *", "give minute"),
        ("0 0 3 * * *", "give minute"),
        ("60 3 * * *", "bad minute"),
        ("*/0 3 * * *", "bad minute"),
        ("0 5-3 * * *", "bad hour"),
        ("0 3 0 * *", "bad day-of-month"),
        ("0 3 * * sunday", "bad day-of-week"),
        ("0 3 30 feb *", "bad day-of-month"),
    ],
)
def test_a_bad_schedule_names_its_field(schedule, cause):
    with pytest.raises(ValueError, match=cause):
        next_run(schedule, MONDAY)
