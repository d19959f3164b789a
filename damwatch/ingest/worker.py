"""A child process with limited memory and processor time, in which files are read.

A small workbook can unpack to gigabytes, and its native reader aborts when memory runs out.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from damwatch.records import UserError

T = TypeVar("T")

MAX_MEMORY = 1_500_000_000  # bytes of address space
MAX_SECONDS = 300  # of processor time, for one call
TOO_LARGE = f"needs more than the limit of {MAX_MEMORY / 10**9} GB of memory to read; split it"
TOO_SLOW = f"takes more than the limit of {MAX_SECONDS} seconds to read; split it"


class Worker:
    """The process starts at the first call, and again after one that ended it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """What the function returns or raises there. Passing a limit is a UserError."""
        if not self._process or self._process.poll() is not None:
            self.close()
            self._process = _start()
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise _failure(process.wait()) from None
        except BaseException:  # its answer would be taken for the next call's
            self.close()
            raise
        if error:
            raise error
        return result

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Each thread of numpy's would take its share of the address space.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _failure(status: int) -> Exception:
    if status == -signal.SIGPROF:
        return UserError(TOO_SLOW)
    if status in (-signal.SIGABRT, -signal.SIGKILL):
        return UserError(TOO_LARGE)
    return UserError(f"could not be read: its reader ended with status {status}")


def _serve() -> None:
    for kind, most in (resource.RLIMIT_AS, MAX_MEMORY), (resource.RLIMIT_CORE, 0):
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(kind, (most, most))
    with suppress(OSError):  # if the host runs out of memory, this goes and the daemon stays
        Path("/proc/self/oom_score_adj").write_text("1000")
    for stop in signal.SIGINT, signal.SIGTERM:  # the parent ends it, or the file would be blamed
        signal.signal(stop, signal.SIG_IGN)
    with suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
            sys.stdout.buffer.write(_answer(function, arguments))
            sys.stdout.buffer.flush()


def _answer(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    error: Exception
    try:
        return pickle.dumps((function(*arguments), None))
    except MemoryError:
        error = UserError(TOO_LARGE)
    except Exception as raised:
        error = raised
    return pickle.dumps((None, error))


if __name__ == "__main__":
    _serve()
