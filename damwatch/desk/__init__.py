"""What an engineer does. Each act is checked here and audited, whatever it was asked through."""
