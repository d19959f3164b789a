"""The model versions that were made, and which of them each instrument uses."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from damwatch.records import UserError
from damwatch.store import folder
from damwatch.store.engineer import Audit

PRUNED = "; never used, so its file was deleted"  # ends the outcome of such a version


class ModelVersion(NamedTuple):
    version: str
    instrument: str
    made: float
    outcome: str
    record: dict[str, Any]

    @property
    def pruned(self) -> bool:
        return self.outcome.endswith(PRUNED)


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
        """Register a version whose file is already in place. Registering it again does nothing,
        unless it was pruned."""
        folder.hand_over(self.model_path(version))
        values = version, instrument, now, outcome, json.dumps(record)
        again = "UPDATE SET made = ?3, outcome = ?4, record = ?5 WHERE instr(outcome, ?6)"
        insert = f"INSERT INTO models VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO {again}"
        self._write(insert, *values, PRUNED)

    def models(self, instrument: str | None = None) -> list[ModelVersion]:
        """Oldest first."""
        where = "? IS NULL" if instrument is None else "instrument = ?"
        rows = self.db.execute(f"SELECT * FROM models WHERE {where} ORDER BY rowid", [instrument])
        return [ModelVersion._make([*row, json.loads(record)]) for *row, record in rows]

    def require_unpruned(self, version: str) -> None:
        if self._one("SELECT instr(outcome, ?) FROM models WHERE version = ?", PRUNED, version):
            raise UserError(f"{version} was never used, so its file has been deleted")

    def deployments(self) -> dict[str, Deployment]:
        rows = self.db.execute("SELECT * FROM deployments")
        return {name: Deployment(active, base, bool(pinned)) for name, active, base, pinned in rows}

    def deploy(
        self, instrument: str, deployment: Deployment, *, who: str, reason: str, now: float
    ) -> None:
        detail = deployment._asdict() | {"reason": reason}
        with self.transaction():
            self.require_unpruned(deployment.active)
            upsert = "INSERT OR REPLACE INTO deployments VALUES (?, ?, ?, ?)"
            self._write(upsert, instrument, *deployment)
            self.record("deploy", instrument, detail, who=who, now=now)
