"""The learners and combiners by name. Each loads on first use, as some libraries load slowly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from damwatch.model.learners.base import Learner

LEARNERS = {
    "hst": "hst:Hst",
    "stepwise": "stepwise:Stepwise",
    "rf": "forest:Forest",
    "svr": "svr:Svr",
    "knn": "knn:Knn",
    "bilstm": "recurrent:BiLstm",
    "bigru": "recurrent:BiGru",
    "wnn": "shallow:Wnn",
    "bp": "shallow:Bp",
}
COMBINERS = {
    "linear": "linear_stack:LinearStack",
    "vote": "averages:SoftVote",
    "bma": "averages:Bma",
    "mlp": "mlp_stack:MlpStack",
    "lightgbm": "boosted_stack:BoostedStack",
}


def named(name: str) -> "type[Learner]":
    return resolve_name(f"{__name__}.{(LEARNERS | COMBINERS)[name]}")
