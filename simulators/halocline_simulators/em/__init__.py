"""A simulated line of EM receivers over moving bodies."""

from halocline_simulators.em.scene import EmScene as Scene
from halocline_simulators.em.scene import MovingBody, load_scene
from halocline_simulators.em.simulator import frames, snapshots

__all__ = ["MovingBody", "Scene", "frames", "load_scene", "snapshots"]
