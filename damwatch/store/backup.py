"""A copy of the state folder as of one moment, in one ZIP file, and restoring it."""

import os
import sqlite3
import stat
import zlib
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from damwatch.records import UserError
from damwatch.store import Store, folder
from damwatch.store.models import PRUNED

# A backup leaves the state folder's group behind, so only its maker may read it.
OWNER_ONLY = 0o600


def back_up(state_dir: Path, out: Path) -> list[str]:
    """Returns the model versions whose files are missing. Writers are not held up."""
    if not (state_dir / folder.DATABASE).exists():
        raise UserError(f"there is nothing to back up in {state_dir}")
    if out.is_dir() or not out.parent.is_dir() or out.resolve().parent == state_dir.resolve():
        raise UserError(
            f"{out} must name a file, in a folder that exists and is not the state folder"
        )
    with (
        folder.lock(state_dir, "backup", wait=True),  # so that no model is pruned meanwhile
        TemporaryDirectory(prefix=".backup-", dir=out.parent) as scratch,  # its mode is 0700
    ):
        copy, packed = Path(scratch, folder.DATABASE), Path(scratch, "packed")
        versions = _copy_store(state_dir / folder.DATABASE, copy)
        models = {version: folder.model_path(state_dir, version) for version in versions}
        packed.touch(OWNER_ONLY)
        with ZipFile(
            packed, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.write(copy, folder.DATABASE)
            for path in filter(Path.exists, models.values()):
                archive.write(path, f"{folder.MODELS}/{path.name}")
            for entry in archive.infolist():  # the mode that unzip gives to the file
                entry.external_attr = (stat.S_IFREG | OWNER_ONLY) << 16
        _move_durably(packed, out)
        return [version for version, path in models.items() if not path.exists()]


def _copy_store(source: Path, copy: Path) -> list[str]:
    """Returns the model versions that have files. A `Store` would migrate the source first, and a
    backup made before an upgrade must suit the older damwatch."""
    with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(copy)) as target:
        db.backup(target)
        query = "SELECT version FROM models WHERE NOT instr(outcome, ?)"
        return [version for (version,) in target.execute(query, [PRUNED])]


def restore(backup: Path, state_dir: Path) -> None:
    """Nothing is overwritten, and nothing changes unless the whole backup is intact."""
    with ExitStack() as stack:
        _require_empty(state_dir)
        if not all(stack.enter_context(folder.lock(state_dir, j)) for j in ("daemon", "scoring")):
            raise UserError(f"damwatch is running on {state_dir}; stop it first")
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".restore-", dir=state_dir)))
        _unpack(backup, scratch)
        for suffix in "-wal", "-shm":
            (state_dir / f"{folder.DATABASE}{suffix}").unlink(missing_ok=True)
        for path in [*(scratch / folder.MODELS).iterdir(), scratch / folder.DATABASE]:
            target = state_dir / path.relative_to(scratch)
            path.chmod(folder.FILE_MODE)
            _move_durably(path, target)
            folder.hand_over(target)


def _require_empty(state_dir: Path) -> None:
    """Any command creates an empty store, so an empty one may be replaced."""
    if (state_dir / folder.DATABASE).exists():
        with Store(state_dir) as store:
            if store.last_reading() or store.revision() or store.last_event():
                raise UserError(f"{state_dir} already holds data; stop damwatch, and move it aside")


def _unpack(backup: Path, scratch: Path) -> None:
    try:
        with ZipFile(backup) as archive:
            names = [name for name in archive.namelist() if name.startswith(f"{folder.MODELS}/")]
            archive.extractall(scratch, [folder.DATABASE, *names])
    except (BadZipFile, KeyError, EOFError, zlib.error):
        raise UserError(f"{backup} is damaged, or is not a damwatch backup") from None
    with Store(scratch) as store:
        if store.db.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
            raise UserError(f"the database in {backup} is damaged")


def _move_durably(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        os.fsync(file.fileno())
    source.replace(target)
