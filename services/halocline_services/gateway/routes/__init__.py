"""The REST paths, a module for each group."""
