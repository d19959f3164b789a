"""Judging outside the daemon: at the end of a command, and to try an amendment."""

import time
from math import inf

from threadpoolctl import threadpool_limits

from damwatch.config import Settings
from damwatch.dam import Dam
from damwatch.judging.engine import Engine
from damwatch.judging.explain import explain_next
from damwatch.judging.models import ModelCache
from damwatch.records import Alarm
from damwatch.store import Store, folder


def catch_up(settings: Settings) -> bool:
    """Judge all that is pending, and say so; or leave it to the process that is judging.
    Notifications wait for the next daemon."""
    state_dir, cache, done = settings.site.state_dir, ModelCache(), None
    with Store(state_dir) as store:
        # Another command may have stored more, and left it to this one.
        while done != (done := (store.last_reading(), store.revision())):
            with folder.lock(state_dir, "scoring") as free:
                if not free:
                    return False
                _finish(Engine(settings.dam, settings.notify, store, cache))
                while explain_next(store, cache):
                    pass
    return True


def would_end(dam: Dam, store: Store) -> list[Alarm]:
    """The open alarms that judging would end; and the critical ones that it would lower, as the
    warnings they would be. Call it inside the transaction of an amendment, after its writes; it
    leaves the store as it finds it."""
    alarms = [a for a in store.alarms(open_only=True) if a.kind not in ("silent", "system")]
    if not alarms:
        return []
    store.db.execute("SAVEPOINT trial")
    try:
        engine = Engine(dam, (), store, ModelCache(), quiet=True)
        if all(alarm.instrument in dam.instruments for alarm in alarms):  # a load's rests on all
            engine.confine({alarm.instrument for alarm in alarms})
        _finish(engine)
        left = {alarm.id: alarm for alarm in store.alarms(open_only=True)}
    finally:
        store.db.execute("ROLLBACK TO trial")
        store.db.execute("RELEASE trial")
    critical = [left[a.id] for a in alarms if a.id in left and a.severity == "critical"]
    lowered = [alarm for alarm in critical if alarm.severity != "critical"]
    return [alarm for alarm in alarms if alarm.id not in left] + lowered


def _finish(engine: Engine) -> None:
    """No reading waits for its loads here. It is judged again when they come."""
    with threadpool_limits(1):  # the matrices are small, and a second thread would only spin
        while engine.step(time.time(), inf) and not engine.failure:
            pass
    if engine.failure:
        raise engine.failure
