import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from damwatch.config import load
from damwatch.config.service import Report
from damwatch.daemon import schedule
from damwatch.daemon.schedule import Reporter, Retrainer
from damwatch.records import DAY, HOUR, YEAR, iso
from damwatch.store import Store
from tests.servers import wait_until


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


NOON = datetime(2024, 1, 1, 12, tzinfo=UTC).timestamp()


def reported(store, monkeypatch, times):
    """The periods of a daily report at midnight, when the wall clock shows each time in turn."""
    settings = load(store.state_dir.parent / "config.toml")
    settings = settings.model_copy(update={"report": Report(schedule="@daily")})
    periods, times, stop = [], list(times), threading.Event()

    def run_child(command, *_):
        periods.append((command[-3], command[-1]))
        return 0, ""

    def next_round(_):
        del times[0]
        return not times

    stop.wait = next_round
    monkeypatch.setattr(schedule, "_run_child", run_child)
    Reporter(settings, lambda: times[0]).run(stop)
    return periods


@pytest.mark.parametrize(
    ("days", "periods"),
    [
        ([30, 30, 0, 0.4, 1], [(0, 1)]),
        ([0, 30, 30, 0, 1, 2], [(0, 30), (0, 1), (1, 2)]),
        ([0, -30, -29, 1, 1.4, 2], [(-30, -29), (-29, 1), (1, 2)]),
        ([0, 0.5, 0.5 - HOUR / DAY / 2, 0.5, 1.5], [(0, 0.5), (0.5, 1.5)]),
    ],
    ids=["fast at the start", "fast for a while", "slow for a while", "set back a little"],
)
def test_a_schedule_goes_on_when_the_clock_is_stepped(store, monkeypatch, days, periods):
    wanted = [(iso(NOON + start * DAY), iso(NOON + end * DAY)) for start, end in periods]
    assert reported(store, monkeypatch, [NOON + day * DAY for day in days]) == wanted
