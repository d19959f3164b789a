"""The model study: every learner and combiner on one instrument's record, and why one is chosen."""
