"""Where the record has changed, so that the engine knows what to judge again."""

from collections.abc import Mapping

from damwatch.store.database import Database

CHANGES = "changes judged"  # the cursor: the id of the last change that the engine has taken


class Changes(Database):
    def add_change(self, name: str, since: float) -> None:
        """Call it within the transaction that alters what counts of a channel or an instrument.
        A new reading that counts needs none."""
        self._write("INSERT INTO changes VALUES (NULL, ?, ?)", name, since)

    def add_changes(self, changed: Mapping[str, float]) -> None:
        for name, since in changed.items():
            self.add_change(name, since)

    def last_change(self) -> int:
        return self._one("SELECT max(id) FROM changes") or 0

    def changes_after(self, rowid: int) -> list[tuple[int, str, float]]:
        return self.db.execute("SELECT * FROM changes WHERE id > ? ORDER BY id", [rowid]).fetchall()
