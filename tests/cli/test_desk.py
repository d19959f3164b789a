import io
import json
import threading
import time
from zipfile import ZipFile

import pytest

from damwatch.cli import main
from damwatch.config import load
from damwatch.daemon import schedule
from damwatch.daemon.schedule import Reporter
from damwatch.records import YEAR
from damwatch.store import folder
from tests.desk.kit import Room, fill
from tests.receivers import Mailbox
from tests.servers import free_port, wait_until

SETTINGS = """
site = { name = "Möhne", state_dir = "." }
loads = { level = "reservoir", temperature = "air" }
instruments = { PL1 = {}, PL2 = {}, PZ1 = {} }
"""
NOVEMBER = "--from", "2023-10-15", "--to", "2023-11-14"


@pytest.fixture
def room(tmp_path, monkeypatch, capsys):
    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        said = capsys.readouterr()
        return said.out + said.err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUDO_USER", "engineer")
    room = Room(tmp_path)
    room.run, room.config = run, tmp_path / "config.toml"
    room.config.write_text(SETTINGS)
    fill(room.store)
    room.sound("a1", severity="critical")
    return room


def mail_to(room, url, more=""):
    room.config.write_text(f'{SETTINGS}{more}\n[[notify]]\nname = "owner"\nurl = "{url}"')


def test_status_shows_the_worst_first_and_whether_anybody_is_watching(room):
    shown = room.run("status")
    assert "NOT RUNNING" in shown
    alarms, _, table = shown.partition("\ninstrument ")
    assert "a1" in alarms
    assert table.index("PL1   ") < table.index("PL2") < table.index("PZ1")
    assert "normal" not in table  # the readings are years old
    with folder.lock(room.store.state_dir, "daemon"):
        found = json.loads(room.run("status", "--json"))
    assert (found["running"], found["alarms"][0]["handling"]["state"]) == (True, "unacknowledged")
    assert found["summary"]["answer"] == "The dam is in alarm: critical"
    assert (found["incidents"][0]["alarms"], found["incidents"][0]["cleared_at"]) == (["a1"], None)
    assert found["instruments"][0]["residual"] == pytest.approx(2 * 399 / 365.25)


def test_each_act_shows_in_the_status_and_stays_in_the_trail(room):
    room.run("shelve", "PL1", "--for", "4h", "--reason", "asleep")
    room.run("comment", "PL1", "still asleep")
    assert "shelved by engineer until" in room.run("status")
    room.run("unshelve", "PL1", "--reason", "awake")
    room.run("acknowledge", "A1", "--comment", "on my way")
    assert "acknowledged by engineer: on my way" in room.run("alarms")
    assert "awake" in room.run("alarm", "a1")
    room.run("out-of-service", "PL1", "--reason", "new wire")
    assert "new wire" in room.run("status")
    room.run("in-service", "PL1", "--reason", "done")
    room.run("enter", "PL1", "-1.5", "--at", "2024-01-01 08:00", "--yes")
    acts = [json.loads(line) for line in room.run("audit", "PL1", "--json").splitlines()]
    assert [act["act"] for act in acts] == [
        "deploy", "shelve", "comment", "unshelve", "acknowledge", "out of service", "in service",
        "enter",
    ]  # fmt: skip
    assert "-1.5 at 2024-01-01 08:00 UTC" in room.run("audit", "--from", "2024-01-01")


def test_acknowledging_what_is_over_leaves_what_is_open(room):
    room.sound("b", "PL2")
    room.clear("b")
    room.run("acknowledge", "--returned")
    assert (room.state("a1"), room.state("b")) == ("unacknowledged", "closed")
    room.run("acknowledge", "--all")
    assert room.state("a1") == "acknowledged"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("acknowledge", "name an alarm"),
        ("acknowledge a1 nothing", "no alarm nothing"),
        ("acknowledge PL1", "several alarms"),
        ("shelve a1 --for 2d --reason why", "at most a day"),
        ("shelve a1 --for soon --reason why", "not a duration"),
        ("report --from 2024-02-01 --to 2024-01-01", "must start before"),
        ("report --last 9999y", "before 1900"),
        ("report --instrument PL9", "no instrument PL9"),
        ("enter PL1 1 --at 2024", "not a date"),
        ("report --mail", "mailto"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(room, command, cause):
    room.sound("b", kind="limit")
    assert cause in room.run(*command.split(), status=1)
    assert room.state("a1") == "unacknowledged"


def test_a_reading_in_the_hour_that_autumn_repeats_needs_its_offset(room):
    room.config.write_text(SETTINGS.replace("state_dir", 'timezone = "Europe/Berlin", state_dir'))
    assert "twice" in room.run("enter", "PL1", "1", "--at", "2023-10-29 02:30", status=1)
    assert "2023-10-29 02:30 CET" in room.run(
        "enter", "PL1", "1", "--at", "29/10/2023 02:30+01:00", "--yes"
    )


def test_check_names_the_warnings_that_no_receiver_takes(room):
    mail_to(room, 'http://127.0.0.1/"\nseverity = "critical')
    assert "No receiver takes a warning of PL1, PL2, PZ1: bound," in room.run("check")


def test_a_report_tells_the_period_and_its_alarms_outcomes(room):
    room.pages(after=600)
    room.desk.acknowledge("a1", "<b>wire</b> is free")
    said = room.run("report", *NOVEMBER)
    assert said.startswith("The dam needs attention: at the end of the period 1 of")
    assert "less than 90% of the time: PZ1 (0%)" in said
    page = (room.config.parent / "report.html").read_text().partition("<body>")[2]
    assert "answered in 10 minutes" in page
    assert "acknowledge (engineer): &lt;b&gt;wire&lt;/b&gt; is free" in page
    assert page.count('class="chart"') == 3


def test_a_report_of_a_period_with_no_readings_says_so(room):
    assert "No instrument has a reading in this period; the newest" in room.run("report")


def test_a_report_that_cannot_be_mailed_is_a_failure(room):
    mail_to(room, f"mailto://127.0.0.1:{free_port()}?from=a@example.org&to=b@example.org")
    assert "did not reach owner" in room.run("report", "--mail", status=1)


def test_a_scheduled_report_is_mailed_and_begins_where_the_last_one_ended(room, monkeypatch):
    # In this process: at its low priority, a child can starve on a busy machine.
    monkeypatch.setattr(schedule, "_run_child", lambda command, *_: (main(command[4:]), ""))
    room.store.set_cursor("report.done", str(room.now - YEAR))
    with Mailbox() as box:
        mail_to(room, box.url, 'report.schedule = "@yearly"')
        reporter, stop = Reporter(load(room.config)), threading.Event()
        thread = threading.Thread(target=reporter.run, args=[stop])
        thread.start()
        try:
            wait_until(lambda: float(room.store.cursor("report.done")) > time.time() - 3600, 240)
        finally:
            stop.set()
            thread.join()
    (message,) = box.messages
    assert message["Subject"].startswith("Möhne: report, 2022-11-14 to ")
    assert "Still open: PL1 (critical jump)" in message.get_body(["plain"]).get_content()
    (attachment,) = message.iter_attachments()
    archive = ZipFile(io.BytesIO(attachment.get_content()))
    assert "Conclusion" in archive.read(*archive.namelist()).decode()


def test_an_incident_is_shown_and_answered_as_one(room):
    room.sound("b1", "PL1", incident="b")
    room.sound("b2", "PL2", incident="b")
    assert "WARNING incident  2 alarms" in room.run("status")
    assert "To answer them all, name b." in room.run("acknowledge", "b1")
    assert "incident b at PL1, PL2 is shelved" in room.run("shelve", "b", "--for=4h", "--reason=x")
    room.run("unshelve", "b", "--reason", "awake")
    room.run("acknowledge", "B", "--comment", "on my way")
    assert room.run("incident", "b2").count("acknowledged by engineer: on my way") == 3
    assert room.state("a1") == "unacknowledged"
