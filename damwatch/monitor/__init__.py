"""From samples to verdicts and alarms. Nothing here does I/O or reads a clock."""

from damwatch.monitor.monitor import Changes, Monitor, Saved

__all__ = ["Changes", "Monitor", "Saved"]
