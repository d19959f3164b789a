"""The SHAP values of behaviour alarms, which are worked out after the alarm is stored."""

import logging

from damwatch.judging.models import ModelCache
from damwatch.model import explain
from damwatch.store import Store

log = logging.getLogger(__name__)


def explain_next(store: Store, cache: ModelCache) -> bool:
    """Explain one alarm, and say whether there was one."""
    for alarm in store.unexplained(1):
        base_value, attributions = None, None
        try:
            model = cache.get(store.model_path(str(alarm.model)))
            base_value, attributions = explain.explain(model, alarm.factors or [])
        except Exception as error:  # the alarm is sent even with no explanation
            log.warning("the alarm %s goes without an explanation: %r", alarm.id, error)
        store.explain(alarm.id, base_value, attributions)
        return True
    return False
