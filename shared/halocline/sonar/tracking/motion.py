"""Where a source is and how it moves: a Kalman filter on each axis, in beams and beams a second.

Rates are the source's own. The array's turns are applied apart from them, so the filter follows the true
bearing. A line array keeps a filter for each of its sides, and a turn moves them opposite ways.
"""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from halocline.arrays import Floats
from halocline.packing import State
from halocline.sonar.array.bearings import Bearings
from halocline.sonar.array.directions import BeamAxis

MANOEUVRE_SIGMAS = 3.0  # innovations that keep one sign this far widen the filter
TURN_ERROR = 0.4  # of the way that one second's turn moves a source: compasses jitter and towed lines bend
SIDE_LOG_ODDS = 9.0  # from which the other side is no longer reported
LEAST_TURN_DEG = 5.0  # a smaller one may be the compass's alone


@dataclass
class Course:
    """A position and its rate, with their variances and covariance."""

    position: float
    rate: float
    variance: float
    rate_variance: float
    covariance: float = 0.0
    mirrored: bool = False
    innovation: float = 0.0
    """The recent mean, in σ."""
    previous: float = 0.0
    scatter: float = 1.0
    """How many times their stated variance the measurements show from one second to the next."""

    def ahead(self, seconds: float) -> "Course":
        # A bearing that changes fast belongs to a close pass, and its rate changes faster still.
        speed = abs(self.rate)
        noise = (0.002 + speed * min(0.02 + 0.15 * speed, 0.35)) ** 2 * abs(seconds)
        covariance = self.covariance + seconds * self.rate_variance
        course = Course(**vars(self))
        course.position += seconds * self.rate
        course.variance += seconds * (self.covariance + covariance) + noise * seconds**2 / 3
        course.rate_variance += noise
        course.covariance = covariance + noise * seconds / 2
        return course

    def update(self, offset: float, variance: float) -> float:
        """With a measurement this far from `position`. Returns its log likelihood."""
        # A manoeuvre makes innovations of one sign, and echoes make them jump.
        jump = max(-offset * self.previous, 0) - 0.3 * self.variance
        self.scatter = max(
            self.scatter + (min(3 * jump / variance, 30 * self.scatter) - self.scatter) / 10, 1
        )
        self.previous, variance = offset, variance * self.scatter
        total = self.variance + variance
        log_likelihood = -0.5 * (min(offset**2 / total, 4 * MANOEUVRE_SIGMAS) + math.log(total))
        self.innovation += 0.3 * (offset / total**0.5 - self.innovation)
        inflation = min(max(self.innovation**2 * 1.7 / 0.3 / MANOEUVRE_SIGMAS**2, 1) ** 2, 30)
        own, shared = inflation * self.variance, inflation * self.covariance
        total = own + variance
        self.position += own / total * offset
        self.rate += shared / total * offset
        self.rate_variance = inflation * self.rate_variance - shared**2 / total
        self.variance, self.covariance = own * variance / total, shared * variance / total
        self.innovation /= inflation**0.25
        return log_likelihood


class Motion:
    def __init__(self, axis: BeamAxis, bearings: Bearings) -> None:
        self._axis, self._bearings = axis, bearings
        self.sides: list[Course] = []
        """The likelier first."""
        self.elevations: list[Course] = []
        """One, if the array has that axis."""
        self._side_log_odds = self._turned_deg = self._turn_rate = 0.0

    def start(self, position: Floats, variance: Floats, rate: float, rate_sd: float, age_s: float) -> None:
        beam, *self.elevations = (
            Course(float(at), rate * (not index), float(spread), rate_sd**2).ahead(age_s)
            for index, (at, spread) in enumerate(zip(position, variance, strict=True))
        )
        self.sides = [beam, replace(beam, mirrored=True)][: 1 + self._bearings.has_mirror]
        self._side_log_odds = self._turned_deg = 0.0
        self._confine()

    @property
    def side_is_known(self) -> bool:
        return self._side_log_odds > SIDE_LOG_ODDS and abs(self._turned_deg) > LEAST_TURN_DEG

    @property
    def rate(self) -> float:
        """Beams a second, as the array hears it."""
        return self.sides[0].rate + self._turn_rate

    def advance(self, seconds: float, turn_deg: float) -> None:
        self.sides = [side.ahead(seconds) for side in self.sides]
        self.elevations = [course.ahead(seconds) for course in self.elevations]
        self._turn_rate = 0.0
        if turn_deg and self._bearings.known:
            self._turned_deg += turn_deg * (abs(self._turned_deg) <= LEAST_TURN_DEG)
            steps = [self._turn(side, turn_deg) for side in self.sides]
            self._turn_rate = steps[0] / max(seconds, 1)
        self._confine()

    def update(self, position: Floats, variance: Floats) -> None:
        fits = [
            side.update(float(self._axis.offsets(position[0], side.position)), float(variance[0]))
            for side in self.sides
        ]
        for course in self.elevations:
            course.update(float(position[1]) - course.position, float(variance[1]))
        self._side_log_odds = min(self._side_log_odds + fits[0] - fits[-1], 2 * SIDE_LOG_ODDS)
        if self._side_log_odds < 0:
            self.sides.reverse()
            self._side_log_odds *= -1
        self._confine()

    def state(self) -> State:
        return {
            "sides": [asdict(side) for side in self.sides],
            "elevations": [asdict(course) for course in self.elevations],
            "turns": [self._side_log_odds, self._turned_deg, self._turn_rate],
        }

    def restore(self, state: State) -> None:
        self.sides, self.elevations = (
            [Course(**one) for one in state[key]] for key in ("sides", "elevations")
        )
        self._side_log_odds, self._turned_deg, self._turn_rate = state["turns"]
        self._confine()

    def _turn(self, side: Course, turn_deg: float) -> float:
        """Returns how many beams it has moved."""
        before, (side.position, mirrored) = (
            side.position,
            self._bearings.turned(side.position, side.mirrored, turn_deg),
        )
        if mirrored != side.mirrored:  # it has passed the end of the line
            side.mirrored, side.rate, side.covariance = mirrored, -side.rate, 0.0
        step = float(self._axis.offsets(side.position, before))
        side.variance += (TURN_ERROR * step) ** 2
        return step

    def _confine(self) -> None:
        """Also sets `position` and `variance`, which cover both sides while either is likely."""
        for side in self.sides:
            inside = self._axis.confine([side.position, *(course.position for course in self.elevations)])
            if not self._axis.circular and (side.position - inside[0]) * side.rate > 0:
                side.rate /= 2
            for course, position in zip([side, *self.elevations], inside, strict=True):
                course.position = float(position)
        first, other = self.sides[0], self.sides[-1]
        share, apart = 1 / (1 + math.exp(self._side_log_odds)), other.position - first.position
        beam_variance = first.variance + share * (other.variance - first.variance + (1 - share) * apart**2)
        self.position: Floats = np.array(
            [first.position + share * apart, *(one.position for one in self.elevations)]
        )
        self.variance: Floats = np.array([beam_variance, *(one.variance for one in self.elevations)])
