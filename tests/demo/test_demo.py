import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from damwatch.config import load


def test_the_demo_shows_an_explained_alarm_and_ctrl_c_leaves_nothing(tmp_path):
    command, lines = [sys.executable, "-m", "damwatch", "demo"], []
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with (
        subprocess.Popen(command, env=environment, start_new_session=True, **options) as demo,
        ExitStack() as taken,
    ):
        try:
            for line in demo.stdout:
                lines.append(line)
                if line.startswith("Training"):  # something else takes the page's port meanwhile
                    web = load(next(tmp_path.glob("damwatch-*/config.toml"))).web
                    with suppress(OSError):
                        taken.enter_context(socket.create_server(web.address))
                if "Ctrl-C" in line:
                    demo.send_signal(signal.SIGINT)
            assert demo.wait(60) == 0, "".join(lines)
        finally:
            demo.kill()

    shown = "".join(lines)
    assert "SIMULATED" in shown
    assert "further downstream than expected" in shown.partition("out of place")[2]
    assert "SHAP attributions" in shown
    assert "INCIDENT, critical: Movement at 2 stations of line PL13" in shown
    assert "A kink in line PL13" in shown
    assert set(re.findall(r"ALARM \w+: ([\w-]+)", shown)) == {"PL13-1", "PL13-2"}
    assert f"{web.listen}/" not in shown
    assert "Traceback" not in shown
    assert list(tmp_path.glob("damwatch-*")) == []
    with pytest.raises(ProcessLookupError):
        os.killpg(demo.pid, 0)
