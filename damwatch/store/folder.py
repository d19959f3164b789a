"""The state folder: its layout, its files' owner, and its locks."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DATABASE = "damwatch.db"
MODELS = "models"
FOLDER_MODE, FILE_MODE = 0o750, 0o640  # no access for other accounts, whatever the umask


def prepare(state_dir: Path) -> None:
    state_dir.mkdir(mode=FOLDER_MODE, parents=True, exist_ok=True)
    (state_dir / MODELS).mkdir(mode=FOLDER_MODE, exist_ok=True)
    hand_over(state_dir / MODELS)


def model_path(state_dir: Path, version: str) -> Path:
    return state_dir / MODELS / f"{version}.npz"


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
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, FILE_MODE)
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
