import os
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from damwatch.records import Reading, UserError
from damwatch.store import Store, folder
from damwatch.store.backup import back_up, restore


@pytest.fixture
def backup(store, tmp_path):
    """Made while another connection is in the middle of a write."""
    store.add([Reading("PL1", 1, 2)], now=0)
    store.model_path("v1").write_bytes(b"weights")
    store.add_model("v1", "PL1", {}, "first", now=0)
    store.add_model("gone", "PL1", {}, "candidate", now=0)
    with store.transaction():
        store.add([Reading("PL1", 2, 3)], now=0)
        assert back_up(store.state_dir, tmp_path / "backup.zip") == ["gone"]
    return tmp_path / "backup.zip"


def test_a_restore_holds_what_was_committed_with_its_models(backup, tmp_path):
    Store(tmp_path / "new").close()
    restore(backup, tmp_path / "new")
    with Store(tmp_path / "new") as restored:
        assert [r.time for r in restored.readings("PL1")] == [1]
        assert restored.model_path("v1").read_bytes() == b"weights"


def test_a_restore_overwrites_nothing(backup, store):
    with pytest.raises(UserError, match="already holds data"):
        restore(backup, store.state_dir)
    assert store.last_reading() == 2


def test_a_restore_is_refused_beside_a_daemon(backup, tmp_path):
    with folder.lock(tmp_path / "new", "daemon"), pytest.raises(UserError, match="stop it first"):
        restore(backup, tmp_path / "new")


@pytest.mark.parametrize("spoil", [lambda b: b[:500], lambda b: b[:200] + bytes(50) + b[250:]])
def test_a_damaged_backup_is_refused_and_leaves_no_store(backup, tmp_path, spoil):
    backup.write_bytes(spoil(backup.read_bytes()))
    with pytest.raises(UserError, match="damaged"):
        restore(backup, tmp_path / "new")
    assert not (tmp_path / "new" / folder.DATABASE).exists()


def test_a_backup_cannot_take_the_place_of_the_store(store):
    with pytest.raises(UserError, match="not the state folder"):
        back_up(store.state_dir, store.state_dir / folder.DATABASE)


@pytest.fixture
def lax_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def exposed(root):
    """The files that another account could open, by way of the folders below `root`."""
    reachable = [path for path in root.iterdir() if path.stat().st_mode & 0o007]
    return [file for path in reachable for file in (exposed(path) if path.is_dir() else [path])]


@pytest.mark.usefixtures("lax_umask")
def test_no_other_account_can_read_a_store_a_backup_or_a_restore_at_any_step(tmp_path, monkeypatch):
    steps = []

    def watched(action):
        return lambda *args: (action(*args), steps.append(exposed(tmp_path)))[0]

    for name in "write", "extractall":
        monkeypatch.setattr(ZipFile, name, watched(getattr(ZipFile, name)))
    for name in "state", "new":
        (tmp_path / name).mkdir(0o777)
    with Store(tmp_path / "state") as store:
        store.model_path("v1").write_bytes(b"weights")
        store.add_model("v1", "PL1", {}, "first", now=0)
        back_up(store.state_dir, tmp_path / "backup.zip")
        restore(tmp_path / "backup.zip", tmp_path / "new")
        assert [*steps, exposed(tmp_path)] == [[]] * 4
    with ZipFile(tmp_path / "backup.zip") as archive:
        modes = {entry.external_attr >> 16 for entry in archive.infolist()}
    assert modes == {(tmp_path / "backup.zip").stat().st_mode} == {0o100600}


def test_beside_an_older_daemon_a_backup_is_made_and_nothing_is_migrated(tmp_path):
    def schema(path):
        with closing(sqlite3.connect(path / folder.DATABASE)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    old = tmp_path / "old"
    with folder.lock(old, "daemon"):
        with closing(sqlite3.connect(old / folder.DATABASE)) as db:
            db.executescript((Path(__file__).parent / "samples/1.sql").read_text())
        back_up(old, tmp_path / "backup.zip")
        with pytest.raises(UserError, match="an older damwatch is running"):
            Store(old)
    with ZipFile(tmp_path / "backup.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    assert (schema(old), schema(tmp_path / "unpacked")) == (1, 1)
