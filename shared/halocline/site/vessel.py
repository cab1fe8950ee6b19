"""One vessel: the contacts and bodies that are taken to be it, and its motion if that is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from halocline.arrays import Floats
from halocline.site.lines import line_table

ASTRAY_M_S = 5.0  # how fast a lost vessel may leave its course
MOST_KEYS = 40  # every event of its alarm lists them


@dataclass(eq=False)
class Vessel:
    number: int
    first_time: float
    members: list[str] = field(default_factory=list)
    """The keys of its contacts and bodies."""
    former: list[str] = field(default_factory=list)
    """Those that ended while they were its own."""
    state: Floats | None = None
    """East, north and their rates. None while its range is unknown."""
    covariance: Floats = field(default_factory=lambda: np.zeros((4, 4)))
    bias_covariance: Floats = field(default_factory=lambda: np.zeros((2, 2)))
    """What the sensors' biases add to the position's error. No amount of data averages it away."""
    motion: Sequence[Floats] = ()
    """Its part of the filter's `Motions`, of which `state` and `covariance` are the summary."""
    lines: Floats = field(default_factory=lambda: line_table(()))
    """Its signature: those on which two arrays have agreed, without Doppler once it is placed."""
    lines_times: list[float] = field(default_factory=list)
    """When they last agreed on each."""
    places_m: list[list[float]] = field(default_factory=list)
    """Where it may be, while mirrors leave that open."""
    arrays: int = 0
    """How many now have a bearing on it."""
    witnesses: int = 0
    """How many of those bearings are beyond doubt its own."""
    fixed_time: float = -math.inf
    """When two arrays last agreed on it."""
    heard_time: float = -math.inf
    doubt_s: float = 0.0
    """For how long its arrays have heard different lines."""
    firmness: float = 0.0
    """ln of the odds, from its past, that it is not a mirror image or a ghost."""
    lost_at: list[float] | None = None
    """The time, state and greatest error with which its track was given up."""
    is_silent: bool = False
    """Only EM places it."""
    was_placed: bool = False

    @property
    def position_covariance(self) -> Floats:
        return self.covariance[:2, :2] + self.bias_covariance

    @property
    def sd_m(self) -> float:
        return math.sqrt(self.covariance[0, 0] + self.covariance[1, 1] + self.bias_covariance.trace())

    def lose(self, key: str, *, ended: bool) -> None:
        self.members.remove(key)
        if ended:
            self.former = [*self.former, key][-MOST_KEYS:]

    def give_up(self, time: float) -> None:
        assert self.state is not None
        self.lost_at = [time, *self.state.tolist(), 3 * self.sd_m]
        self.unplace()

    def could_reach(self, position_m: Floats, time: float) -> bool:
        """From where its track was given up."""
        if self.lost_at is None:
            return True
        elapsed_s = time - self.lost_at[0]
        reckoned_m = np.add(self.lost_at[1:3], np.multiply(self.lost_at[3:5], elapsed_s))
        return math.dist(position_m, reckoned_m) < self.lost_at[5] + ASTRAY_M_S * elapsed_s

    def unplace(self) -> None:
        self.witnesses = 0
        self.state, self.arrays, self.doubt_s, self.firmness, self.is_silent = None, 0, 0.0, 0.0, False
