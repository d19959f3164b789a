"""Between the store and the monitor: new readings are judged, and a changed record again."""

from damwatch.judging.offline import catch_up, would_end

__all__ = ["catch_up", "would_end"]
