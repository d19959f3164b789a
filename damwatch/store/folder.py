"""The state folder: its layout, its files' owner, and its locks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DATABASE = "damwatch.db"
MODELS = "models"


def prepare(state_dir: Path) -> None:
    state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
    (state_dir / MODELS).mkdir(exist_ok=True)
    hand_over(state_dir / MODELS)


def hand_over(path: Path) -> None:
    """Give a file that root made to the owner of its folder, so that the service can use it."""
    if os.geteuid() == 0 and path.exists():
        owner = path.parent.stat()
        if path.lstat().st_uid != owner.st_uid:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


@contextmanager
def lock(state_dir: Path, job: str, *, wait: bool = False) -> Iterator[bool]:
    """Take the lock of a job, and yield whether it was free. It is released if the process dies."""
    prepare(state_dir)
    path = state_dir / f"{job}.lock"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o640)
    try:
        hand_over(path)
        yield _acquire(descriptor, wait)
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, wait: bool) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True
