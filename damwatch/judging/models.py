"""Keeps the monitor's models in step with the deployments in the store."""

import logging
from math import inf
from pathlib import Path
from weakref import WeakValueDictionary

from damwatch.model.version import Model
from damwatch.monitor import Monitor
from damwatch.monitor.health import Problem
from damwatch.records import Tenure, UserError
from damwatch.store import Store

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


class Deployments:
    """Loads models for the monitor, and starts a tenure when an instrument's deployment changes."""

    def __init__(self, store: Store, cache: ModelCache) -> None:
        self._store, self._cache = store, cache
        self._faults: dict[str, str] = {}  # by version
        self._refits = len(store.acts_of_kind("refit"))

    def load(self, version: str) -> Model | None:
        if version not in self._faults:
            try:
                return self._cache.get(self._store.model_path(version))
            except UserError as error:
                self._faults[version] = str(error)
            except Exception as error:  # one file must not stop the watch on other instruments
                self._faults[version] = f"the model {version} cannot be used ({error!r})"
        return None

    def follow(self, monitor: Monitor) -> list[tuple[str, Tenure]]:
        """Deploy what has changed. A first model judges the whole record, and each later one the
        readings that are yet to be judged."""
        begun = []
        if self._refits != (refits := len(self._store.acts_of_kind("refit"))):
            self._refits, stored = refits, self._store.tenures()  # with new versions in them
            for name, each in monitor.instruments.items():
                own = stored.get(name, [])
                each.tenures = [*own, *each.tenures[len(own) :]]
        for name, (active, baseline, _) in self._store.deployments().items():
            instrument = monitor.instruments.get(name)
            last = instrument.tenures[-1] if instrument and instrument.tenures else None
            if instrument and not (last and (last.active, last.baseline) == (active, baseline)):
                record = self._store.model_record(baseline)
                since = max(instrument.state.time, last.since) if last else -inf
                until = last.fitted_until if last else record["trained_until"]
                begun.append((name, Tenure(since, active, baseline, len(record["shifts"]), until)))
                monitor.deploy(*begun[-1])
                log.info("%s uses the model %s", name, active)
        return begun

    def retry(self, monitor: Monitor) -> dict[str, float]:
        """Try the files that failed. Returns what went unjudged without them, and since when."""
        if self._faults:
            self._faults = {}
            for instrument in monitor.instruments.values():
                instrument.load_models()
        regained = (each for each in monitor.instruments.values() if each.active)
        since = {each.name: each.state.lacks_model_since for each in regained}
        return {name: time for name, time in since.items() if time is not None}

    def problems(self, monitor: Monitor) -> dict[str, Problem]:
        found = {}
        for name, instrument in monitor.instruments.items() if self._faults else ():
            needed = [version for tenure in instrument.tenures[-1:] for version in tenure[1:3]]
            needed += [str(instrument.state.model)] * bool(instrument.state.behaviour.episode)
            if fault := next(filter(None, map(self._faults.get, needed)), None):
                left = "another of its models" if instrument.active else "its fixed limits only"
                text = f"{fault}; {name} is watched by {left}"
                found[f"model of {name}"] = Problem(text, urgent=True)
        return found
