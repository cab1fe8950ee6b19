"""The per-sensor services."""
