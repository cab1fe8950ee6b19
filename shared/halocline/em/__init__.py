"""Electromagnetic snapshots, their forward model (`forward`) and the body locator (`locating`)."""

from halocline.em.forward.layered import MU_0, layered_impedance, skin_depth_m
from halocline.em.forward.response import PAPER_FREQUENCY_HZ, PAPER_RECEIVER_X_M, forward
from halocline.em.scene import Body, Layer
from halocline.em.snapshot import Snapshot

__all__ = [
    "MU_0",
    "PAPER_FREQUENCY_HZ",
    "PAPER_RECEIVER_X_M",
    "Body",
    "Layer",
    "Snapshot",
    "forward",
    "layered_impedance",
    "skin_depth_m",
]
