"""Runs stages: connection, queues, workers, checkpoints and shutdown."""
