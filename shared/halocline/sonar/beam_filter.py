"""Follows a target across the beams: a Bayesian filter on a grid of beam and beam rate.

It takes the evidence on every beam rather than one measured position, so it holds a target too weak to be
placed in any one second, coasts through a fade, and needs no model of the beam pattern.
"""

from functools import cached_property

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.sonar.search_space import SearchSpace
from halocline.sonar.sightings import WIDE_LOBE_BEAMS

STEPS_PER_BEAM = 4
RATES = 0.06 * np.sinh(np.linspace(-4, 4, 41))  # beams a second: fine near 0, up to 1.6
RATE_CHANGE = 0.06  # the chance, each second, of moving to each neighbouring rate
TURN_CHANCE = 1e-3  # and of taking up any rate at all
SMOOTHING_BEAMS = 0.6  # the narrowest kernel that does not favour whole beams
REACH_BEAMS = 2.5  # beyond its lobe, in one second
MODE_BEAMS = 2.0  # on each side of the likeliest place
SHARPEST_NATS = 6.0  # one second's evidence may fall by this much in 1.5 beams; more would be false precision


_EVERY_RATE = np.ones(len(RATES), np.float32)


class BeamGrid:
    """What all the filters of one array share."""

    def __init__(self, space: SearchSpace) -> None:
        self.space = space
        count = space.beams * STEPS_PER_BEAM - (0 if space.circular else STEPS_PER_BEAM - 1)
        self.places: Floats = np.arange(count) / STEPS_PER_BEAM

    @cached_property
    def smoothing(self) -> Floats:
        """(places, beams). Beyond the edge of a sector it takes the evidence to be nil."""
        offsets = np.array([self.space.offsets(np.arange(self.space.beams), place) for place in self.places])
        kernel = np.exp(-0.5 * np.minimum(offsets / SMOOTHING_BEAMS, 8) ** 2)
        sums = kernel.sum(axis=1)
        middle = len(sums) // (2 * STEPS_PER_BEAM) * STEPS_PER_BEAM
        return np.asarray(kernel / sums[middle + np.arange(len(sums)) % STEPS_PER_BEAM, None], np.float32)

    @cached_property
    def inside(self) -> Floats:
        """(places,): how much of that kernel lies within the sector."""
        return np.asarray(self.smoothing.sum(axis=1))

    @cached_property
    def motion(self) -> tuple[Integers, Integers, Floats, Floats]:
        """The two cells that feed each one a second later, and their shares. Nothing enters a sector."""
        count = len(self.places)
        source = np.arange(count) - RATES[:, None] * STEPS_PER_BEAM
        below = np.floor(source).astype(np.intp)
        rows = np.arange(len(RATES))[:, None] * count
        first, second = (
            rows + (index % count if self.space.circular else np.clip(index, 0, count - 1))
            for index in (below, below + 1)
        )
        inside = [self.space.circular | ((index >= 0) & (index < count)) for index in (below, below + 1)]
        share = (source - below).astype(np.float32)
        return first, second, (1 - share) * inside[0], share * inside[1]

    @cached_property
    def turning(self) -> Floats:
        """(rates, rates): the chance of each change of rate in a second."""
        turning = RATE_CHANGE * (np.eye(len(RATES), k=1) + np.eye(len(RATES), k=-1)) + TURN_CHANCE / len(
            RATES
        )
        return np.asarray(turning + np.diag(1 - turning.sum(axis=0)), np.float32)


class BeamFilter:
    def __init__(self, grid: BeamGrid, chances: Floats) -> None:
        self._grid = grid
        self.chances = chances
        self._summarise()

    @classmethod
    def starting_at(
        cls,
        grid: BeamGrid,
        beam: float,
        beam_sd: float,
        rate: float,
        rate_sd: float,
        other_rates: float = 0.05,
    ) -> "BeamFilter":
        over_places = np.exp(-0.5 * (grid.space.offsets(grid.places, beam) / beam_sd) ** 2)
        # The grid is densest near 0, which is the right prior: most targets are far off and slow.
        spread = max(rate_sd, abs(rate) / 8)  # no finer than the grid
        over_rates = np.exp(-0.5 * ((RATES - rate) / spread) ** 2) + other_rates
        return cls(grid, _normalised(np.outer(over_rates, over_places).astype(np.float32)))

    def advance(self, blind: bool = False) -> None:
        """By one second. With nothing to go by, the best guess is a straight course."""
        first, second, first_share, second_share = self._grid.motion
        moved, ahead = self.chances.take(first), self.chances.take(second)
        moved *= first_share
        ahead *= second_share
        moved += ahead
        if moved.sum() > 1e-3:  # or it has left the sector, and waits at the edge
            self.chances = _normalised(moved) if blind else self._grid.turning @ moved
        self._summarise()

    def update(self, log_likelihood: Floats, silent_nats: float, lobe_beams: float) -> None:
        """`log_likelihood` is of the target being on each beam, and `silent_nats` of its making no sound.

        Places well beyond its lobe are given up, or a louder ship could draw the track away.
        """
        grid = self._grid
        background = np.sort(log_likelihood)[len(log_likelihood) // 4]
        smooth = grid.smoothing @ (log_likelihood - background).astype(np.float32)
        if lobe_beams >= WIDE_LOBE_BEAMS:  # it goes on past the edge of a sector
            smooth /= grid.inside
        evidence = np.logaddexp(smooth + background, silent_nats)
        distance = np.abs(grid.space.offsets(grid.places, self.beam))
        near = evidence[distance <= 1.5]
        highest = near.max()
        evidence = (evidence - highest) * SHARPEST_NATS / max(highest - near.min(), SHARPEST_NATS)
        evidence = np.minimum(np.maximum(evidence, -2 * SHARPEST_NATS), SHARPEST_NATS / 2)
        self.chances *= (np.exp(evidence) * (distance <= REACH_BEAMS + lobe_beams / 2)).astype(np.float32)
        self.chances = _normalised(self.chances)
        self._summarise()

    def _summarise(self) -> None:
        grid = self._grid
        over_places = _EVERY_RATE @ self.chances
        likeliest = float(grid.places[over_places.argmax()])
        offsets = grid.space.offsets(grid.places, likeliest)
        # The mean of the likeliest mode: between two modes there is nothing.
        mode = over_places * (np.abs(offsets) <= MODE_BEAMS)
        shift = float(offsets @ mode / mode.sum())
        self.beam = (likeliest + shift) % grid.space.beams if grid.space.circular else likeliest + shift
        self.beam_sd = float((offsets - shift) ** 2 @ over_places) ** 0.5
        self.rate = float((RATES.astype(np.float32) @ self.chances).sum())


def _normalised(chances: Floats) -> Floats:
    scaled: Floats = chances / chances.sum()
    scaled *= scaled > 1e-12  # or denormal numbers slow everything down
    return scaled
