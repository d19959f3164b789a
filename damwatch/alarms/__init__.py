"""Alarms: their states, when they page again, and how they follow a mended record."""
