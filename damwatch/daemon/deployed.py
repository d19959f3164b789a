"""Keeps the monitor's models in step with the deployments in the store."""

import logging
from collections.abc import Iterable
from pathlib import Path
from weakref import WeakValueDictionary

from damwatch.daemon.health import Problem
from damwatch.model.version import Model
from damwatch.monitor import Monitor
from damwatch.records import Alarm, UserError
from damwatch.store import Deployment, Store

log = logging.getLogger(__name__)


class ModelCache:
    """Each model is in memory once, for as long as anything uses it."""

    def __init__(self) -> None:
        self._loaded: WeakValueDictionary[Path, Model] = WeakValueDictionary()

    def get(self, path: Path) -> Model:
        model = self._loaded.get(path)
        if model is None:
            model = Model.load(path)
            if model.version != path.stem:
                raise UserError(f"the model file {path} holds another version, {model.version}")
            model.predict(model.background[:1])  # the first prediction is the slow one
            self._loaded[path] = model
        return model


class Deployed:
    def __init__(self, store: Store, monitor: Monitor, cache: ModelCache, alarms: Iterable[Alarm]):
        self.problems: dict[str, Problem] = {}
        self._store, self._monitor, self._cache = store, monitor, cache
        self._in_force: dict[str, Deployment] = {}
        self._modelled: set[str] = set()
        # An open behaviour alarm keeps the model that raised it.
        self._alarmed = {a.instrument: a.model for a in alarms if a.factors and a.model}

    def follow(self, instruments: Iterable[str]) -> None:
        """Deploy what has changed, and try again what could not be loaded."""
        wanted = self._store.deployments()
        for name in instruments:
            if name in wanted and wanted[name] != self._in_force.get(name):
                self._deploy(name, wanted[name])

    def _deploy(self, name: str, deployment: Deployment) -> None:
        faults: list[str] = []
        baseline = self._load(deployment.baseline, faults)
        active = self._load(deployment.active, faults)
        # Either stands in for the other, but only the true baseline may end an open alarm.
        if name not in self._alarmed:
            baseline = baseline or active
        if baseline:
            if name in self._alarmed and (kept := self._load(self._alarmed.pop(name), faults)):
                self._monitor.deploy(name, kept, baseline)
            self._monitor.deploy(name, active or baseline, baseline)
            self._modelled.add(name)
        if faults:
            left = "another of its models" if name in self._modelled else "its fixed limits only"
            text = f"{faults[0]}; {name} is watched by {left}"
            self.problems[f"model of {name}"] = Problem(text, urgent=True)
        else:
            self.problems.pop(f"model of {name}", None)
            self._in_force[name] = deployment
            log.info("%s uses the model %s", name, deployment.active)

    def _load(self, version: str, faults: list[str]) -> Model | None:
        try:
            return self._cache.get(self._store.model_path(version))
        except UserError as refusal:
            faults.append(str(refusal))
        except Exception as error:  # one file must not stop the watch on the other instruments
            faults.append(f"the model {version} cannot be used ({error!r})")
        return None
