import hashlib
import json
import sqlite3
import threading
from contextlib import closing

import pytest

from damwatch import ingest
from damwatch.ingest.folder import SMALL_TEXT
from damwatch.ingest.source import ServiceError
from damwatch.records import MINUTE
from damwatch.store import Store
from damwatch.store.schema import MIGRATIONS
from tests.ingest.kit import (
    NOW,
    T0,
    at,
    problem,
    rejected,
    repeating_workbook,
    running,
    settings,
    stored,
)
from tests.servers import wait_until

HEADER = "time,PL1\n"


class Watched:
    """A folder, polled by hand on a clock of its own."""

    def __init__(self, root, **table):
        self.folder, self.now = root / "incoming", NOW
        self.folder.mkdir(exist_ok=True)
        self.settings = settings(root, folder={"path": "incoming"} | table)
        (self.source,) = ingest.sources(self.settings, lambda: None, lambda: self.now)

    def append(self, text, name="log.CSV"):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def poll(self, times=2, after=10):
        with Store(self.settings.site.state_dir) as store:
            for _ in range(times):
                self.now += after
                self.source.poll(store, threading.Event())
        return [reading.value for reading in stored(self.settings)]


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


def test_a_file_is_imported_once_it_has_stopped_changing(watched):
    watched.append(HEADER + "2024-03-12,1\n")
    assert watched.poll(1) == []
    assert watched.poll(1) == [1]


def history(watched):
    return [reading.value for reading in stored(watched.settings) if reading.imported]


def test_only_what_the_folder_held_when_first_watched_is_history(tmp_path, watched):
    watched.append(HEADER + "2024-03-10,1\n")
    watched.poll(1)
    watched.append("2024-03-11,2\n")  # before the file was read at all
    watched.append(HEADER + "2020-01-01,3\n", "old.csv")
    assert watched.poll() == [1, 3, 2]
    watched.append("2024-03-12,4\n")
    watched.append(HEADER + "2024-03-13,5\n", "while stopped.csv")
    assert (Watched(tmp_path).poll(), history(watched)) == ([1, 3, 2, 4, 5], [1])


def test_a_folder_that_was_empty_or_missing_has_no_history(tmp_path, watched):
    watched.folder.rmdir()
    with pytest.raises(ServiceError):
        watched.poll(1)
    watched = Watched(tmp_path)
    watched.append(HEADER + "2024-03-10,1\n")
    assert (watched.poll(), history(watched)) == ([1], [])


def test_history_that_was_refused_is_still_history_once_it_can_be_read(tmp_path, watched):
    (watched.folder / "log.CSV").write_bytes("time,PL1,°\n2024-03-10,1,\n".encode("cp1252"))
    assert watched.poll() == []
    watched.append("2024-03-11,2,\n")
    assert (Watched(tmp_path, encoding="cp1252").poll(), history(watched)) == ([1, 2], [1])


def test_a_folder_that_the_first_release_watched_has_no_new_history(tmp_path, watched):
    old = "time,PL1,PL2\n2024-03-10,1,2\n"
    progress = ["0" * 10, len(old), "0" * 10 + hashlib.sha256(old.encode()).hexdigest()]
    watched.settings.site.state_dir.mkdir()
    with closing(sqlite3.connect(watched.settings.site.state_dir / "damwatch.db")) as db, db:
        db.executescript(MIGRATIONS[0].script + "PRAGMA user_version = 1;")
        db.execute("INSERT INTO cursors VALUES (?, ?)", ["folder b'log.CSV'", json.dumps(progress)])
    watched.append(old + "2024-03-11,3,4\n")
    watched.append(HEADER + "2024-03-12,5\n", "during the upgrade.csv")
    assert (watched.poll(), history(watched)) == ([1, 3, 5], [1])


@pytest.mark.parametrize("day", ["2025-01-17", "2000-01-01"])
@pytest.mark.parametrize("name", ["log.CSV", "new.csv"])
def test_a_live_row_with_a_wrong_clock_keeps_each_reading_in_a_reject(watched, day, name):
    header = "time,PL1,air\n"
    watched.append(header + "2024-03-10,1,\n2099-01-01,2,\n")
    watched.poll()
    watched.append(header * (name == "new.csv") + f"{day},90,4\n", name)
    assert (watched.poll(), watched.source.refused) == ([1], None)
    with Store(watched.settings.site.state_dir) as store:
        kept = store.db.execute("SELECT channel, time, value FROM rejects").fetchall()
    assert kept == [(None, None, None), ("PL1", at(day), 90), ("air", at(day), 4)]


def test_a_file_that_fills_the_memory_is_refused_and_the_others_are_read(watched):
    repeating_workbook(watched.folder / "a.xlsx")
    watched.append(HEADER + "2024-03-12,1\n" + "\n" * SMALL_TEXT)
    assert watched.poll() == [1]
    assert "GB of memory" in watched.source.refused


def test_only_what_a_logger_appended_is_taken_even_after_a_restart(tmp_path, watched):
    watched.append(HEADER + "2024-03-12,1\n2024-03-13,bad\n")
    watched.poll()
    watched.append("2024-03-14,3\n")
    assert Watched(tmp_path).poll() == [1, 3]
    assert len(rejected(watched.settings)) == 1


def test_half_a_line_is_not_taken_for_a_reading(watched):
    watched.append(HEADER + "2024-03-12,1\n2024-03-13,18")
    assert watched.poll(5) == [1]
    watched.append("51.2\n2024-03-14,3")
    assert watched.poll() == [1, 1851.2]
    assert watched.poll(1, after=5 * MINUTE) == [1, 1851.2, 3]


def test_a_file_that_never_rests_is_read_all_the_same(watched):
    watched.append(HEADER)
    for second in range(8):
        watched.append(f"2024-03-12 06:00:0{second},{second}\n")
        found = watched.poll(1)
    assert found == list(range(7))


def test_a_file_that_is_replaced_is_read_from_its_start(watched):
    watched.append(HEADER + "2024-03-12,1\n")
    watched.poll()
    (watched.folder / "log.CSV").write_text(HEADER + "2024-03-13,2\n2024-03-14,3\n")
    assert watched.poll() == [1, 2, 3]


def test_files_that_come_together_are_stored_by_time(watched):
    watched.append(HEADER + "2024-03-12,1\n2024-03-14,3\n", "a.csv")
    watched.append("time,reservoir\n2024-03-13,2\n", "b.dat")
    watched.append(HEADER + "2024-03-15,9\n", "c.csv.part")
    assert watched.poll() == [1, 2, 3]


def test_a_refused_file_names_the_key_and_is_read_once_that_is_set(tmp_path, watched):
    watched.append(HEADER + "01/02/2024,1\n", "a.csv")
    watched.append(HEADER + "2024-03-12,2\n", "b.csv")
    assert watched.poll(4) == [2]
    (reject,) = rejected(watched.settings)
    assert (reject.origin, "folder.dates" in reject.reason) == ("a.csv", True)
    assert Watched(tmp_path, dates="day-first").poll() == [2, 1]


def test_a_missing_folder_and_a_full_disk_are_problems_that_lose_nothing(tmp_path, monkeypatch):
    def full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    given = settings(tmp_path, folder={"path": "in", "poll_every": "20ms", "fields": {"x": "PL1"}})
    with running(*ingest.sources(given, lambda: None), healthy=False) as source:
        problem(source, f"cannot read {tmp_path}/in")
        with monkeypatch.context() as patch:
            patch.setattr(Store, "add", full)
            (tmp_path / "in").mkdir()
            (tmp_path / "in/a.csv").write_text("time,x\n2024-03-12,1\n")
            problem(source, "disk is full")
        assert stored(given, 1)[0].channel == "PL1"
        wait_until(lambda: source.problem is None)


def test_a_refused_file_is_a_problem_until_it_is_mended_or_removed(tmp_path, watched):
    watched.append("time,PL9\n2024-03-12,1\n", "a.csv")
    watched.append(HEADER + "01/02/2024,2\n", "b.csv")
    watched.poll()
    assert '"b.csv" (and 1 more' in watched.source.refused
    assert "folder.dates" in watched.source.refused

    watched = Watched(tmp_path)
    for _ in range(3):  # a restart neither ends it for a moment nor repeats the rejects
        watched.poll(1)
        assert "(and 1 more" in watched.source.refused
    assert len(rejected(watched.settings)) == 2

    watched.append("13/02/2024,3\n", "b.csv")
    assert watched.poll() == [2, 3]
    assert watched.source.refused.startswith('the file "a.csv" is not imported')
    (watched.folder / "a.csv").unlink()
    watched.poll(1)
    assert watched.source.refused is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_a_file_in_any_encoding_may_grow_by_half_a_character(tmp_path, encoding):
    watched = Watched(tmp_path, encoding=encoding)
    content = "time,PL1,note\n2024-03-11,bad,\n2024-03-12,1,上\n2024-03-13,2,雨".encode(encoding)
    (watched.folder / "log.csv").write_bytes(content[:-1])
    assert watched.poll() == [1]
    (watched.folder / "log.csv").write_bytes(content)
    watched.poll()
    assert watched.poll(1, after=5 * MINUTE) == [1, 2]
    assert (len(rejected(watched.settings)), watched.source.refused) == (1, None)


def test_each_pattern_has_its_own_layout_over_the_folders(tmp_path, watched):
    layouts = {
        "a": {"patterns": "a*", "fields": {"LEVEL": "PL1"}},
        "b": {"patterns": "b*", "fields": {"LEVEL": "air"}, "timezone": "UTC"},
    }
    given = settings(tmp_path, folder={"path": "incoming", "timezone": "+01:00"}, layouts=layouts)
    (watched.source,) = ingest.sources(given, lambda: None, lambda: watched.now)
    for name in "a.csv", "b.csv":
        watched.append("time,LEVEL\n2024-03-12 06:00,1\n", name)
    watched.append("Date,HH,LEVEL\n2024-03-13,1,1\n2024-03-13,2,2\n", "b2.csv")
    watched.poll()
    assert [r[:2] for r in stored(given)] == [("PL1", T0 - 3600), ("air", T0)]
    assert "layouts.b.time_format" in watched.source.refused


def test_a_cut_row_never_counts_and_the_whole_one_does_when_it_comes(watched):
    watched.append(HEADER + "2024-03-12,812.41\n2024-03-13,81")
    watched.poll()
    assert watched.poll(1, after=5 * MINUTE) == [812.41]
    watched.append("2.42\n")
    assert watched.poll() == [812.41, 812.42]


def test_wider_patterns_find_history_and_a_new_name_repeats_no_wrong_clock(tmp_path, watched):
    watched.append(HEADER + "2024-03-10,1\n", "old.lev")
    watched.poll()
    watched.append("time,PL1,x\n2024-03-11,2,3\n2099-01-01,4,5\n")
    watched.poll()
    watched = Watched(tmp_path, patterns=["*"], fields={"x": "air"})
    assert (watched.poll(), history(watched)) == ([2, 1, 3], [1])
    with Store(watched.settings.site.state_dir) as store:
        assert [reading.value for reading in store.misdated_after(0)] == [4]


def test_an_unknown_flag_on_a_live_row_stops_nothing(watched):
    watched.append("time,PL1,flag\n2024-03-11,2,0\n")
    watched.poll()
    watched.append("2024-03-12,50,1\n")
    assert (watched.poll(), watched.source.refused) == ([2, 50], None)


@pytest.mark.parametrize(("moved", "old"), [("state", []), ("incoming", [1])])
def test_another_folder_has_history_and_a_moved_state_folder_has_none(
    tmp_path, watched, moved, old
):
    watched.poll()
    watched.append(HEADER + "2024-03-11,1\n")
    (tmp_path / "a").mkdir()
    (tmp_path / moved).rename(tmp_path / "a" / moved)
    place = {name: name for name in ("state", "incoming")} | {moved: f"a/{moved}"}
    site = {"name": "a", "state_dir": place["state"]}
    watched.settings = settings(tmp_path, site=site, folder={"path": place["incoming"]})
    (watched.source,) = ingest.sources(watched.settings, lambda: None, lambda: watched.now)
    assert (watched.poll(), history(watched)) == ([1], old)
