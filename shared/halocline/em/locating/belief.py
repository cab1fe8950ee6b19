"""One Gaussian over everything that the locator does not know, and how time loosens it.

Its vector is each receiver's ln gain; ln sea resistivity; for each layer, ln of the thickness above it and
of the rise in resistivity at its top; then for each body x, depth, ln |polarisability|, ln (width/height),
ln |ln resistivity ratio|, tilt, x speed and depth speed. Layers and tilts count only once they are believed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halocline.arrays import Floats, Integers
from halocline.em.locating.scattering import Rectangle
from halocline.em.locating.water import Water, numbers_of, water_of

SPEED_SD_M_S = 2.0  # four knots
SHALLOWEST_M = 0.5
X, DEPTH, STRENGTH, ASPECT, CONTRAST, TILT = range(6)
MOST_LAYERS = 5  # enough to mimic a thermocline over a graded seabed to within 0.1% noise
WATER, SEEN, PER_BODY = 1 + 2 * MOST_LAYERS, 6, 8  # a snapshot sees the first six of a body's eight numbers

# Rows: what is expected before any data; its deviation; how far it wanders in a second; lowest; highest.
_GAIN = np.array([[0.0], [0.013], [1e-5], [-9.0], [9.0]])  # errors spread evenly over ±2%, and a little more
_WATER = np.array(
    [[-1.4, 4.4, 1.5], [2.0, 2.0, 2.0], [1e-3, 1e-3, 3e-4], [-7.0, 0.7, -7.0], [7.0, 9.0, 12.0]]
)[:, [0, *[1, 2] * MOST_LAYERS]]
_BODY = np.array(
    [
        [0.0, 0.0, 4.4, 0.0, 0.7, 0.0, 0.0, 0.0],
        [300.0, 300.0, 2.0, 0.6, 0.7, 0.3, SPEED_SD_M_S, SPEED_SD_M_S],
        [0.0, 0.0, 2e-3, 5e-3, 5e-3, 2e-3, 0.01, 0.01],
        [-np.inf, SHALLOWEST_M, -3.0, -2.5, -2.5, -1.0, -np.inf, -np.inf],
        [np.inf, 3000.0, 9.0, 2.5, 2.3, 1.0, np.inf, np.inf],
    ]
)


@dataclass(frozen=True)
class Track:
    """What is kept about a body besides its numbers."""

    sign: int
    """+1 if resistive, −1 if conductive."""
    name: str = ""
    """Empty until the search that found it is over."""
    tilted: bool = False
    confirmed: bool = False
    lateral_evidence: float = 0.0
    doubt: float = 0.0
    x_lag: float = 0.0
    depth_lag: float = 0.0
    """How steadily the readings have pulled it one way, in deviations."""
    agility: float = 0.0
    """How far its speed wanders in a second, beyond a steady body's: above zero for a while after a turn."""


@dataclass(frozen=True, eq=False)
class Belief:
    mean: Floats
    covariance: Floats
    layers: int = 0
    tracks: tuple[Track, ...] = ()

    @staticmethod
    def blank(receivers: int) -> Belief:
        table = _table(receivers, 0)
        return Belief(table[0], np.diag(table[1] ** 2))

    @property
    def receivers(self) -> int:
        return len(self.mean) - WATER - PER_BODY * len(self.tracks)

    @property
    def confirmed(self) -> int:
        return sum(track.confirmed for track in self.tracks)

    @cached_property
    def information(self) -> Floats:
        return np.linalg.inv(self.covariance)

    def slots(self, body: int) -> Integers:
        return self.receivers + WATER + PER_BODY * body + np.arange(PER_BODY)

    def seen_slots(self) -> Integers:
        """Those of the water and the bodies on which a snapshot depends."""
        bodies = [self.slots(body)[:SEEN] for body in range(len(self.tracks))]
        return np.concatenate([self.receivers + np.arange(WATER), *bodies])

    def idle_slots(self) -> list[int]:
        """Those of layers and tilts that are not believed to exist."""
        upright = [self.slots(body)[TILT] for body, track in enumerate(self.tracks) if not track.tilted]
        return [*range(self.receivers + 1 + 2 * self.layers, self.receivers + WATER), *upright]

    def places_m(self) -> Floats:
        """(bodies, 2): x and depth."""
        return self.mean[self.receivers + WATER :].reshape(-1, PER_BODY)[:, :2]

    def keeping(self, wanted: Callable[[Track], bool]) -> Belief:
        belief = self
        for body in reversed(range(len(self.tracks))):
            belief = belief if wanted(self.tracks[body]) else belief.without_body(body)
        return belief

    def water(self, mean: Floats) -> Water:
        return water_of(mean[self.receivers :][: 1 + 2 * self.layers])

    def with_water(self, water: Water, mean: Floats) -> tuple[Belief, Floats]:
        """A belief in that many layers, and `mean` changed to describe them."""
        numbers = numbers_of(water)
        mean = mean.copy()
        mean[self.receivers :][:WATER] = np.append(numbers, _WATER[0, len(numbers) :])
        return replace(self, layers=len(water.layers)), mean

    def rectangle(self, mean: Floats, body: int) -> Rectangle:
        """Its size is the one that gives an ellipse that polarisability; it is flattened to fit the water."""
        x_m, depth_m, log_strength, log_aspect, log_contrast, tilt = mean[self.slots(body)[:SEEN]].tolist()
        floor_m = self.water(mean).floor_m
        depth_m = min(depth_m, floor_m - SHALLOWEST_M / 2)
        aspect, ratio = np.exp(log_aspect), np.exp(self.tracks[body].sign * np.exp(log_contrast))
        quarter_area = np.exp(log_strength) * abs(1 / (ratio - 1) + aspect / (1 + aspect)) / 4
        half_height_m = min(np.sqrt(quarter_area / aspect), 0.95 * depth_m, floor_m - depth_m)
        tilt *= self.tracks[body].tilted
        return Rectangle(x_m, depth_m, quarter_area / half_height_m, half_height_m, ratio, tilt)

    def feasible(self, mean: Floats) -> Floats:
        mean = np.clip(mean, *self._table[3:])
        depths = self.receivers + WATER + 1 + PER_BODY * np.arange(len(self.tracks))
        mean[depths] = np.minimum(mean[depths], self.water(mean).floor_m - SHALLOWEST_M)
        return mean

    def later(self, elapsed_s: float) -> Belief:
        """Bodies keep their velocity; everything else relaxes slowly towards what is expected of it."""
        expected, deviation, wander = self._table[:3]
        kept = np.exp(-0.5 * elapsed_s * (wander / deviation) ** 2)
        step, noise = np.diag(kept), np.diag(deviation**2 * (1 - kept**2))
        for body in range(len(self.tracks)):
            place, speed = self.slots(body)[:2], self.slots(body)[SEEN:]
            step[place, speed] = elapsed_s
            noise[speed, speed] += min(self.tracks[body].agility ** 2 * elapsed_s, SPEED_SD_M_S**2)
            noise[place, speed] = noise[speed, place] = noise[speed, speed] * elapsed_s / 2
            noise[place, place] = noise[speed, speed] * elapsed_s**2 / 3
        mean = expected + step @ (self.mean - expected)
        return replace(self, mean=self.feasible(mean), covariance=step @ self.covariance @ step.T + noise)

    def kicked(self, body: int, speed_m_s: float, ago_s: float) -> Belief:
        """As if the body's velocity had changed by about that much, that long ago."""
        covariance = self.covariance.copy()
        for axis in range(2):
            slots = self.slots(body)[[axis, SEEN + axis]]
            covariance[np.ix_(slots, slots)] += speed_m_s**2 * np.array([[1.1 * ago_s**2, ago_s], [ago_s, 1]])
        return replace(self, covariance=covariance)

    def forgetting(self, slots: Integers) -> Belief:
        """With no more known about these than before any data. A body is still looked for where it was."""
        mean, covariance = self.mean.copy(), self.covariance.copy()
        expected, deviation, wander = self._table[:3, slots]
        mean[slots] = np.where(wander > 0, expected, mean[slots])
        covariance[slots] = covariance[:, slots] = 0
        covariance[slots, slots] = deviation**2
        return replace(self, mean=mean, covariance=covariance)

    def uncalibrated(self) -> Belief:
        return self.forgetting(np.arange(self.receivers + WATER))

    def forgetful(self) -> Belief:
        return self.forgetting(np.arange(len(self.mean)))

    def tempered(self, share: float) -> Belief:
        """With only that share of what has been learned."""
        information = share * self.information + np.diag((1 - share) / self._table[1] ** 2)
        return replace(self, covariance=np.linalg.inv(information))

    def with_body(self, track: Track, mean: Floats, covariance: Floats) -> Belief:
        joint = np.pad(self.covariance, (0, PER_BODY))
        joint[-PER_BODY:, -PER_BODY:] = covariance
        return Belief(np.append(self.mean, mean), joint, self.layers, (*self.tracks, track))

    def with_unknown_body(self, sign: int, x_m: float, depth_m: float) -> Belief:
        return self.with_body(Track(sign), np.array([x_m, depth_m, *_BODY[0, 2:]]), np.diag(_BODY[1] ** 2))

    def on_line_of(self, receivers: int) -> Belief:
        """The same sea and bodies, seen by other receivers."""
        blank, shared = Belief.blank(receivers), slice(self.receivers, None)
        covariance = np.pad(self.covariance[shared, shared], (receivers, 0))
        covariance[:receivers, :receivers] = blank.covariance[:receivers, :receivers]
        return replace(self, mean=np.append(blank.mean[:receivers], self.mean[shared]), covariance=covariance)

    def with_usual_shapes(self) -> Belief:
        """For bodies whose shapes are still unknown: holds them at what is expected."""
        covariance = self.covariance.copy()
        for body in range(len(self.tracks)):
            shape = self.slots(body)[[ASPECT, CONTRAST]]
            covariance[shape, shape] = 1e-8
        return replace(self, covariance=covariance)

    def with_tilt(self, body: int, tilted: bool) -> Belief:
        tracks = list(self.tracks)
        tracks[body] = replace(tracks[body], tilted=tilted)
        return replace(self, tracks=tuple(tracks))

    def without_body(self, body: int) -> Belief:
        kept = np.delete(np.arange(len(self.mean)), self.slots(body))
        tracks = self.tracks[:body] + self.tracks[body + 1 :]
        return Belief(self.mean[kept], self.covariance[np.ix_(kept, kept)], self.layers, tracks)

    @cached_property
    def _table(self) -> Floats:
        return _table(self.receivers, len(self.tracks))


def _table(receivers: int, bodies: int) -> Floats:
    return np.hstack([np.repeat(_GAIN, receivers, axis=1), _WATER, np.tile(_BODY, bodies)])
