"""Everything that damwatch remembers: one SQLite file, and the model files beside it."""

from damwatch.store.changes import Changes
from damwatch.store.engineer import Act, EngineerRecords
from damwatch.store.handling import Marks
from damwatch.store.models import Deployment, Models, ModelVersion
from damwatch.store.outbox import Outbox
from damwatch.store.readings import Added, Readings
from damwatch.store.verdicts import Verdicts

__all__ = ["Act", "Added", "Deployment", "ModelVersion", "Store"]


class Store(Readings, Verdicts, Outbox, Marks, Models, EngineerRecords, Changes):
    """One connection to a state folder. Each thread opens its own; processes may share a folder."""
