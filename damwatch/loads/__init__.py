"""The loads on a dam: what each is, and how the dam remembers it."""

from damwatch.loads.kinds import KINDS, Kind, Load

__all__ = ["KINDS", "Kind", "Load"]
