"""A simulated dam, and the demonstration that runs the daemon on it."""
