"""Training from the store, and putting its models into service."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf

from damwatch.config import Settings
from damwatch.detect import allowance
from damwatch.model.version import Model, Record
from damwatch.monitor.structure import Structure
from damwatch.records import BEHAVIOUR, UserError
from damwatch.store import Deployment, Store
from damwatch.store.gauges import stored_gauges
from damwatch.store.pruning import prune_models
from damwatch.training import fleet, shifts
from damwatch.training.drill import Drill, drill, keep
from damwatch.training.fit import fit
from damwatch.training.history import Archive, History, onset

AT_ONCE = 32  # histories in memory


class Registry:
    def __init__(
        self, settings: Settings, store: Store, who: str, clock: Callable[[], float]
    ) -> None:
        self.settings, self.store, self.who, self.clock = settings, store, who, clock
        self.per_year = allowance.alone(settings.dam)
        # Only what the monitor has judged may train, or an alarm could come too late to bar it.
        self.scored = store.last_scored()
        self.started = clock()  # a model is dated so, since it misses what is amended meanwhile
        loads = stored_gauges(store, settings.dam)
        self.archive = Archive(settings.dam, loads, store.offsets(), store.exclusions())

    def train(self, names: Sequence[str]) -> Iterator[fleet.Outcome]:
        """A first model for each instrument that has none, and a candidate for each that has."""
        for first in range(0, len(names), AT_ONCE):
            deployments, jobs = self.store.deployments(), []
            for name in names[first : first + AT_ONCE]:
                try:
                    jobs.append(self._job(name, deployments.get(name)))
                except UserError as refusal:
                    yield fleet.Outcome(name, "failed", str(refusal))
            for outcome in fleet.train(jobs, self.settings.training):
                yield self._enter(outcome, deployments.get(outcome.instrument))
        prune_models(self.store, self.started)

    def rebaseline(self, name: str, reason: str, since: float | None = None) -> Model:
        """Accept the instrument as it now stands. `since` is when it moved, if not at its alarm."""
        deployment, record = self.store.deployments().get(name), self._record(name, judged=False)
        if not deployment:
            raise UserError(f"{name} has no baseline yet: run damwatch train")
        alarms = self.store.alarms(instrument=name, open_only=True)
        if since is None:
            since = next((onset(a, record.times) for a in alarms if a.kind in BEHAVIOUR), None)
        history = self._sound(record)
        if since is not None:
            history = history.only(history.times < since)
        model = fit(history, self.settings.training, self._stored(deployment.baseline))
        if since is None:  # nothing has moved; a shift of none still marks the act
            model = model.shifted(model.record.trained_until, 0.0)
        else:
            model = shifts.recentred(model, record, since)
        model.save(self.store.model_path(model.version))
        self._register(model, f"baseline: {reason}")
        self._deploy(name, Deployment(model.version, model.version), reason)
        return model

    def refit(
        self, name: str, version: str, accepted: list[tuple[float, float]] | None = None
    ) -> tuple[Model, str]:
        """That version again, on its own period as the record now stands, and a remark on it.
        It sees no later reading, and keeps the accepted shifts, so it accepts nothing new.
        `accepted` gives those shifts anew, where the instrument's sign or scale has changed."""
        old, channels = self._stored(version), self.archive.channels(name)
        old = old._replace(shifts=accepted or old.shifts)
        readings = (r for c in channels for r in self.store.readings(c, end=old.trained_until))
        history = self._sound(self.archive.record(name, readings), old.trained_until)
        model = fit(history, self.settings.training, old if old.shifts else None)
        model.save(self.store.model_path(model.version))
        self._register(model, f"refit of {version}")
        return model, "" if old.shifts else "".join(f"; {each}" for each in model.record.remarks)

    def exclusion_note(self, name: str) -> str:
        """The exclusions that keep an instrument's readings out of training, to explain a lack."""
        dam = self.settings.dam
        named = {name, *dam.links(name), *self.archive.channels(name)}
        named |= set(dam.loads.channels.values())
        acts = [
            a for a in self.store.acts_of_kind("exclude") if a.subject in named and not a.undone
        ]
        return "".join(
            f"; line {act.id} of the audit trail excludes {act.subject} for a period"
            for act in acts
        )

    def drill(self, name: str) -> Drill:
        deployment = self.store.deployments().get(name)
        earlier = self._stored(deployment.active) if deployment else None
        history = self._sound(self._record(name, judged=False))
        rates = self.per_year[name], self.settings.alarms.false_alarms_per_year
        found = drill(history, self.settings.training, *rates, earlier)
        found = found._replace(against_others=self._structure.detectable(name))
        if deployment:
            keep(self.store, deployment.baseline, found)
        return found

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self.settings.dam, self.store.states(), self.store.residuals())

    def _job(self, name: str, deployment: Deployment | None) -> fleet.Job:
        history = self._sound(self._record(name, judged=deployment is not None))
        if not deployment:
            return fleet.Job(history, self.per_year[name])
        baseline = active = Model.load(self.store.model_path(deployment.baseline))
        with suppress(UserError):  # the daemon falls back to the baseline too
            active = Model.load(self.store.model_path(deployment.active))
        return fleet.Job(history, self.per_year[name], active, baseline)

    def _record(self, name: str, judged: bool) -> History:
        readings = (
            r for channel in self.archive.channels(name) for r in self.store.readings(channel)
        )
        return self.archive.record(name, (r for r in readings if r.id <= self.scored or not judged))

    def _sound(self, record: History, until: float = inf) -> History:
        """Of the alarms after `until`, where the record was cut, only a drift began within it."""
        links = self.settings.dam.links(record.instrument)
        alarms = (
            a for name in (record.instrument, *links) for a in self.store.alarms(instrument=name)
        )
        earlier = (alarm for alarm in alarms if alarm.raised_at <= until or alarm.kind == "drift")
        return self.archive.sound(record, earlier)

    def _stored(self, version: str) -> Record:
        """From the store, so that a model whose file is damaged can still be replaced."""
        return Record(**self.store.model_record(version))

    def _enter(self, outcome: fleet.Outcome, before: Deployment | None) -> fleet.Outcome:
        name, model = outcome.instrument, outcome.model
        if model is None:
            lacks = outcome.result == "waiting"
            return outcome._replace(reason=outcome.reason + lacks * self.exclusion_note(name))
        model.save(self.store.model_path(model.version))
        with self.store.transaction():
            if outcome.result == "promoted" and before and before.pinned:
                outcome = outcome._replace(result="rejected", reason="the active model is pinned")
            elif outcome.result != "rejected" and self.store.deployments().get(name) != before:
                outcome = outcome._replace(
                    result="rejected", reason="an engineer changed the model"
                )
            self._register(model, f"{outcome.result}: {outcome.reason}")
            if outcome.result != "rejected" and not (before and before.active == model.version):
                baseline = before.baseline if before else model.version
                self._deploy(name, Deployment(model.version, baseline), outcome.reason)
        return outcome

    def _register(self, model: Model, outcome: str) -> None:
        record = model.record
        self.store.add_model(
            model.version, record.instrument, record._asdict(), outcome, now=self.started
        )

    def _deploy(self, name: str, deployment: Deployment, reason: str) -> None:
        self.store.deploy(name, deployment, who=self.who, reason=reason, now=self.clock())
