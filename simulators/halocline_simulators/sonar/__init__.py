"""Simulated sonar: beams or hydrophone elements, with targets, sea noise and a real feed's troubles."""

from halocline_simulators.sonar.scene import BeamFan as Beams
from halocline_simulators.sonar.scene import (
    ChannelFault,
    CommonLines,
    GainStep,
    Noise,
    Rain,
    Scene,
    Shrimp,
    load_scene,
)
from halocline_simulators.sonar.setting import Elements, NoiseLobe, Sea, Turn
from halocline_simulators.sonar.simulator import Simulator, frames
from halocline_simulators.sonar.target import Broadband, Recording, Target, Tonal

__all__ = [
    "Beams",
    "Broadband",
    "ChannelFault",
    "CommonLines",
    "Elements",
    "GainStep",
    "Noise",
    "NoiseLobe",
    "Rain",
    "Recording",
    "Scene",
    "Sea",
    "Shrimp",
    "Simulator",
    "Target",
    "Tonal",
    "Turn",
    "frames",
    "load_scene",
]
