import pytest

from damwatch.config.cron import parse


def test_lists_ranges_steps_and_names_are_read():
    cron = parse("*/20 03,10-14/2 * Jan-mar fri-sun")
    assert (cron.minutes, cron.hours) == ({0, 20, 40}, {3, 10, 12, 14})
    assert (cron.months, cron.weekdays) == ({1, 2, 3}, {5, 6, 0})


def test_sunday_has_three_spellings():
    assert parse("0 0 * * 0") == parse("0 0 * * 7") == parse("0 0 * * sun") == parse("@weekly")


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("0 3 * *", "give minute"),
        ("60 3 * * *", "minute"),
        ("*/0 3 * * *", "minute"),
        ("0 5-3 * * *", "hour"),
        ("0 3 0 * *", "day"),
        ("0 3 * * sunday", "weekday"),
        ("0 3 30 feb *", "never comes"),
    ],
)
def test_a_bad_schedule_names_its_field(schedule, cause):
    with pytest.raises(ValueError, match=cause):
        parse(schedule)
