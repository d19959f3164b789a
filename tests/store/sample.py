"""Writes the sample of the newest schema: the first sample, migrated."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from damwatch.store import Store, folder
from damwatch.store.schema import MIGRATIONS

SAMPLES = Path(__file__).parent / "samples"


def newest():
    with TemporaryDirectory() as state:
        with closing(sqlite3.connect(Path(state, folder.DATABASE))) as db:
            db.executescript((SAMPLES / "1.sql").read_text())
        with Store(state) as store:
            return "\n".join([*store.db.iterdump(), f"PRAGMA user_version = {len(MIGRATIONS)};\n"])


if __name__ == "__main__":
    (SAMPLES / f"{len(MIGRATIONS)}.sql").write_text(newest())
