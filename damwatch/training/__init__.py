"""From an instrument's history to a model version, and whether that version may serve."""
