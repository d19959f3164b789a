"""The model versions that were made, and which of them each instrument uses."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from damwatch.store import folder
from damwatch.store.engineer import Audit


class ModelVersion(NamedTuple):
    version: str
    instrument: str
    made: float
    outcome: str
    record: dict[str, Any]


class Deployment(NamedTuple):
    active: str
    baseline: str
    pinned: bool = False


class Models(Audit):
    def model_path(self, version: str) -> Path:
        return folder.model_path(self.state_dir, version)

    def add_model(
        self, version: str, instrument: str, record: dict[str, Any], outcome: str, *, now: float
    ) -> None:
        """Register a version whose file is already in place. Registering it again does nothing."""
        folder.hand_over(self.model_path(version))
        values = version, instrument, now, outcome, json.dumps(record)
        self._write("INSERT OR IGNORE INTO models VALUES (?, ?, ?, ?, ?)", *values)

    def models(self, instrument: str | None = None) -> list[ModelVersion]:
        """Oldest first."""
        where = "? IS NULL" if instrument is None else "instrument = ?"
        rows = self.db.execute(f"SELECT * FROM models WHERE {where} ORDER BY rowid", [instrument])
        return [ModelVersion._make([*row, json.loads(record)]) for *row, record in rows]

    def deployments(self) -> dict[str, Deployment]:
        rows = self.db.execute("SELECT * FROM deployments")
        return {name: Deployment(active, base, bool(pinned)) for name, active, base, pinned in rows}

    def deploy(
        self, instrument: str, deployment: Deployment, *, who: str, reason: str, now: float
    ) -> None:
        detail = deployment._asdict() | {"reason": reason}
        with self.transaction():
            upsert = "INSERT OR REPLACE INTO deployments VALUES (?, ?, ?, ?)"
            self._write(upsert, instrument, *deployment)
            self.record("deploy", instrument, detail, who=who, now=now)
