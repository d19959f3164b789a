"""The service: workers around one store, each on its own thread."""
