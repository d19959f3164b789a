"""What an engineer asks of the record: its parts, its drift, and what an event changed."""
