import pytest

from damwatch.alarms.pattern import Station, pattern
from damwatch.dam import Dam

STATIONS = {f"{k}{n}": {"line": k, "elevation": 100 + 50 * n} for k in "AB" for n in range(4)}
DAM = Dam(loads={"level": "pool"}, instruments=STATIONS)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("0300 0000", "One sensor alone on line A: A1"),
        ("0003 0000", "One sensor alone on line A: A3. It is the highest read, so a kink"),
        ("3333 0000", "Line A shifted from its foot"),
        ("1369 0000", "All of line A moved, by more higher up"),
        ("0036 0000", "A kink in line A above elevation 150: stations from 200 up"),
        ("0?36 0000", "A kink in line A above elevation 100"),
        ("3030 0000", "2 of the 4 stations read on line A moved"),
        ("?3?? 0000", "1 of the 4 stations read on line A moved"),
        ("0233 0233", "The whole dam"),
        ("3333 0003", "Line A shifted from its foot: all moved, down to elevation 100. One sensor"),
        ("3333 ----", "Line A shifted from its foot"),
        ("--33 0000", "2 of the 2 stations read on line A moved"),
        ("0333 3---", "A kink in line A"),
    ],
)
def test_the_pattern_says_no_more_than_the_readings_show(lines, said):
    """From the foot up: a residual, ? for one that cannot tell, and - for no reading."""
    marks = zip(STATIONS, lines.replace(" ", ""), strict=True)
    stations = {
        name: Station(1, None) if mark == "?" else Station(int(mark), mark != "0")
        for name, mark in marks
        if mark != "-"
    }
    assert pattern(DAM, stations).startswith(said)


def test_lines_that_bent_together_are_the_whole_dam_though_only_the_crest_is_in_alarm():
    stations = {name: Station(1, name.endswith("3") or None) for name in STATIONS}
    assert pattern(DAM, stations, together=True).startswith("The whole dam")
