import subprocess
import sys

import pytest

from damwatch.cli import main
from tests.receivers import Mailbox, Webhook
from tests.servers import free_port

DAM = """
site.name = "Dam"
loads.level = "reservoir"
instruments.PL1.warning.high = 40
instruments.PL2 = {}
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "config.toml"


def receiver(name, url):
    return f'[[notify]]\nname = "{name}"\nurl = "{url}"\n'


def test_check_names_the_instruments_that_have_no_fixed_limits(config, capsys):
    config.write_text(DAM)
    assert main(["check"]) == 0
    said = capsys.readouterr().out
    assert ("PL1" in said, "PL2" in said, "nobody is told" in said) == (False, True, True)
    assert not (config.parent / "state").exists()


def test_check_says_who_can_read_the_page(config, capsys):
    for web, caution in ("", "damwatch user NAME"), ("web.anonymous_read = true", "Anybody who"):
        config.write_text(DAM + web)
        assert main(["check"]) == 0
        assert caution in capsys.readouterr().out


def test_the_entry_point_reads_argv_and_can_be_called_again(config, capsys, monkeypatch):
    config.write_text(DAM + "colour = 1")
    monkeypatch.setattr(sys, "argv", ["damwatch", "check", "--config", str(config)])
    assert (main(), main(), main(["nonesuch"]), main(["--help"])) == (1, 1, 2, 0)
    assert capsys.readouterr().err.count("colour: unknown key") == 2


def test_an_error_of_the_system_is_one_line_that_names_the_file(config, capsys):
    config.mkdir()
    assert main(["check"]) == 1
    assert capsys.readouterr().err == "damwatch: config.toml: Is a directory\n"


def test_the_quick_commands_import_nothing_heavy(config):
    config.write_text(DAM)
    script = """if True:
        import sys
        from damwatch.cli import main
        assert [main([command]) for command in ("--help", "check", "alarms")] == [0, 0, 0]
        assert not {"numpy", "pandas", "torch", "fastapi", "apprise"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_notify_test_tries_every_receiver_and_fails_if_one_does(config, capsys):
    with Webhook() as hook, Mailbox() as box:
        down = receiver("down", f"http://127.0.0.1:{free_port()}/")
        config.write_text(DAM + down + receiver("hook", hook.url) + receiver("mail", box.url))
        assert main(["notify-test"]) == 1
        assert (len(hook.posts), len(box.messages)) == (1, 1)
        assert "did not reach down" in capsys.readouterr().err
        assert (main(["notify-test", "hook"]), main(["notify-test", "nonesuch"])) == (0, 1)
