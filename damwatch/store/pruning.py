"""Deleting the files of model versions that never served. Each keeps its line in the store."""

from damwatch.records import DAY
from damwatch.store import Store, folder
from damwatch.store.models import PRUNED

KEPT_FOR = 30 * DAY  # in which an engineer may still pin a candidate

# A deployment is audited, but a refit also takes the place of versions in the tenures.
_NEVER_SERVED = """
    UPDATE models SET outcome = outcome || ?1, record = json_set(record, '$.search', json('{}'))
    WHERE made < ?2 AND NOT instr(outcome, ?1) AND version NOT IN (
        SELECT active FROM tenures UNION SELECT baseline FROM tenures
        UNION SELECT active FROM deployments UNION SELECT baseline FROM deployments
        UNION SELECT atom FROM audit, json_tree(detail)
        WHERE act IN ('deploy', 'refit') AND type = 'text'
    )
"""


def prune_models(store: Store, now: float) -> None:
    """Call it with the training lock. During a backup it does nothing."""
    with folder.lock(store.state_dir, "backup") as free:
        if free:
            with store.transaction():  # first, so that none of them can be deployed
                store.db.execute(_NEVER_SERVED, (PRUNED, now - KEPT_FOR))
            query = "SELECT version FROM models WHERE instr(outcome, ?)"
            pruned = {version for (version,) in store.db.execute(query, [PRUNED])}
            for path in (store.state_dir / folder.MODELS).iterdir():
                if path.stem in pruned:
                    path.unlink()
