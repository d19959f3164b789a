import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from damwatch.config import load
from damwatch.daemon.schedule import Retrainer, trigger
from damwatch.records import YEAR
from damwatch.store import Store
from tests.servers import wait_until


@pytest.mark.parametrize(
    ("schedule", "days"),
    [
        ("0 3 * * sun", [7, 14, 21]),
        ("0 3 * * 0", [7, 14, 21]),
        ("0 3 * * 1", [1, 8, 15]),
        ("0 3 10 * sun", [7, 10, 14]),
        ("0 3 */2 * sun", [7, 21, 11]),
    ],
)
def test_a_schedule_has_crons_own_meaning_in_utc(schedule, days):
    fired, when = [], datetime(2024, 1, 1, tzinfo=UTC)  # a Monday
    for _ in days:
        when = trigger(schedule).get_next_fire_time(None, when)
        fired.append((when.day, when.hour))
        when = when.replace(hour=4)
    assert fired == [(day, 3) for day in days]


@pytest.fixture
def store(tmp_path):
    (tmp_path / "config.toml").write_text("""
        site.name = "Dam"
        loads.level = "reservoir"
        instruments.PL1 = {}
        training.schedule = "@yearly"
    """)
    with Store(tmp_path / "state") as opened:
        opened.set_cursor("training.done", str(time.time() - 3 * YEAR))
        yield opened


@contextmanager
def retraining(store, script):
    """A retrainer whose child runs the script, with `note(text)` to leave word in a file."""
    notes = store.state_dir / "notes"
    notes.touch()
    retrainer, stop = Retrainer(load(store.state_dir.parent / "config.toml")), threading.Event()
    prelude = f"import os, sys, time; note = lambda x: print(x, file=open({str(notes)!r}, 'a'))"
    retrainer.command = [sys.executable, "-c", f"{prelude}\n{script}"]
    thread = threading.Thread(target=retrainer.run, args=[stop])
    thread.start()
    try:
        yield retrainer, lambda: notes.read_text().split()
    finally:
        stop.set()
        thread.join()


def is_up_to_date(store):
    return float(store.cursor("training.done") or 0) > time.time() - 3600


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_runs_missed_while_down_are_made_up_once_at_low_priority(store):
    with retraining(store, "note(os.nice(0))") as (retrainer, notes):
        wait_until(lambda: is_up_to_date(store))
    assert (notes(), retrainer.problem) == (["19"], None)


def test_a_first_start_has_missed_nothing(store):
    store.set_cursor("training.done", "")
    with retraining(store, "note('ran')") as (_, notes):
        wait_until(lambda: is_up_to_date(store))
    assert notes() == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("print('fitting', file=sys.stderr); sys.exit('damwatch: PL1 broke')", "PL1 broke"),
        ("os.kill(os.getpid(), 9)", "it was ended by SIGKILL"),
    ],
)
def test_a_failed_run_is_a_problem_until_one_succeeds(store, script, cause):
    with retraining(store, script) as (retrainer, _):
        assert wait_until(lambda: retrainer.problem) == f"retraining failed: {cause}"
    with retraining(store, "note('ran'); time.sleep(600)") as (retrainer, notes):
        wait_until(notes)
        assert cause in retrainer.problem
    with retraining(store, "") as (retrainer, _):
        wait_until(lambda: is_up_to_date(store))
        assert retrainer.problem is None


def test_a_run_cut_short_by_a_stop_is_ended_and_still_owed(store):
    with retraining(store, "note(os.getpid()); time.sleep(600)") as (retrainer, notes):
        (pid,) = wait_until(notes)
    wait_until(lambda: is_gone(pid))
    assert (retrainer.problem, is_up_to_date(store)) == (None, False)


def test_a_training_dies_with_a_daemon_that_is_killed():
    child = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    daemon = f"""if True:
        import sys, threading
        from damwatch.daemon.schedule import _run_child
        _run_child([sys.executable, "-c", {child!r}], threading.Event())
    """
    with subprocess.Popen([sys.executable, "-c", daemon], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        assert not is_gone(pid)
        process.kill()
    wait_until(lambda: is_gone(pid))
