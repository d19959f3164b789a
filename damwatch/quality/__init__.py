"""Whether a value can be believed. The monitor, training, the study and reports all ask here."""
