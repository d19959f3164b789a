"""Readings on their way in: from a broker, a database, and files."""
