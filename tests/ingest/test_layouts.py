"""Files as sites make them: each is read right, or refused with the option that reads it."""

import shlex
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.config.sources import Layout
from damwatch.ingest import files
from damwatch.records import UserError
from tests.ingest.kit import NOW, SAMPLES, at, plain, rejected, stored

NAMES = ["PL1", "PL2", "PZ1", "PZ2", "T", "PZ1-pressure", "PL1 Radial", "PL2 Radial", "PL2-Y(mm)"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(file, options="", zone="UTC", more=""):
        tables = "".join(f'[instruments."{name}"]\n' for name in NAMES)
        site = f'[site]\nname = "a"\ntimezone = "{zone}"\n[loads]\nlevel = "level"\n'
        Path("config.toml").write_text(site + tables + more)
        paths = [str(SAMPLES / name) for name in file.split()]
        return main(["import", *paths, *shlex.split(options)]), "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def in_store(channel=None):
    return [each for each in plain(stored(load("config.toml"))) if channel in (None, each[0])]


def on_13_march(channel, *pairs):
    return [(channel, at(f"2024-03-13T{clock}"), value) for clock, value in pairs]


TWO = on_13_march("PL1", ("08:00", 3.1), ("20:00", 3.2))
JULY = at("2024-07-13")
CASES = [
    # file, the site's zone, the option that a refusal names, the options, the readings
    ("clock-column.csv", "UTC", None, "", TWO),
    ("clock-column-chinese.csv", "UTC", None, "", TWO),
    ("dotted-clock.csv", "UTC", None, "", TWO),
    ("zone-suffix.csv", "UTC", None, "", TWO),
    ("spaces.txt", "UTC", "--separator", "--separator space", TWO),
    ("no-header.txt", "UTC", "--columns", "--columns time,record,PL1", TWO),
    (
        "year-day-clock.csv", "UTC", "--time",
        "--time Year --time 'Julian Day' --time HHMM --time-format '%Y %j %H%M'", TWO,
    ),
    (
        "hour-number.txt", "UTC", "--time-format",
        "--time YYYYMMDD --time HH --time-format '%Y%m%d %H'",
        [*on_13_march("T", ("01:00", 41), ("02:00", 43)), ("T", at("2024-03-14"), 38)],
    ),
    (
        "compact-hour.txt", "UTC", "--fields", "--fields TT_TU=T",
        on_13_march("T", ("08:00", 4.1), ("09:00", 4.6)),
    ),
    (
        "zone-column.txt", "America/Los_Angeles", "--fields", "--fields 111_00062=level",
        [("level", at("2024-07-01T20:00"), 812.41), ("level", at("2024-07-01T20:15"), 812.42)],
    ),
    (
        "zone-in-header.csv", "America/New_York", None, "",
        [("PZ1", JULY + 17 * 3600, 4.21), ("PZ1", JULY + 18 * 3600, 4.22)],
    ),
    (
        "zone-in-preamble.csv", "Europe/Stockholm", "--timezone", "--timezone +01:00",
        [("PZ1", JULY + 11 * 3600, 987.31), ("PZ1", JULY + 12 * 3600, 987.46)],
    ),
    ("zone-on-date.csv", "Europe/Rome", None, "", [("PZ1", JULY + 12 * 3600, 4.21)]),
    (
        "merged-header.xlsx", "UTC", "--header-rows", "--header-rows 2",
        [(name, at("2024-03-13"), value)
         for name, value in [("level", 812.4), ("PL1 Radial", 13.1), ("PL2 Radial", 9.5)]],
    ),
    (
        "long-with-parameter.csv", "UTC", '--channel "{instrument}-{parameter}"',
        "--channel {instrument}-{parameter}", on_13_march("PZ1-pressure", ("08:00", 231.5)),
    ),
    (
        "long-sensor-id.csv", "UTC", "--channel", "--channel {sensor_id}",
        [TWO[0], *on_13_march("PL2", ("08:00", 4.1))],
    ),
    (
        "row-for-each-point.csv", "UTC", "--channel",
        "--channel {测点编号}-{column} --fields 'PL1-X(mm)=PL1'",
        [("PL1", at("2024-03-13"), 3.1), ("PL2-Y(mm)", at("2024-03-13"), 0.2)],
    ),
    (
        "well-A.csv well-B.csv", "UTC", None,
        "--channel {file}.{column} --fields well-A.LEVEL=PZ1 --fields well-B.LEVEL=PZ2",
        on_13_march("PZ1", ("09:00", 3.1)) + on_13_march("PZ2", ("10:00", 9.4)),
    ),
    ("not-available.csv", "UTC", None, "", on_13_march("PL1", ("10:00", "nan"), ("20:00", 3.2))),
]  # fmt: skip


@pytest.mark.parametrize(("file", "zone", "asks", "options", "right"), CASES)
def test_each_file_is_read_right_or_names_its_option(run, file, zone, asks, options, right):
    if asks:
        status, said = run(file, zone=zone)
        assert (status, asks in said, in_store()) == (1, True, [])
    assert run(file, options, zone)[0] == 0
    assert (in_store(), rejected(load("config.toml"))) == (right, [])


@pytest.mark.parametrize(
    ("file", "hours", "lines"),
    [
        ("cut-last-row.dat", [1], [6]),
        ("cut-in-quote.dat", [1, 3, 4], [6]),
        ("nul-padding.dat", [1, 2, 3], []),
    ],
)
def test_a_cut_row_is_a_reject_and_the_sound_ones_are_stored(run, file, hours, lines):
    run(file)
    assert in_store("level") == on_13_march("level", *((f"0{hour}:00", 812.41) for hour in hours))
    assert [r.origin for r in rejected(load("config.toml"))] == [f"{file}:{n}" for n in lines]


def test_dates_that_a_spreadsheet_half_converted_are_refused(run):
    status, said = run("swapped-dates.xlsx", "--dates day-first")
    assert (status, "day and month seem swapped" in said) == (1, True)


WELLS = """
[layouts.a]
patterns = "well-a*"
fields = { LEVEL = "PZ1" }
[layouts.b]
patterns = ["well-B*"]
fields = { level = "PZ2" }
"""


def test_each_file_takes_the_layout_of_its_pattern_unless_one_is_named(run):
    run("well-A.csv well-B.csv", more=WELLS)
    assert [(name, value) for name, _, value in in_store()] == [("PZ1", 3.1), ("PZ2", 9.4)]
    run("well-A.csv", "--layout b --timezone +01:00", more=WELLS)
    assert in_store()[2:] == on_13_march("PZ2", ("08:00", 3.1))


@pytest.mark.parametrize(
    ("options", "more", "cause"),
    [
        ("--layout c", WELLS, 'have "a", "b", not c'),
        ("--time-format %H:%M", "", "--time-format: must give a whole date"),
        ("--time-format '%F %I'", "", "--time-format: must give a whole date"),
        ("--channel Date", "", 'as in "{Date}"'),
        ("--channel {site}", "", 'no column "site"'),
        ("--separator ab", "", "--separator: must be one mark"),
        ("--fields LEVEL", "", "NAME=CHANNEL"),
        ("--good A", "", "--quality"),
        ("", WELLS.replace("PZ2", "PZ9"), "layouts.b.fields.level: PZ9 is not"),
    ],
)
def test_a_mistake_in_a_layout_is_named(run, options, more, cause):
    status, said = run("well-A.csv", options, more=more)
    assert (status, cause in said) == (1, True), said


@pytest.fixture
def read(tmp_path):
    def read(text, zone=UTC, **layout):
        (tmp_path / "in.csv").write_text(text.replace("@", "2024-03-13"))
        return files.read(tmp_path / "in.csv", ["A", "B"], zone, Layout(**layout), now=NOW)

    return read


def rows(header, *lines):
    return "\n".join([header, *lines, ""])


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (rows("Tag,Klokke,A", "@,8:00,1"), {}),
        (rows("Klokke,Tag,A", "08:00:00,20240313,1"), {}),
        (rows("Date,A,Time,Sunrise", "@ 00:00:00,1,08:00,06:31"), {}),
        (rows("Date,Clock,,A", "@,3:00,AM,1").replace("3:00", "8:00"), {}),
        (rows("Read on,By,Read at,A", "@ 00:00,me,8h00,1"), {}),
        (rows("DateTimeCET,A", "@ 09:00,1"), {}),
        (rows("Time (WET),A", "@ 08:00,1"), {}),
        (rows("Date,Clock,A", "45364,08:00:00,1"), {}),
        (rows("when,A", "13.03.2024 08.00.00,1"), {}),
        (rows("Date,Godz,A", "@,8,1"), {"time": ["Date", "Godz"], "time_format": "%Y-%m-%d %H"}),
        (rows("time,A,duration", "@ 08:00,1,00:15"), {}),
        (rows("time,A,entered", "@ 08:00,1,2024-04-01"), {}),
        (rows("Date,Datetime,A", "@,@ 08:00,1"), {"time": "Datetime"}),
        (rows("time,offset,A", "@ 10:00,+02:00,1"), {}),
        (rows("time,where,A", "@ 16:00,Asia/Shanghai,1"), {}),
        (rows("time,A", "@ 16:00 CST,1"), {"timezone": "Asia/Shanghai"}),
        (rows("time_cet,A", "@ 09:00,1"), {}),
        (rows('"Date Time, GMT-05:00",A', "@ 03:00,1"), {}),
        (rows("time,A", "(UTC+2),mm", "@ 10:00,1"), {}),
        (rows("# Time zone: +03:00", "time,A", "@ 11:00,1"), {}),
        (rows("WEST DAM; made 2024-04-01 12:00 UTC", "time,A", "@ 08:00,1"), {}),
        (
            rows("y,d,hm,A", "2024,73,800,1"),
            {"time": ["y", "d", "hm"], "time_format": "%Y %j %H%M"},
        ),
        (rows("t1,A,t2,B", "@ 08:00,1,@ 09:00,2"), {"time": "t1", "ignore": ["t2", "B"]}),
        (rows("Gallery 2", "@ 08:00 ~ 1"), {"columns": ["time", "A"], "separator": "~"}),
        (rows("time,id,mm", "@ 08:00,A,1"), {"channel": "{id}", "value": "mm"}),
    ],
)
def test_other_files_of_those_kinds(read, text, layout):
    found = read(text, **layout)
    assert (plain(found.readings), found.rejects) == (on_13_march("A", ("08:00", 1)), [])


def test_a_time_of_day_that_starts_far_down_the_file_is_used(read):
    early = (f"{year}-03-13,,2" for year in range(1990, 2020) for _ in range(10))
    found = read(rows("Date,Clock,A", *early, "@,08:00,1"))
    assert plain(found.readings)[-1:] == on_13_march("A", ("08:00", 1))


def test_a_loggers_new_file_with_no_row_yet_is_not_refused(read):
    assert read(rows("TOA5,a", "TIMESTAMP,RECORD,A", "TS,RN,mm", ",,Smp"))[:2] == ([], [])


def test_a_clock_with_no_leading_zeros_keeps_its_hour(read):
    text = rows("d,hm,A", *(f"@,{clock},1" for clock in (0, 30, 100, 2400)))
    found = read(text, time=["d", "hm"], time_format="%Y-%m-%d %H%M")
    assert [(r.time - at("2024-03-13")) / 60 for r in found.readings] == [0, 30, 60, 1440]


def test_an_abbreviation_means_first_what_it_does_at_the_site(read):
    found = read(rows("time,A", "@ 16:00 PST,1"), ZoneInfo("Asia/Manila"))
    assert plain(found.readings) == on_13_march("A", ("08:00", 1))


TURNS = [f"@ 0{n}:00,A,{'xy'[n % 2]},{n / 10 + 200 * (n % 2)}" for n in range(6)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows("Date,A,Gust at", "@,1,14:35"), '"Gust at".*--ignore'),
        (rows("Date,Obs hour,A", "@,7,1"), '"Obs hour".*--time-format'),
        (rows("Date,Godz,A", "@,7,1", "2024-03-14,7,2"), '"Godz".*--time-format'),
        (rows("Date,By,,A", "@,me,730,1", "2024-03-14,me,1615,2"), '"column 3".*--time-format'),
        (rows("Date,Klo,A", "@,8.30,1", "2024-03-14,9.45,2"), '"Klo".*--time-format'),
        (rows("time,UTC_offset,A", "@ 08:00,-5,1"), '"UTC_offset".*--timezone'),
        (rows("Time (NPT),A", "@ 08:00,1"), "NPT.*--timezone"),
        (rows("time,A,A_flag", "@ 07:00,3.1,0", "@ 08:00,77,4"), '"A_flag".*--quality'),
        (rows("Date,From,To,A", "@,08:00,09:00,1"), "--time"),
        (rows("Date,Stunde,A", "@,8.5,1", "@,20.5,2"), '"Stunde".*--time-format'),
        (rows("time,depth,A", *(f"@ 0{n // 2}:00,{n % 2}.5,{n}" for n in range(4))), '"depth"'),
        (rows("time,A,time 2,B", "@ 08:00,1,@ 09:00,2"), 'both "time" and "time 2"'),
        (rows("Timestamp,Read on,A", "@ 08:00,2024-03-11,1"), 'both "Timestamp" and "Read on"'),
        (rows("time,sensor,kind,value", *TURNS), '"{sensor}-{kind}"'),
        (rows("time,A,Güte", "@ 07:00,3.1,gut", "@ 08:00,0,mies", "@ 09:00,3.2,gut"), "--quality"),
        (rows("time,A,opc", "@ 07:00,3.1,192", "@ 08:00,0,8", "@ 09:00,3.2,192"), "--quality"),
        (rows("time,A,B,check", "@ 08:00,1,2,FAILED"), '"check" that holds "FAILED".*--quality'),
        (rows("time,A", "@ 16:00 CST,1"), "several zones.*--timezone"),
        (rows("time,A", "2024-01-08,1", "2024-02-08,2", "13/08/2024,3"), "swapped"),
    ],
)
def test_a_column_that_may_change_the_meaning_is_never_left_out_in_silence(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (rows("time,n,volts,A", *(f"@ 08:00,{n},12.{n},{n}" for n in range(50))), 50),
        (rows("time,A,note", "@ 08:00,1,", "@ 08:00,2,bad light"), 2),
        (rows("time,A,state", *(f"@ 0{n}:00,{1 + 50 * (n > 3)},{n > 3}" for n in range(8))), 8),
        (rows("time,A,by", *(f"@ 0{n}:00,3.{n},{'xy'[n % 2]}" for n in range(8))), 8),
        (rows("Date,Month,A", "@,3,1", "2024-04-01,4,2"), 2),
        (rows("Date,No,A", *(f"2024-03-2{n},{n + 5},1" for n in range(3))), 3),
        (rows("Date,gate,A", "@,0,1", "2024-03-14,0,2"), 2),
        (rows("Date,air,A", "@,7,1", "2024-03-14,6.8,2"), 2),
        (rows("Date,A,Clock", "@,1,08:00", "@,2,20:00"), 2),
        (rows("time,A,quality", "@ 07:00,1,Good", "@ 08:00,2,Uncertain", "@ 09:00,2,"), 3),
        (rows("time,A", "2024-03-04,1", "05/03/2024,2", "13/03/2024,3"), 3),
        ("time,A,B\n@ 07:00,3.1,4\n@ 08:00,3\n@ 09:00,3.1,3", 5),
    ],
)
def test_a_stopped_clock_a_remark_or_a_movement_refuses_nothing(read, text, count):
    found = read(text)
    assert (len(found.readings), found.rejects) == (count, [])


@pytest.mark.parametrize(
    ("header", "flag", "layout", "values"),
    [
        ("Quality", "Bad", {}, ["nan", "nan"]),
        ("B_status", "BadOutOfService", {}, [1, "nan"]),
        ("Quality", "suspect", {}, [1, 2]),
        ("A_cd", "Ice", {"quality": "{column}_cd", "good": "P"}, ["nan", 2]),
        ("opc", "192", {"quality": "opc", "good": ["192"]}, [1, 2]),
        ("Quality", "Bad", {"ignore": "quality"}, [1, 2]),
    ],
)
def test_a_value_that_is_flagged_bad_is_invalid(read, header, flag, layout, values):
    found = read(rows(f"time,A,B,{header}", f"@,1,2,{flag}"), **layout)
    assert [value for *_, value in plain(found.readings)] == values


@pytest.mark.parametrize(
    "rest", ["81", "812.4", "81\n@ 09:00,812.41,1\n", "812.41,1\0\0@ 09:00,812.41,1\n"]
)
def test_a_row_that_was_cut_is_no_data_in_any_text_file(read, rest):
    found = read(f"time,A,B\n@ 07:00,812.41,1\n@ 08:00,{rest}")
    assert [reject.origin for reject in found.rejects] == ["in.csv:3"]
    assert {reading.time for reading in found.readings} == {at("2024-03-13T07:00")} | (
        {at("2024-03-13T09:00")} if "09:00" in rest else set()
    )
