"""A simulated harbour: several sensors that sense the same vessels, and the AIS of those that carry it."""

from halocline_simulators.harbour.scene import DEMO, Harbour, SimulatedVessel, load_harbour
from halocline_simulators.harbour.simulator import Transponders, feeds

__all__ = ["DEMO", "Harbour", "SimulatedVessel", "Transponders", "feeds", "load_harbour"]
