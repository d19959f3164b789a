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
