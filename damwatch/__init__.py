"""Watches a dam, and raises an alarm when it leaves its expected behaviour."""
