"""Keeps a sensor's sound map and atlas, with a clip for each point. `stage` is the stage."""
