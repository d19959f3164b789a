import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from math import isnan, nan
from pathlib import Path

import pytest

from damwatch.records import Alarm, Event, Exclusion, Offset, Reading, UserError, Verdict
from damwatch.store import Deployment, Store, folder, schema
from tests.store import sample

SAMPLES = sorted(Path(__file__).parent.glob("samples/*.sql"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_store_of_each_schema_opens_whole(path, tmp_path):
    with closing(sqlite3.connect(tmp_path / folder.DATABASE)) as db:
        db.executescript(path.read_text())
    with Store(tmp_path) as store:
        assert [r.value for r in store.readings("PL1", everything=True)] == [32.5, 33.0]
        assert store.verdicts("PL1")[0].expected == 30.0
        assert store.alarms()[0].attributions == {"level": 2.0}
        assert store.notice(store.unsent("desk")[0].notice, "desk").event == "raised"
        assert store.deployments() == {"PL1": Deployment("v1", "v1")}
        assert [act.act for act in store.audit()] == ["deploy", "offset", "exclude"]
        assert store.offsets(of_act=2) == store.offsets() != []
        assert (len(store.rejects()), store.cursor("scored")) == (1, "2")


def test_each_schema_has_a_sample_and_the_newest_is_current():
    assert len(SAMPLES) == len(schema.MIGRATIONS)
    made = [re.findall("(?ms)^CREATE .*?;$", s) for s in (SAMPLES[-1].read_text(), sample.newest())]
    assert made[0] == made[1], "run python -m tests.store.sample"


def test_a_migration_applies_whole_or_not_at_all(store):
    store.add([Reading("PL1", 1, 2)], now=3)
    schema.MIGRATIONS.append(schema.Migration("CREATE TABLE added (x); nonsense"))
    try:
        with pytest.raises(UserError, match="cannot open"):
            Store(store.state_dir)
        schema.MIGRATIONS[-1] = schema.Migration(
            "CREATE TABLE added (x)", lambda db: db.execute("?")
        )
        with pytest.raises(UserError, match="cannot open"):
            Store(store.state_dir)
        schema.MIGRATIONS[-1] = schema.Migration("CREATE TABLE added (x)")
        with Store(store.state_dir) as migrated:
            assert migrated.db.execute("SELECT * FROM added").fetchall() == []
            assert len(migrated.readings("PL1")) == 1
    finally:
        schema.MIGRATIONS.pop()
    with pytest.raises(UserError, match="newer damwatch"):
        Store(store.state_dir)


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / folder.DATABASE).write_text("precious " * 100)
    with pytest.raises(UserError, match="not a database"):
        Store(tmp_path)
    assert (tmp_path / folder.DATABASE).read_text() == "precious " * 100


def test_processes_that_start_together_on_a_new_folder_lose_nothing(tmp_path):
    script = """if True:
        import sys
        from damwatch.records import Reading
        from damwatch.store import Store
        store = Store(sys.argv[1])
        for time in range(30):
            store.add([Reading(sys.argv[2], time, 0)], now=0)
    """
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    with Store(tmp_path) as store:
        assert store.last_reading() == 120


def test_a_write_waits_for_a_long_one_and_reading_goes_on(store):
    with Store(store.state_dir) as live, Store(store.state_dir, patience=0.01) as hasty:
        with store.transaction():
            store.add([Reading("file", 1, 0)], now=0)
            writer = threading.Thread(target=lambda: live.add([Reading("live", 1, 0)], now=0))
            writer.start()
            assert hasty.last_reading() == 0
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                hasty.set_cursor("a", "b")
        writer.join()
    assert [r.channel for r in store.readings_after(0, 9)] == ["file", "live"]


def test_verdicts_come_back_by_time_or_in_the_order_given(store):
    blank = Verdict("PL1", 5.0, 1.0, nan, nan, nan, nan, nan, "good", None, 1)
    full = Verdict("PL1", 3.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, "good", "v1", 2)
    store.add_verdicts([blank, full._replace(instrument="PL2")])
    store.add_verdicts([full])
    assert store.verdicts("PL1", 0, 3) == [full]
    assert [rowid for rowid, _ in store.verdicts_after(1, 9)] == [2, 3]
    last = store.verdicts("PL1")[-1]
    assert (isnan(last.expected), last.model) == (True, None)


def test_an_explanation_is_awaited_by_publishers_and_outlives_later_changes(store):
    alarm = Alarm("a", "PL1", "bound", "warning", 1.0, "moved", model="v1", factors=[1.0])
    store.add_event(Event("raised", alarm), now=0)
    assert (store.events_after(0, 9), store.unexplained(9)) == ([], [alarm])
    store.explain("a", 1.0, {"level": 2.0})
    alarm.cleared_at = 2.0
    store.add_event(Event("cleared", alarm), now=0)
    assert store.alarm("a").attributions == {"level": 2.0}
    seen = [(name, each.cleared_at, each.base_value) for _, name, each in store.events_after(0, 9)]
    assert seen == [("raised", None, 1.0), ("cleared", 2.0, 1.0)]
    assert store.unexplained(9) == store.alarms(open_only=True) == store.alarms("PL1", 3, 4) == []


def test_an_engineers_records_are_audited_and_the_trail_cannot_be_altered(store):
    store.add_offset(Offset("PL1", 5, -2), who="engineer", reason="new sensor", now=9)
    store.add_exclusion(Exclusion("PL1", 1, 2), who="engineer", reason="works", now=10)
    assert (store.offsets(), store.exclusions()) == ([("PL1", 5, -2)], [("PL1", 1, 2)])
    assert [(a.at, a.detail["reason"]) for a in store.audit()] == [(9, "new sensor"), (10, "works")]
    for statement in "DELETE FROM audit", "UPDATE audit SET who = 'operator'":
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            store.db.execute(statement)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for another user")
def test_what_root_writes_belongs_to_the_owner_of_the_state_folder(tmp_path):
    os.chown(tmp_path, 4321, 4321)
    with folder.lock(tmp_path, "scoring"), Store(tmp_path) as store:
        store.model_path("v1").touch()
        store.add_model("v1", "PL1", {}, "first", now=0)
        owners = {path.name: path.stat().st_uid for path in tmp_path.rglob("*")}
    assert {"damwatch.db-wal", "v1.npz"} <= owners.keys()
    assert set(owners.values()) == {4321}
