"""Turns findings into a durable, ordered history of alarm events."""
