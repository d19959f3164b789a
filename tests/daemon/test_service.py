"""The whole daemon. A real process takes long to start, so its tests tell long stories."""

import resource
import select
import signal
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from damwatch.cli import main
from damwatch.daemon import supervisor, workers
from damwatch.daemon.service import Daemon
from damwatch.monitor import Monitor
from damwatch.records import DAY, YEAR
from tests.receivers import Webhook
from tests.running import BEARER, READER, Service
from tests.servers import wait_until
from tests.sites import message

HASTY = 'service.alarm_after = "200ms"\n'


@pytest.fixture(autouse=True)
def reader(monkeypatch):
    for name, value in READER.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def hook():
    with Webhook() as opened:
        yield opened


@pytest.fixture
def manager(tmp_path_factory):
    """systemd's end of NOTIFY_SOCKET."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path_factory.mktemp("run") / "notify"))
        listener.settimeout(120)
        yield listener


def hear(manager, field):
    while field not in manager.recv(4096).decode().split():
        pass


@contextmanager
def running(site, clock=time.time):
    """The daemon on a thread, and a function that asks it for its health."""
    daemon = Daemon(site.settings, clock)
    thread = threading.Thread(target=daemon.run)
    thread.start()

    def health():
        try:
            url = f"http://{site.settings.web.listen}/healthz"
            return httpx.get(url, headers=BEARER, timeout=60).json()
        except httpx.ConnectError:
            return {"status": "starting", "problems": {}}

    try:
        wait_until(lambda: health()["status"] != "starting", 180)
        yield daemon, health
    finally:
        daemon.stop()
        thread.join()


def scored(site, readings):
    """The times of PL13-1's verdicts in the period of the readings."""
    with site.store() as store:
        return [v.time for v in store.verdicts("PL13-1", readings[0].time, readings[-1].time)]


def once_each(readings):
    return [reading.time for reading in readings if reading.channel == "PL13-1"]


def test_a_daemon_killed_while_sending_and_then_short_of_disk_loses_nothing(
    site, days, mosquitto, hook, manager, capsys
):
    site.configure(HASTY, hooks=[hook], broker=mosquitto)
    killed = threading.Event()
    hook.answer = lambda body: 200 if killed.is_set() else killed.wait(120) and 500
    with Service(site.config, NOTIFY_SOCKET=manager.getsockname()) as service:
        hear(manager, "READY=1")
        hear(manager, "WATCHDOG=1")
        service.wait_healthy()
        assert main(["alarms", "--config", str(site.config)]) == 0

        mosquitto.publish("dam/all", '{"v":', *map(message, days(1, 25)))
        (first, *_) = wait_until(lambda: [a for a in hook.attempts if a["instrument"] == "PL13-1"])
        mosquitto.publish("dam/all", *map(message, days(26, 30)))
        service.stop(kill=True)
        killed.set()
        mosquitto.publish("dam/all", *map(message, days(31, 35)))

        service.start().wait_healthy()
        again = hook.wait_for(notice=first["notice"])
        assert again["base_value"] + sum(again["attributions"].values()) == pytest.approx(
            again["expected"], abs=1e-3
        )
        wait_until(lambda: scored(site, days(35, 35)))

        # No file can grow, or be written at all.
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
        mosquitto.publish("dam/all", *map(message, days(36, 150)))
        assert "nothing can be stored" in hook.wait_for(instrument="store")["message"]
        assert service.health()["code"] == 503
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        hook.wait_for(instrument="store", event="cleared")
        hook.wait_for(id=first["id"], event="cleared")
        wait_until(lambda: scored(site, days(150, 150)))

        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in service.log.read_text())
        assert service.wait_healthy().stop() == 0

    assert scored(site, days(1, 150)) == once_each(days(1, 150))
    events = [post["event"] for post in hook.matching(id=first["id"])]
    assert [event for event in events if event != "escalated"] == ["raised", "cleared"]


def test_a_daemon_killed_while_training_leaves_no_child_and_makes_the_run_up(site, days, hook):
    site.configure(hooks=[hook], schedule="@yearly")
    with site.store() as store:
        store.add([r for r in days(1, 150) if r.channel != "PL13-1"], now=0, imported=True)
        store.set_cursor("training.done", str(time.time() - 2 * YEAR))
        before = len(store.models())
        with Service(site.config) as service:
            wait_until(lambda: trainings(site), 180)
            service.stop(kill=True)
            wait_until(lambda: not trainings(site))
            service.start()
            wait_until(lambda: float(store.cursor("training.done")) > time.time() - 3600, 240)
            assert service.wait_healthy().health()["status"] == "ok"
        assert len(store.models()) > before


def trainings(site):
    def command(process):
        try:
            return (process / "cmdline").read_text(errors="replace")
        except OSError:
            return ""

    mark = f"{site.config}\0--scheduled"
    return [process for process in Path("/proc").glob("[0-9]*") if mark in command(process)]


def test_a_broker_or_a_receiver_that_stays_away_is_an_alarm(site, days, mosquitto, hook):
    with Webhook(lambda body: 500) as failing:
        site.configure(HASTY, hooks=[hook, failing], broker=mosquitto)
        with running(site) as (_, health):
            wait_until(lambda: health()["status"] in ("ok", "degraded"))
            mosquitto.stop()
            (source,) = wait_until(lambda: health()["problems"].keys() - {"receiver hook1"})
            assert health()["status"] == "failing"
            hook.wait_for(instrument=source, kind="system", event="raised")
            assert "HTTP 500" in hook.wait_for(instrument="receiver hook1")["message"]

            mosquitto.forget()
            mosquitto.start()
            wait_until(lambda: health()["status"] == "degraded")
            mosquitto.publish("dam/all", *map(message, days(1, 1)))
            wait_until(lambda: scored(site, days(1, 1)))

            failing.answer = lambda body: 200
            failing.wait_for(instrument=source, event="cleared")
            hook.wait_for(instrument="receiver hook1", event="cleared")


def test_a_reload_takes_good_settings_and_leaves_the_old_for_bad_ones(site, days, hook):
    port = site.configure(HASTY, hooks=[hook]).settings.web.address[1]
    with running(site) as (daemon, health), site.store() as store:
        site.configure("colour = 1", port=port)
        daemon.reload()
        assert "colour: unknown key" in hook.wait_for(instrument="settings")["message"]

        site.configure(HASTY + "instruments.PL13-1.sign = -1", hooks=[hook], port=port)
        daemon.reload()
        wait_until(lambda: "sign changes" in health()["problems"].get("settings", ""))

        site.configure(HASTY + "instruments.PL13-1.critical.high = -999", hooks=[hook], port=port)
        daemon.reload()
        hook.wait_for(instrument="settings", event="cleared")
        store.add(days(1, 1), now=time.time())
        hook.wait_for(instrument="PL13-1", kind="limit")
        assert store.audit("PL13-1")[-1].detail["change"].endswith("to { high = -999 }")
        assert health()["status"] == "ok"


def test_a_second_daemon_is_refused_and_the_first_goes_on(site, hook, tmp_path, capsys):
    site.configure(f'service = {{ heartbeat_url = "{hook.url}", heartbeat_every = "20ms" }}')
    second = Service(site.config)
    with running(site) as (_, health):
        assert second.start().process.wait(60) == 1
        assert "another damwatch is already running" in second.log.read_text()
        assert main(["backup", "--config", str(site.config), "--out", str(tmp_path / "b")]) == 0
        beats = hook.gets
        wait_until(lambda: hook.gets > beats)
        assert health()["status"] == "ok"


def test_a_disk_that_is_nearly_full_is_an_alarm(site, hook):
    with running(site.configure("service.min_free_mb = 1e12", hooks=[hook])):
        assert "MB are free" in hook.wait_for(instrument="disk")["message"]


def test_a_monitor_that_keeps_failing_pages_and_starves_the_watchdog(
    site, days, hook, manager, monkeypatch
):
    monkeypatch.setenv("NOTIFY_SOCKET", manager.getsockname())
    monkeypatch.setattr(workers, "RESTART_PAUSE", 0.2)
    with running(site.configure(hooks=[hook])) as (_, health), site.store() as store:
        hear(manager, "WATCHDOG=1")
        monkeypatch.setattr(Monitor, "observe", lambda *_: 1 / 0)
        store.add(days(1, 1), now=time.time())
        assert "ZeroDivisionError" in hook.wait_for(instrument="scoring")["message"]
        assert health()["status"] == "failing"
        # 1.5 s is three times the interval of the watchdog's messages.
        wait_until(lambda: not (select.select([manager], [], [], 1.5)[0] and manager.recv(4096)))


def test_a_monitor_that_cannot_even_start_pages_all_the_same(site, hook, monkeypatch):
    monkeypatch.setattr(workers, "RESTART_PAUSE", 0.1)
    monkeypatch.setattr(supervisor, "WATCHDOG_AFTER", 0.5)
    with site.configure(hooks=[hook]).store() as store:
        store.save_states({"counts": "{"})
        with running(site):
            alarm = hook.wait_for(instrument="scoring", severity="critical", event="raised")
            store.save_states({"counts": "{}"})
            hook.wait_for(id=alarm["id"], event="cleared")


def test_a_refused_file_is_a_warning_and_does_not_hide_the_loss_of_its_folder(site, hook):
    drop = site.folder / "drop"
    drop.mkdir()
    (drop / "notes.csv").write_text("no readings here\n")
    site.configure(HASTY + 'folder = { path = "drop", poll_every = "100ms" }', hooks=[hook])
    with running(site) as (_, health):
        alarm = hook.wait_for(instrument="folder input")
        assert (alarm["severity"], "notes.csv" in alarm["message"]) == ("warning", True)
        assert health()["status"] == "degraded"
        drop.rename(site.folder / "moved")
        assert hook.wait_for(instrument="folder")["severity"] == "critical"


@pytest.mark.parametrize("step", [30 * DAY, -30 * DAY])
def test_health_alarms_come_and_go_across_steps_of_the_clock(site, hook, step):
    drop, error = site.folder / "drop", [step]
    settings = 'service.alarm_after = "1s"\nfolder = { path = "drop", poll_every = "100ms" }'
    with running(site.configure(settings, hooks=[hook]), lambda: time.time() + error[0]) as (
        _,
        ask,
    ):
        wait_until(lambda: "folder" in ask()["problems"])
        error[0] = 0
        alarm = hook.wait_for(instrument="folder", event="raised")
        drop.mkdir()
        wait_until(lambda: "folder" not in ask()["problems"])
        error[0] = step
        hook.wait_for(id=alarm["id"], event="cleared")
