import json

import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.ingest import files
from damwatch.records import Reading, Status
from damwatch.store import Store
from tests.ingest.kit import at, plain, stored

SETTINGS = """
[site]
name = "Test dam"
timezone = "Europe/Rome"
[loads]
level = "reservoir"
[instruments.PL1]
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").write_text(SETTINGS)
    (tmp_path / "a.csv").write_text("time,PL1,note\n2024-03-12 07:00,1,\n2024-03-13,\x1b[2Jx,\n")
    (tmp_path / "b.csv").write_text("Day;reservoir\n01/02/2024;1851,2\n")
    return lambda *words: (main(list(words)), "".join(capsys.readouterr()))


def in_store():
    return stored(load("config.toml"))


def test_an_import_says_what_it_stored_skipped_and_refused(run):
    status, said = run("import", "a.csv")
    assert status == 0
    for words in "Stored 1 reading;", 'that name: "note"', "refused 1", "a.csv:3: PL1":
        assert words in said
    assert plain(in_store()) == [("PL1", at("2024-03-12T06:00"), 1)]
    assert in_store()[0].imported


def test_it_can_be_repeated(run):
    run("import", "a.csv")
    assert "Stored 0 readings; 1 had been stored before" in run("import", "a.csv")[1]
    (line,) = run("rejects", "--json")[1].splitlines()
    assert json.loads(line)["origin"] == "a.csv:3"


def test_another_value_for_a_stored_time_is_kept_and_said(run, tmp_path):
    (tmp_path / "c.csv").write_text("time,PL1\n2024-03-12T06:00Z,2\n")
    assert "1 gave another value" in run("import", "a.csv", "c.csv")[1]
    assert [(r.value, r.status == Status.CONFLICT) for r in in_store()] == [(1, False), (2, True)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["b.csv"], "--dates"),
        (["absent.csv"], "absent.csv: cannot be read"),
        (["--timezone", "Mars"], "--timezone: "),
        (["--dates", "first"], "--dates: must be"),
        (["--encoding", "rot13"], "--encoding: "),
    ],
)
def test_it_is_all_or_nothing(run, words, cause):
    status, said = run("import", "a.csv", *words)
    assert (status, cause in said, in_store()) == (1, True, [])


def test_options_settle_what_the_file_leaves_open(run):
    options = ["--time", "day", "--dates", "day-first", "--timezone", "+08:00"]
    assert "1 reading of" in run("import", "b.csv", *options, "--dry-run")[1]
    assert in_store() == []
    run("import", "b.csv", *options)
    assert plain(in_store()) == [("reservoir", at("2024-01-31T16:00"), 1851.2)]


def test_real_records_import_with_no_option(run, tmp_path, shared):
    named = SETTINGS.replace("reservoir", "Water_Level").replace("PL1", "CB2_236_196")
    (tmp_path / "config.toml").write_text(named + "[instruments.RAD_Lot]")
    status, said = run(
        "import", *(str(shared / "data" / n) for n in ("icold2022.xlsx", "moehne.csv"))
    )
    assert (status, "refused" in said) == (0, False)
    assert {reading.channel for reading in in_store()} == {"Water_Level", "CB2_236_196", "RAD_Lot"}


def test_rejects_are_listed_as_plain_text(run):
    assert run("rejects") == (0, "Nothing has been refused.\n")
    run("import", "a.csv")
    said = run("rejects")[1]
    assert ("is not a number" in said, "\x1b" in said) == (True, False)


def test_the_store_stays_open_to_live_readings_while_files_are_read(run, monkeypatch):
    def read_slowly(*given, **options):
        with Store(load("config.toml").site.state_dir, patience=0.01) as store:
            store.add([Reading("reservoir", store.last_reading(), 1851.2)], now=0)
        return read(*given, **options)

    read = files.read
    monkeypatch.setattr(files, "read", read_slowly)
    assert run("import", "a.csv", "a.csv")[0] == 0
    assert [reading.imported for reading in in_store()] == [False, False, True]
