"""Simulated and replayed feeds."""
