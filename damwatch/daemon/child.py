"""Runs a command at low priority, and ends it, children and all, when standard input closes.

The daemon holds the other end of that pipe, so not even `kill -9` leaves a training behind.
It must be started as the leader of a new session.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _lower_session_priority() -> None:
    """Linux's autogroup scheduling shares the CPU between sessions, whatever their processes' nice.
    The host accepts one change each 0.1 s, and scheduled jobs start together, so this retries."""
    while True:
        try:
            Path("/proc/self/autogroup").write_text("19")
            return
        except BlockingIOError:
            time.sleep(0.1)


def main(command: list[str]) -> int:
    os.nice(19)
    with suppress(OSError):
        _lower_session_priority()
    with suppress(OSError):  # if memory runs out, kill the training, not the daemon
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with_parent, daemon=True).start()
    status = subprocess.call(command, stdin=subprocess.DEVNULL)
    if status < 0:
        print(f"it was ended by {signal.Signals(-status).name}", file=sys.stderr)
    return abs(status)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
