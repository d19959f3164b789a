"""Detectors: each is a small class that takes one reading at a time, and holds plain numbers."""
