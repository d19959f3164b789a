"""Everything that damwatch remembers: one SQLite file, and the model files beside it."""

from damwatch.store.amendments import Amendable
from damwatch.store.derived import Derived
from damwatch.store.description import Described
from damwatch.store.engineer import Act
from damwatch.store.handling import Marks
from damwatch.store.judging import Judging
from damwatch.store.models import Deployment, Models, ModelVersion
from damwatch.store.outbox import Outbox
from damwatch.store.readings import Added
from damwatch.store.verdicts import Verdicts

__all__ = ["Act", "Added", "Deployment", "ModelVersion", "Store"]


class Store(Amendable, Derived, Verdicts, Outbox, Marks, Models, Judging, Described):
    """One connection to a state folder. Each thread opens its own; processes may share a folder."""
