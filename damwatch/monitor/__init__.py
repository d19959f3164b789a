"""From readings to verdicts and alarms. Nothing here does I/O or reads a clock."""

from damwatch.monitor.monitor import Changes, Monitor

__all__ = ["Changes", "Monitor"]
