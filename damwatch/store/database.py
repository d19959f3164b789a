"""The connection: durable transactions, migrations, and named cursors."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

from damwatch.records import MINUTE, UserError
from damwatch.store import folder
from damwatch.store.schema import MIGRATIONS

# SQLite makes a second writer sleep and try again. The threads of a process queue here instead.
_writers: dict[Path, threading.Lock] = {}


def schema_version(state_dir: Path) -> int:
    """That of the store, or 0 if there is none. Nothing is created or migrated."""
    path = state_dir / folder.DATABASE
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def insert(db: sqlite3.Connection, head: str, rows: Sequence[Sequence[object]]) -> None:
    """`head VALUES rows`, many to a statement. `executemany` would give up the GIL for each row,
    and wait for it again while it holds the write lock."""
    done = 0
    while done < len(rows):
        count = min(1 << (len(rows) - done).bit_length() - 1, 512)  # so few statements are cached
        marks = f"({', '.join('?' * len(rows[0]))})"
        values = list(chain.from_iterable(rows[done : done + count]))
        db.execute(f"{head} VALUES {', '.join([marks] * count)}", values)
        done += count


class Database:
    def __init__(
        self, state_dir: Path, *, patience: float = 4 * MINUTE, read_only: bool = False
    ) -> None:
        """`patience` is how long a write waits for another one, such as a large import. With
        `read_only`, no store is made or migrated, and SQLite refuses every write."""
        self.state_dir = Path(state_dir).resolve()
        self._patience = patience
        self._writer = _writers.setdefault(self.state_dir, threading.Lock())
        path = self.state_dir / folder.DATABASE
        if not read_only:
            folder.prepare(self.state_dir)
        if not path.exists():
            if read_only:
                raise UserError(f"there is no store in {self.state_dir}: import readings first")
            with folder.lock(self.state_dir, "schema", wait=True):
                path.touch(folder.FILE_MODE)  # SQLite would make it readable by everybody
        uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}"
        self.db = sqlite3.connect(
            uri, uri=True, timeout=patience, isolation_level=None, check_same_thread=False
        )
        try:
            if not read_only:
                folder.hand_over(path)  # SQLite gives its WAL files the same owner and mode
                self._open()
            elif self._version() < len(MIGRATIONS):
                raise UserError(f"an older damwatch wrote {path}: damwatch status upgrades it")
        except sqlite3.DatabaseError as error:
            self.close()
            raise UserError(f"cannot open {path}: {error}") from error
        except UserError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on the disk when it ends. A nested one is part of the outer."""
        if self.db.in_transaction:
            yield
            return
        if not self._writer.acquire(timeout=self._patience):
            raise sqlite3.OperationalError("database is locked")
        try:
            with self._begin("IMMEDIATE"):
                yield
        finally:
            self._writer.release()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads within it see one moment, and hold up no writer. It may be nested."""
        if self.db.in_transaction:
            yield
            return
        with self._begin("DEFERRED"):
            yield

    def cursor(self, name: str) -> str | None:
        return self._one("SELECT value FROM cursors WHERE name = ?", name)

    def set_cursor(self, name: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO cursors VALUES (?, ?)", name, value)

    @contextmanager
    def _begin(self, mode: str) -> Iterator[None]:
        self.db.execute(f"BEGIN {mode}")
        with self.db:  # commits, or rolls back
            yield

    def _one(self, query: str, *values: object) -> Any:
        rows = self.db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def _write(self, statement: str, *values: object) -> None:
        with self.transaction():
            self.db.execute(statement, values)

    def _open(self) -> None:
        self.db.execute("PRAGMA synchronous = FULL")
        self.db.execute("PRAGMA foreign_keys = ON")
        self.db.execute("PRAGMA cache_size = -16384")  # KiB
        self.db.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
        if self._version() < len(MIGRATIONS) or self._one("PRAGMA journal_mode") != "wal":
            with folder.lock(self.state_dir, "schema", wait=True):
                self._migrate()

    def _version(self) -> int:
        version = self._one("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise UserError(
                f"{self.state_dir} was written by a newer damwatch (schema {version}; this one"
                f" reads up to {len(MIGRATIONS)}): upgrade damwatch"
            )
        return version

    def _migrate(self) -> None:
        if 0 < self._version() < len(MIGRATIONS):
            with folder.lock(self.state_dir, "daemon") as free:
                if not free:  # it could store no reading in the new schema
                    raise UserError(
                        f"an older damwatch is running on {self.state_dir}: stop or restart it"
                        " before this one uses the store"
                    )
        self._one("PRAGMA journal_mode = WAL")
        for done in range(self._version(), len(MIGRATIONS)):
            with self.db:  # commits, or rolls back
                # The script begins the transaction, since `executescript` would end an open one.
                self.db.executescript(f"BEGIN IMMEDIATE; {MIGRATIONS[done].script}")
                MIGRATIONS[done].convert(self.db)
                self.db.execute(f"PRAGMA user_version = {done + 1}")
