import pytest

from damwatch.records import DAY, Alarm, Event, Tenure, UserError
from damwatch.store import Deployment, folder
from damwatch.store.backup import back_up
from damwatch.store.outbox import Notice
from damwatch.store.pruning import prune_models

NOW = 400 * DAY
WHO = {"who": "engineer", "reason": "test", "now": 0}


def make(store, *versions, outcome="rejected: it does worse", now=0):
    for version in versions:
        store.model_path(version).write_bytes(b"weights")
        store.add_model(version, "PL1", {"search": {"hst": [2, 1]}, "seed": 7}, outcome, now=now)


def files(store):
    return {path.stem for path in (store.state_dir / folder.MODELS).iterdir()}


def test_only_old_versions_that_never_served_lose_their_files(store):
    used = "first", "pinned once", "active", "stood in", "refitted", "refit"
    make(store, *used, "unused")
    make(store, "recent", now=NOW - 29 * DAY)
    store.model_path("not yet registered").touch()
    for active in used[:3]:
        store.deploy("PL1", Deployment(active, "first"), **WHO)
    store.add_tenure("PL1", Tenure(0, "stood in", "first", 0, 0))
    store.record("refit", "PL1", {"versions": {"refitted": "refit"}}, who="engineer", now=0)
    store.add_tenure("PL1", Tenure(0, "refitted", "first", 0, 0))
    trail = store.audit()
    for _ in range(2):
        prune_models(store, NOW)
    assert files(store) == {*used, "recent", "not yet registered"}
    assert (len(store.models()), store.audit()) == (8, trail)
    (pruned,) = (model for model in store.models() if model.pruned)
    assert pruned.outcome == "rejected: it does worse; never used, so its file was deleted"
    assert pruned.record == {"search": {}, "seed": 7}


def test_a_pruned_version_cannot_serve_until_it_is_trained_again(store):
    make(store, "v1")
    prune_models(store, NOW)
    with pytest.raises(UserError, match="v1 was never used, so its file has been deleted"):
        store.deploy("PL1", Deployment("v1", "v1"), **WHO)
    make(store, "v1", outcome="promoted", now=NOW)
    store.deploy("PL1", Deployment("v1", "v1"), **WHO)
    prune_models(store, 2 * NOW)
    assert (files(store), store.models()[0].outcome) == ({"v1"}, "promoted")


def test_a_backup_holds_pruning_off_and_misses_no_pruned_file(store, tmp_path):
    make(store, "v1")
    with folder.lock(store.state_dir, "backup"):
        prune_models(store, NOW)
    assert files(store) == {"v1"}
    prune_models(store, NOW)
    assert (files(store), back_up(store.state_dir, tmp_path / "backup.zip")) == (set(), [])


def test_a_sent_notice_keeps_who_was_told_and_of_which_incident(store):
    alarm = Alarm("a", "PL1", "bound", "warning", 1.0, "moved " * 100, incident="old")
    store.add_event(Event("raised", alarm), now=0)
    store.queue([Notice("n1", name, "raised", alarm) for name in ("desk", "pager")], now=1)
    store.mark_sent("n1", "desk", now=2)
    assert store.db.execute("SELECT min(length(alarm)) FROM outbox").fetchone()[0] < 30
    assert store.deliveries("a")[0] == ("desk", "raised", 1, 2, None)
    assert store.known_as(Notice("n2", "desk", "cleared", alarm)) == ["old"]
    assert store.notice("n1", "pager").alarm == store.events("a")[0][2] == alarm
