"""The learners and combiners by name. Each loads on first use, since torch is slow to import."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from damwatch.model.learners.base import Learner

LEARNERS = {"hst": "hst:Hst", "rf": "forest:Forest", "bigru": "recurrent:BiGru"}
COMBINERS = {"linear": "linear_stack:LinearStack", "mlp": "mlp_stack:MlpStack"}


def named(name: str) -> "type[Learner]":
    return resolve_name(f"{__name__}.{(LEARNERS | COMBINERS)[name]}")
