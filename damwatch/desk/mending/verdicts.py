"""Changes that leave the readings as they are, and have them judged again."""

import math
from collections.abc import Sequence

from damwatch.desk.acts import known, stated
from damwatch.desk.mending.mender import Mender, Outcome
from damwatch.report import words
from damwatch.store import Deployment


def refit(
    mender: Mender, name: str, versions: dict[str, str], as_of: float, reason: str
) -> Outcome:
    """Put refitted models in the place of the old, for the past too. `as_of` is when the
    record that they trained on was read."""
    store, reason = mender.store, stated(reason)
    with mender.change() as change:
        active, baseline, pinned = store.deployments()[name]
        refitted = Deployment(
            versions.get(active, active), versions.get(baseline, baseline), pinned
        )
        store.deploy(name, refitted, who=mender.who, reason=reason, now=mender.now)
        store.replace_versions(name, versions)
        store.add_change(name, -math.inf)
        detail = {"versions": versions, "as_of": as_of, "reason": reason}
        store.record("refit", name, detail, who=mender.who, now=mender.now)
        change.say(f"The record of {name} is judged again with that.")
    return change.outcome


def rejudge(mender: Mender, names: Sequence[str], since: float, reason: str) -> Outcome:
    """The record stays as it is. Readings that an older release left unjudged get verdicts."""
    names = [known(mender.dam, name) for name in names]
    detail = {"reason": stated(reason)} | ({"since": since} if math.isfinite(since) else {})
    with mender.change() as change:
        mender.store.add_changes(dict.fromkeys(names or mender.dam.instruments, since))
        subject = words.some(names, 3) or "all instruments"
        mender.store.record("rejudge", subject, detail, who=mender.who, now=mender.now)
        change.say(f"The record of {subject} is judged again.")
    return change.outcome
