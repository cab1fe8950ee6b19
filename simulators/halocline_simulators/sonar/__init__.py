"""Simulated sonar: beams or hydrophone elements, with targets, sea noise and a real feed's troubles."""

from halocline_simulators.sonar.scene import (
    Beams,
    Broadband,
    ChannelFault,
    CommonLines,
    Elements,
    GainStep,
    Noise,
    Rain,
    Recording,
    Scene,
    Shrimp,
    Target,
    Tonal,
    load_scene,
)
from halocline_simulators.sonar.simulator import Simulator, frames

__all__ = [
    "Beams",
    "Broadband",
    "ChannelFault",
    "CommonLines",
    "Elements",
    "GainStep",
    "Noise",
    "Rain",
    "Recording",
    "Scene",
    "Shrimp",
    "Simulator",
    "Target",
    "Tonal",
    "frames",
    "load_scene",
]
