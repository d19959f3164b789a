"""An engineer's records and choices of model."""

import math
from dataclasses import dataclass

from damwatch.dam import Dam
from damwatch.records import Exclusion, Offset, Refusal
from damwatch.store import Deployment, Store


def known(dam: Dam, name: str) -> str:
    if name not in dam.instruments:
        raise Refusal(f"there is no instrument {name}; there are {', '.join(dam.instruments)}")
    return name


def stated(reason: str) -> str:
    if not reason.strip():
        raise Refusal("give a reason: it goes into the audit trail")
    return reason.strip()


@dataclass
class Desk:
    dam: Dam
    store: Store
    who: str
    now: float

    def offset(self, offset: Offset, reason: str) -> None:
        known(self.dam, offset.instrument)
        if not math.isfinite(offset.amount):
            raise Refusal("an offset is a finite number")
        if offset in self.store.offsets():
            raise Refusal("that offset is recorded already; a second would add to it")
        self.store.add_offset(offset, who=self.who, reason=stated(reason), now=self.now)

    def exclude(self, exclusion: Exclusion, reason: str) -> None:
        if exclusion.name not in self.dam.channels:
            known(self.dam, exclusion.name)
        if exclusion.end < exclusion.start:
            raise Refusal("the period ends before it starts")
        self.store.add_exclusion(exclusion, who=self.who, reason=stated(reason), now=self.now)

    def pin(self, name: str, version: str | None, reason: str) -> str:
        """Keep a version active, whatever retraining finds."""
        current = self._deployment(name)
        version = version or current.active
        records = {model.version: model.record for model in self.store.models(name)}
        if version not in records:
            raise Refusal(f"{name} has no model {version}")
        if records[version]["shifts"] != records[current.baseline]["shifts"]:
            raise Refusal(
                f"{version} is older than the baseline, and knows nothing of what it accepted"
            )
        if not self.store.model_path(version).exists():
            raise Refusal(f"the file of {version} is missing")
        self._deploy(name, current._replace(active=version, pinned=True), reason)
        return version

    def unpin(self, name: str, reason: str) -> None:
        self._deploy(name, self._deployment(name)._replace(pinned=False), reason)

    def roll_back(self, name: str, reason: str) -> str:
        """Pin the version that served before the active one."""
        current = self._deployment(name)
        acts = (act for act in self.store.audit() if (act.act, act.subject) == ("deploy", name))
        served = list(dict.fromkeys(act.detail["active"] for act in acts))
        if current.active in (served[0], current.baseline):
            raise Refusal(f"{name} is on its baseline: there is nothing to go back to")
        return self.pin(name, served[served.index(current.active) - 1], reason)

    def _deployment(self, name: str) -> Deployment:
        deployment = self.store.deployments().get(known(self.dam, name))
        if not deployment:
            raise Refusal(f"{name} is waiting for a model")
        return deployment

    def _deploy(self, name: str, deployment: Deployment, reason: str) -> None:
        self.store.deploy(name, deployment, who=self.who, reason=stated(reason), now=self.now)
