import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from damwatch.cli import main
from damwatch.daemon import systemd

UNIT = Path(__file__).parents[2] / "deploy" / "damwatch@.service"


@pytest.fixture
def analyze(tmp_path):
    if not shutil.which("systemd-analyze"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("systemd-analyze is not installed")
    unit = tmp_path / "damwatch@dam.service"
    unit.write_text(UNIT.read_text().replace("/opt/damwatch", sys.prefix))
    return lambda *words: subprocess.run(["systemd-analyze", *words, unit], capture_output=True)


def test_the_unit_is_valid(analyze):
    result = analyze("verify", "--recursive-errors=no")
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_units_exposure_is_at_most_two(analyze):
    assert analyze("security", "--offline=true", "--threshold=20").returncode == 0


def test_a_status_reaches_an_abstract_socket_and_cannot_forge_another_field(monkeypatch):
    name = f"damwatch-test-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        systemd.notify(WATCHDOG=1, STATUS="down\nSTOPPING=1")
        assert manager.recv(999) == b"WATCHDOG=1\nSTATUS=down STOPPING=1"


def test_lines_for_the_journal_carry_a_priority_and_no_time(tmp_path):
    script = """if True:
        import logging
        from damwatch.daemon.systemd import start_logging
        start_logging()
        logging.getLogger("damwatch.test").warning("two\\nlines")
    """
    with (tmp_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", script], stderr=journal, env=environment, check=True)
    assert (tmp_path / "journal").read_text() == "<4>two\n<4>lines\n"


def test_the_cause_of_a_failed_start_is_an_error_in_the_journal(tmp_path, monkeypatch, capsys):
    stream = os.fstat(2)
    monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
    assert main(["run", "--config", str(tmp_path / "absent.toml")]) == 1
    assert capsys.readouterr().err.startswith("<3>damwatch: ")
