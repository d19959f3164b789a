"""The loads on a dam: their kinds, and their series with the lags of the dam's response."""

from damwatch.loads.kinds import KINDS, Kind, KindName, Load, is_redundant, kind_of

__all__ = ["KINDS", "Kind", "KindName", "Load", "is_redundant", "kind_of"]
