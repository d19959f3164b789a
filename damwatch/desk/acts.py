"""An engineer's answers to alarms, and choices of model."""

import re
from dataclasses import dataclass

from damwatch.dam import Dam
from damwatch.desk.handling import LONGEST_OUTAGE, LONGEST_SHELF, USUAL_OUTAGE, handling, lift
from damwatch.records import DAY, Alarm, UserError
from damwatch.report.words import some
from damwatch.store import Deployment, Store
from damwatch.store.description import SUPERSEDED
from damwatch.store.handling import Mark

MAX_REASON_LENGTH = 2000  # in characters; comments too


def known(dam: Dam, name: str) -> str:
    if name not in dam.instruments:
        raise UserError(f"there is no instrument {name}; there are {some([*dam.instruments], 30)}")
    return name


def stated(reason: str) -> str:
    if not (reason := _cleaned(reason)):
        raise UserError("give a reason: it goes into the audit trail")
    return reason


def _cleaned(words: str) -> str:
    if len(words) > MAX_REASON_LENGTH:
        raise UserError(f"a reason or a comment has at most {MAX_REASON_LENGTH} characters")
    # A control character would act on the terminal of whoever reads the trail.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]+", " ", words).strip()


def _capped(duration: float, longest: float, what: str) -> float:
    if not 0 < duration <= longest:
        most = "a day" if longest == DAY else f"{longest / DAY:g} days"
        raise UserError(f"{what} for at most {most}" if duration > 0 else "give a length of time")
    return duration


@dataclass
class Desk:
    dam: Dam
    store: Store
    who: str
    now: float

    def alarm(self, alarm_id: str) -> Alarm:
        if alarm := self.store.alarm(alarm_id):
            return alarm
        raise UserError(f"there is no alarm {alarm_id}")

    def acknowledge(
        self, alarm_id: str, comment: str = "", *, seen: str | None = None, pages: int | None = None
    ) -> None:
        """Acknowledge or comment. `seen` and `pages` are the alarm's as the person saw it."""
        with self.store.transaction():
            alarm, comment = self._as_seen(alarm_id, seen, pages), _cleaned(comment)
            first = self.store.mark("acknowledge", alarm_id, self.now)
            if first and not comment:
                raise UserError(f"{first.who} has acknowledged it already; you can add a comment")
            if not first:
                self.store.set_mark(Mark("acknowledge", alarm_id, self.now, self.who, comment))
                self.store.drop_mark("shelve", alarm_id)
                self.store.set_unanswered(alarm_id, None)
            self._audit("comment" if first else "acknowledge", alarm, comment=comment)

    def comment(self, alarm_id: str, comment: str) -> None:
        """Add to an alarm's history. Its state stays as it is."""
        if not (comment := _cleaned(comment)):
            raise UserError("the comment is empty")
        self._audit("comment", self.alarm(alarm_id), comment=comment)

    def shelve(
        self,
        alarm_id: str,
        duration: float,
        reason: str,
        *,
        seen: str | None = None,
        pages: int | None = None,
    ) -> float:
        """Shelve an alarm, and return the time at which it is unacknowledged again."""
        with self.store.transaction():
            alarm, reason = self._as_seen(alarm_id, seen, pages), stated(reason)
            if alarm.cleared_at is not None:
                raise UserError("that alarm is over: acknowledge it instead")
            what = f"a {alarm.severity} alarm can be shelved"
            until = self.now + _capped(duration, LONGEST_SHELF[alarm.severity], what)
            self.store.drop_mark("acknowledge", alarm_id)
            self.store.set_mark(Mark("shelve", alarm_id, self.now, self.who, reason, until))
            self.store.set_unanswered(alarm_id, self.now)
            self._audit("shelve", alarm, reason=reason, until=until)
        return until

    def unshelve(self, alarm_id: str, reason: str) -> None:
        with self.store.transaction():
            mark = self.store.mark("shelve", alarm_id, self.now)
            if not mark:
                state = handling(self.store, self.alarm(alarm_id), self.now).state
                raise UserError(f"that alarm is not shelved, but {state}")
            lift(self.store, mark, stated(reason), who=self.who, now=self.now)

    def out_of_service(self, name: str, reason: str, duration: float = USUAL_OUTAGE) -> float:
        """Keep an instrument's alarms from paging, and say until when. It is still judged."""
        names, reason = self.with_sums(name), stated(reason)
        until = self.now + _capped(duration, LONGEST_OUTAGE, "an instrument can be out of service")
        detail = {"reason": reason, "until": until}
        with self.store.transaction():
            for each in names:
                self.store.set_mark(Mark("out of service", each, self.now, self.who, reason, until))
                self.store.record("out of service", each, detail, who=self.who, now=self.now)
        return until

    def in_service(self, name: str, reason: str) -> None:
        with self.store.transaction():
            marks = [self.store.mark("out of service", n, self.now) for n in self.with_sums(name)]
            if not marks[0]:
                raise UserError(f"{name} is in service already")
            for mark in filter(None, marks):
                lift(self.store, mark, stated(reason), who=self.who, now=self.now)

    def with_sums(self, name: str) -> list[str]:
        """An instrument, and the sums and formulas that it is a link of."""
        sums = [total for total in self.dam.instruments if name in self.dam.links(total)]
        return [known(self.dam, name), *sums]

    def pin(self, name: str, version: str | None, reason: str) -> str:
        """Keep a version active, whatever retraining finds."""
        current = self._deployment(name)
        version = version or current.active
        models = {model.version: model for model in self.store.models(name)}
        if version not in models:
            raise UserError(f"{name} has no model {version}")
        if models[version].outcome == SUPERSEDED:
            raise UserError(f"{version} was fitted under settings that have since changed")
        if models[version].record["shifts"] != models[current.baseline].record["shifts"]:
            raise UserError(
                f"{version} is older than the baseline, so it lacks the accepted movements"
            )
        self.store.require_unpruned(version)
        if not self.store.model_path(version).exists():
            raise UserError(f"the file of {version} is missing")
        self._deploy(name, current._replace(active=version, pinned=True), reason)
        return version

    def unpin(self, name: str, reason: str) -> None:
        self._deploy(name, self._deployment(name)._replace(pinned=False), reason)

    def roll_back(self, name: str, reason: str) -> str:
        """Pin the version that served before the active one."""
        current = self._deployment(name)
        acts = (act for act in self.store.audit(name) if act.act == "deploy")
        versions, refits = [act.detail["active"] for act in acts], self.store.refits()
        refits.pop(current.active, None)
        served = list(dict.fromkeys(refits.get(version, version) for version in versions))
        if current.active in (served[0], current.baseline):
            raise UserError(f"{name} uses its baseline, so there is no earlier model to go back to")
        return self.pin(name, served[served.index(current.active) - 1], reason)

    def _as_seen(self, alarm_id: str, seen: str | None, pages: int | None) -> Alarm:
        alarm = self.alarm(alarm_id)
        if seen and seen != alarm.severity:
            raise UserError(f"that alarm has become {alarm.severity} meanwhile: look at it again")
        if pages is not None and pages < alarm.pages:
            raise UserError("that alarm has grown meanwhile: look at it again")
        return alarm

    def _audit(self, act: str, alarm: Alarm, **detail: object) -> None:
        detail = {"instrument": alarm.instrument, "severity": alarm.severity} | detail
        self.store.record(act, alarm.id, detail, who=self.who, now=self.now)

    def _deployment(self, name: str) -> Deployment:
        deployment = self.store.deployments().get(known(self.dam, name))
        if not deployment:
            raise UserError(f"{name} is waiting for a model")
        return deployment

    def _deploy(self, name: str, deployment: Deployment, reason: str) -> None:
        self.store.deploy(name, deployment, who=self.who, reason=stated(reason), now=self.now)
