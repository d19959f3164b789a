import zipfile
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from damwatch.config.sources import Layout
from damwatch.ingest import files, grids
from damwatch.records import DAY, HOUR, Status, UserError
from tests.ingest.kit import CHANNELS, NOW, SAMPLES, T0, at, plain, real_sample, repeating_workbook

CLEAN = """time,PL1,reservoir
2024-03-12T06:00:00,12.31,1851.2
2024-03-13T06:00:00,,1851.45
2024-03-14T06:00:00,-0.07,1851.9
"""
FIVE = [
    ("PL1", T0, 12.31),
    ("reservoir", T0, 1851.2),
    ("reservoir", T0 + DAY, 1851.45),
    ("PL1", T0 + 2 * DAY, -0.07),
    ("reservoir", T0 + 2 * DAY, 1851.9),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROME = ZoneInfo("Europe/Rome")
WALL = datetime.fromisoformat


@pytest.fixture
def read(tmp_path):
    def read(text, channels=CHANNELS, zone=UTC, days=None, require=False, **options):
        path = tmp_path / "in.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return files.read(
            path, channels, zone, Layout(**options), days=days, require=require, now=NOW
        )

    return read


def with_times(*times):
    return "time;PL1\n" + "".join(f"{time};{row}\n" for row, time in enumerate(times))


def times_of(contents):
    """In the order of the rows of with_times()."""
    return [r.time for r in sorted(contents.readings, key=lambda reading: reading.value)]


def with_values(*values):
    return "time;PL1\n" + "".join(f"2024-03-{day};{each}\n" for day, each in enumerate(values, 10))


SAVED = {
    "clean": CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "a byte order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": "\n".join(f'"{row}"'.replace(";", '","') for row in EUROPEAN.split()),
    "thousands points": EUROPEAN.replace("1851", "1.851"),
    "thousands spaces": EUROPEAN.replace("1851", "1\u00a0851"),
    "a typographic minus": CLEAN.replace("-0.07", "\u22120.07"),
    "a trailing minus": CLEAN.replace("-0.07", "0.07-"),
    "a title with commas": "Pendulums, block 13, left\n;;\n" + EUROPEAN,
    "a title in quotes": '"North" dam\n' + CLEAN,
    "details above": "Instrument,PL1\nDate,2024-03-20\n\n" + CLEAN,
    "a row of groups": ",Plumb,Loads\n" + CLEAN,
    "a row of units": CLEAN.replace("reservoir\n", "reservoir\n,mm,m\n"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "other letter case": CLEAN.replace("time,PL1,reservoir", "TIME , pl1 ,Reservoir"),
    "a last empty column": CLEAN.replace("\n", ",\n"),
    "a remark of two lines": CLEAN.replace("ir\n", "ir,note\n").replace("45", '45,"wet,\n3 mm"'),
    "the header again": CLEAN.replace("45\n", "45\ntime,PL1,reservoir\n"),
    "an unusual name for time": CLEAN.replace("time", "Zeitpunkt"),
    "no name for time": CLEAN.replace("time", ""),
    "date and time apart": CLEAN.replace("T06", ",06").replace("time", "Date,Time"),
    "its own zone": "Timezone,Asia/Shanghai\n" + CLEAN.replace("T06", " 14"),
    "a zone in the header": CLEAN.replace("time", "Time (GMT+08:00)").replace("T06", " 14"),
    "a row for each reading": "Time,Sensor,Value\n,,mm\n"
    + "".join(f"{when:.0f},{name.upper()},{value}\n" for name, when, value in reversed(FIVE)),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, form):
    found = read(SAVED[form])
    assert (sorted(plain(found.readings)), found.rejects) == (sorted(FIVE), [])


@pytest.mark.parametrize(
    "name", ["clean.csv", "european-spreadsheet.csv", "loadsensing.csv", "long.csv", "toa5.dat"]
)
def test_each_sample_needs_no_option(name):
    found = files.read(SAMPLES / "formats" / name, CHANNELS, UTC)
    flagged = [("PL1", T0 + DAY, "nan")] if name == "toa5.dat" else []
    assert (set(plain(found.readings)), found.rejects) == ({*FIVE, *flagged}, [])


def test_a_real_logger_file_keeps_its_sentinels_and_nans(shared):
    found = files.read(real_sample(shared, "real-cr1000-toa5.dat"), None, UTC)
    assert {7999, -7999, "nan"} <= {value for *_, value in plain(found.readings)}
    assert (found.rejects, found.skipped, len(found.channels)) == ([], ["RECORD"], 21)


@pytest.mark.parametrize("time", [(), "Date"])
@pytest.mark.parametrize(("name", "count"), [("icold2022.xlsx", 37615), ("moehne.csv", 7639)])
def test_real_records_are_read_whole(shared, name, count, time):
    found = files.read(shared / "data" / name, None, UTC, Layout(time=time))
    assert (len(found.readings), found.rejects) == (count, [])


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-13 18:30", "2024-03-13T19:30:00+01:00", "2024-03-13T18:30:00.0001Z",
        "2024/3/13 18:30", "13/03/2024 18:30", "3/13/2024 6:30 PM", "3/13/24 6:30:00 pm",
        "13.03.24 18:30", "13-Mar-24 18:30", "Wed, 13 March 2024 18:30:00 GMT",
        "March 13th, 2024 13:30 -0500", "2024年3月13日 18:30", "202403131830", "1710354600",
        "1710354600000", "1710354600000000000", "45364.7708333", "2024-03-13 18:30 UTC",
    ],
)  # fmt: skip
def test_each_spelling_of_a_time_is_the_same_time(read, written):
    assert times_of(read(with_times(written))) == [at("2024-03-13T18:30")]


@pytest.mark.parametrize("written", ["3 Sept 1969", "03-SEP-69", "September 3, 69", "3.9.69"])
def test_a_month_may_be_a_word_and_a_year_two_digits(read, written):
    assert times_of(read(with_times(written))) == [at("1969-09-03")]


def test_a_loggers_24_00_is_the_next_midnight(read):
    assert times_of(read(with_times("2024-03-13 24:00:00"))) == [at("2024-03-14")]


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["01/02/2024", "01/13/2024"], "2024-01-02"),
        (["01.02.2024", "02.02.2024"], "2024-02-01"),
        (["30/01/24", "31/01/24", "01/02/24", "02/02/24"], "2024-01-30"),
    ],
)
def test_the_whole_column_settles_the_order_of_day_and_month(read, dates, first):
    assert times_of(read(with_times(*dates)))[0] == at(first)


@pytest.mark.parametrize(
    "dates",
    [["01/02/2024", "02/02/2024"], ["1-12-2024"], ["24-03-13"], ["13/01/2024", "01/14/2024"]],
)
def test_dates_that_can_be_read_two_ways_name_the_option(read, dates):
    with pytest.raises(UserError, match=f"{dates[0]}.*--dates"):
        read(with_times(*dates))


def test_the_option_settles_them_and_a_date_against_it_is_a_reject(read):
    found = read(with_times("01/02/2024", "13/02/2024"), dates="month-first")
    assert times_of(found) == [at("2024-01-02")]
    assert [r.origin for r in found.rejects] == ["in.csv:3"]


@pytest.mark.parametrize(
    ("walls", "hours"),
    [
        (["01:00", "02:00", "02:00", "03:00"], [-1, 0, 1, 2]),
        (["02:00", "02:30", "02:00", "02:30"], [0, 0.5, 1, 1.5]),
        (["02:00", "02:00", "02:30", "02:00"], [0, 0, 0.5, 1]),
        (["03:00", "02:30", "02:00", "02:30", "02:00", "01:00"], [2, 1.5, 1, 0.5, 0, -1]),
        (["02:30"], [0.5]),
    ],
)
def test_the_order_of_rows_settles_a_repeated_hour(read, walls, hours):
    found = read(with_times(*(f"2024-10-27 {wall}" for wall in walls)), zone=ROME)
    assert times_of(found) == [at("2024-10-27") + hour * HOUR for hour in hours]


def test_in_a_long_file_each_channel_passes_the_repeated_hour_by_itself(read):
    rows = [f"2024-10-27 02:00,{name},{n}\n" for n in (1, 2) for name in ("PL1", "air")]
    found = read("time,channel,value\n" + "".join(rows), zone=ROME)
    assert [r.time - at("2024-10-27") for r in found.readings] == [0, 0, HOUR, HOUR]


def test_a_repeated_hour_in_no_order_is_refused_and_not_guessed(read):
    walls = ["01:00", "02:30", "02:10", "02:40", "02:20", "03:00", "04:00"]
    found = read(with_times(*(f"2024-10-27 {wall}" for wall in walls)), zone=ROME)
    assert (len(found.readings), len(found.rejects)) == (3, 4)


def test_a_skipped_hour_points_to_a_logger_on_a_fixed_offset(read):
    text = with_times("2024-03-31 01:30", "2024-03-31 02:30", "2024-03-31 03:30")
    assert "daylight saving" in read(text, zone=ROME).rejects[0].reason
    fixed = read(text, zone=ROME, timezone="+01:00")
    assert times_of(fixed) == [at("2024-03-31T00:30") + n * HOUR for n in range(3)]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("2099-01-01", "ahead"),
        ("9999-12-31", "ahead"),
        ("0224-03-13", "before 1900"),
        ("1970-01-01 00:00:07", "reset"),
        ("2000-01-01 00:10", "reset"),
        ("2024-02-30", "not a time"),
        ("0", "not a time"),
        ("", "no time"),
    ],
)
def test_one_bad_time_is_a_reject_and_blocks_no_other_row(read, bad, reason):
    found = read(with_times("2024-03-12", bad, "2024-03-14"), zone=ROME)
    assert [reading.value for reading in found.readings] == [0, 2]
    assert [(r.origin, reason in r.reason) for r in found.rejects] == [("in.csv:3", True)]


def test_an_old_record_may_pass_through_the_dates_that_clocks_reset_to(read):
    found = read(with_times(*(f"{year}-01-01" for year in range(1965, 2005))))
    assert (len(found.readings), found.rejects) == (40, [])


def test_no_number_is_kept_a_sentinel_passes_and_text_is_a_reject(read):
    found = read(with_values("12.1", "-99999", '"NAN"', "-INF", "null", "1e999", "", "ca 3", "1_0"))
    assert [value for *_, value in plain(found.readings)] == [12.1, -99999, *["nan"] * 4]
    assert [r.reason for r in found.rejects] == [
        'PL1: "ca 3" is not a number',
        'PL1: "1_0" is not a number',
    ]


@pytest.mark.parametrize("cells", [["1,234"], ["12,5", "1.234"], ["12.5", "1,234"]])
def test_a_mark_that_may_be_decimals_or_thousands_names_the_option(read, cells):
    with pytest.raises(UserError, match=f"{cells[-1]}.*--decimal"):
        read(with_values(*cells))


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        (["1.234"], None, [1.234]),
        (["0,125", "1,234"], None, [0.125, 1.234]),
        (["12,5", "12.75"], None, [12.5, 12.75]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
        (["1,234", "1.234"], ".", [1234, 1.234]),
    ],
)
def test_the_column_or_the_option_settles_the_decimal_mark(read, cells, decimal, values):
    assert [r.value for r in read(with_values(*cells), decimal=decimal).readings] == values


def test_a_row_with_too_many_cells_is_not_read_into_the_wrong_columns(read):
    found = read(CLEAN.replace("12.31", "12,31"))
    assert plain(found.readings) == FIVE[2:]
    assert found.rejects[0].reason == "the row has 4 cells, and the header 3"


def test_a_stray_quotation_mark_costs_only_its_own_row(read):
    found = read(CLEAN.replace(",,", ',",'))
    assert plain(found.readings) == FIVE[:2] + FIVE[3:]
    assert [(r.origin, "quotation mark" in r.reason) for r in found.rejects] == [("in.csv:3", True)]


def test_another_encoding_names_the_option_and_then_reads(read):
    text = ("Température\n" + CLEAN).encode("cp1252")
    with pytest.raises(UserError, match="--encoding"):
        read(text)
    assert plain(read(text, encoding="cp1252").readings) == FIVE
    assert plain(read(CLEAN.encode("utf-16"), encoding="utf-16").readings) == FIVE


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (CLEAN.partition("\n")[2], "no header"),
        ("time,a,b\n2024-03-12,1,2\n", 'Its columns are "time", "a", "b"'),
        ("time,channel,value\n2024-03-12,other,2\n", 'It names "other"'),
        ("time,PL1,PL1\n2024-03-12,1,2\n", 'two columns for "PL1"'),
        ("read,sent,PL1\n2024-03-12,2024-03-13,2\n", "--time"),
        (CLEAN + "time,reservoir,PL1\n2024-03-15,1851,12\n", "another header at line 5"),
        ('time,PL1,note\n2024-03-12,1,"\n2024-03-13,2,"\n', "in.csv:2, .*stray quotation mark"),
        ("time,PL1\nsoon,1\n", 'in.csv:2, "soon" is not a time'),
        ("Timezone,Mars\n" + CLEAN, "--timezone"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, text, cause):
    with pytest.raises(UserError, match=f"in.csv: .*{cause}"):
        read(text)


def test_a_required_column_that_is_missing_lists_those_there_are(read):
    with pytest.raises(UserError, match=r'no column "air". Its columns are "time", "PL1"'):
        read(CLEAN, require=True)
    with pytest.raises(UserError, match=r'no column "Date". Its columns are "time", "PL1"'):
        read(CLEAN, time="Date")


def test_channels_that_differ_only_in_case_stay_apart(read):
    found = read("time,TA,Ta,ta\n2024-03-12,1,2,3\n", ["Ta", "TA"])
    assert {r.channel: r.value for r in found.readings} == {"TA": 1, "Ta": 2}
    assert found.skipped == ["ta"]


def test_with_no_channels_named_every_column_of_numbers_is_one(read):
    found = read("Date,a,note,b\n2024-03-12,1,dry,2\n2024-03-13,2,wet,\n", None)
    assert (found.channels, found.skipped, found.rejects) == (["a", "b"], ["note"], [])


def test_day_numbers_stand_in_for_times(read):
    found = read("day;PL1\n0;1\n15,5;2\nlater;3\n", days="Day")
    assert plain(found.readings) == [("PL1", 0, 1), ("PL1", 15.5 * DAY, 2)]
    assert len(found.rejects) == 1


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(grids.MAX_FILE + 1)
    with pytest.raises(UserError, match="limit of 200 MB"):
        files.read(tmp_path / "big.csv", CHANNELS, UTC)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    rows = [
        ["Plumb lines"],
        [],
        [None, "Date", "Time", "PL1", 101],
        [None, date(2024, 3, 12), time(6), 1.234, "12,5"],
        [None, date(2024, 3, 13), time(6), "#DIV/0!", True],
    ]
    path = workbook(tmp_path / "in.XLSX", notes=[["Made by", "the operator"]], readings=rows)
    found = files.read(path, ["PL1", "101"], UTC)
    assert plain(found.readings) == [("PL1", T0, 1.234), ("101", T0, 12.5)]
    assert [r.origin for r in found.rejects] == ["in.XLSX:5"] * 2


def test_a_sheet_of_dated_notes_is_not_taken_for_readings(tmp_path):
    notes = [["Date", "Event"], [date(2024, 3, 4), "Wire 2 replaced"]]
    path = workbook(tmp_path / "in.xlsx", notes=notes, a=[["Date", "PL7"], [date(2024, 3, 5), -1]])
    assert files.read(path, None, UTC).channels == ["PL7"]
    with pytest.raises(UserError, match='Its columns are "Date", "PL7"'):
        files.read(path, CHANNELS, UTC)


def test_tables_in_two_sheets_name_the_option(tmp_path):
    sheets = {n: [["time", "PL1"], [WALL("2024-03-12T06:00"), v]] for n, v in [("a", 1), ("b", 2)]}
    path = workbook(tmp_path / "in.xlsx", **sheets)
    with pytest.raises(UserError, match=r'"a", "b".*--sheet'):
        files.read(path, CHANNELS, UTC)
    found = files.read(path, CHANNELS, UTC, Layout(sheet="B"))
    assert plain(found.readings) == [("PL1", T0, 2)]
    with pytest.raises(UserError, match=r'no sheet "c". Its sheets are'):
        files.read(path, CHANNELS, UTC, Layout(sheet="c"))


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "time", 1
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(UserError, match="column XFD and row 1048576"):
        files.read(tmp_path / "in.xlsx", CHANNELS, UTC)


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "MAX_FILE", 1_000_000)
    with zipfile.ZipFile(tmp_path / "in.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2_000_000)
    with pytest.raises(UserError, match="limit of 1 MB"):
        grids.sheets((tmp_path / "in.xlsx").read_bytes(), Layout())


def test_the_cells_of_all_sheets_count_towards_the_limit(tmp_path):
    book = openpyxl.Workbook()
    for name in "abcdefghijkl":
        book.create_sheet(name)["S1000000"] = 1
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(UserError, match="all sheets together"):
        files.read(tmp_path / "in.xlsx", CHANNELS, UTC)


def test_a_workbook_that_fills_the_memory_ends_only_its_reader(tmp_path):
    with pytest.raises(UserError, match=r"in.xlsx: needs more than the limit of 1.5 GB"):
        files.read(repeating_workbook(tmp_path / "in.xlsx"), CHANNELS, UTC)
    sound = workbook(tmp_path / "b.xlsx", a=[["time", "PL1"], [WALL("2024-03-12T06:00"), 1]])
    assert plain(files.read(sound, CHANNELS, UTC).readings) == [("PL1", T0, 1)]


def test_short_rows_count_as_wide_as_their_header(read):
    with pytest.raises(UserError, match="limit of 100,000,000 cells"):
        read("time,PL1" + "," * 100_000 + "\n" * 2000 + "2024-03-12,1\n")


def test_of_two_values_for_one_time_the_first_valid_one_counts(read):
    values = -7999, 1, 2, 1
    found = read("time,PL1,air\n" + "".join(f"2024-03-12,{value},5\n" for value in values))
    assert [(r.value, r.status) for r in found.readings] == [
        (-7999, Status.REPLACED), (1, Status.COUNTS), (2, Status.CONFLICT), (5, Status.COUNTS),
    ]  # fmt: skip


def test_a_damaged_workbook_is_refused(tmp_path):
    path = workbook(tmp_path / "in.xlsx", a=[["time", "PL1"]])
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match="cannot be read as a workbook"):
        files.read(path, CHANNELS, UTC)
