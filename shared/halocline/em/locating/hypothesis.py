"""A scene with unknown numbers: the layers', then each body's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from halocline.arrays import Floats, Integers
from halocline.em.locating.background import Levels
from halocline.em.locating.bodies import CLEARANCE_M, DEPTH, PER_BODY, BodyTrack, body_prior
from halocline.em.locating.layers import layer_prior, seabed_m
from halocline.em.locating.survey import Survey


@dataclass(frozen=True, eq=False)
class Hypothesis:
    mean: Floats
    covariance: Floats
    """Of the numbers, before the reading in hand."""
    tracks: tuple[BodyTrack, ...] = ()
    levels: Levels = field(default_factory=dict)
    faulty: tuple[int, ...] = ()
    """Receivers whose readings no scene explains."""
    start: Floats | None = None
    """Where a fit begins, if not at the mean."""
    coupling: Floats | None = None
    """(modes, numbers): how what is known of the background shifts with each number."""

    @property
    def numbers(self) -> Floats:
        return self.mean if self.start is None else self.start

    @property
    def layer_count(self) -> int:
        """How many of the numbers are the layers'."""
        return len(self.mean) - PER_BODY * len(self.tracks)

    @property
    def layers(self) -> Floats:
        return self.numbers[: self.layer_count]

    @cached_property
    def root(self) -> Floats:
        return np.linalg.cholesky(self.covariance)

    def slots(self, body: int) -> Integers:
        return self.layer_count + PER_BODY * body + np.arange(PER_BODY)

    def body(self, body: int) -> Floats:
        return self.numbers[self.slots(body)]

    def table(self, survey: Survey) -> Floats:
        """A column of `priors.Prior` for each number. A body keeps to its side of the seabed."""
        floor_m, tables = seabed_m(survey, self.layers), [layer_prior(survey, self.layers)]
        for body, track in enumerate(self.tracks):
            tables.append(table := body_prior(survey, self.body(body)))
            if floor_m < np.inf:
                side = (3, floor_m + CLEARANCE_M) if track.buried else (4, floor_m - CLEARANCE_M)
                table[side[0], DEPTH] = side[1]
        return np.hstack(tables)

    def with_track(self, body: int, track: BodyTrack) -> Hypothesis:
        return replace(self, tracks=(*self.tracks[:body], track, *self.tracks[body + 1 :]))

    def with_body(self, survey: Survey, track: BodyTrack, start: Floats) -> Hypothesis:
        """One more, of which nothing is known."""
        mean, deviation = body_prior(survey, start)[:2]
        return replace(
            self,
            mean=np.append(self.mean, mean),
            covariance=block_diag(self.covariance, np.diag(deviation**2)),
            tracks=(*self.tracks, track),
            start=np.append(self.numbers, start),
            coupling=None if self.coupling is None else np.pad(self.coupling, ((0, 0), (0, PER_BODY))),
        )

    def without_body(self, body: int) -> Hypothesis:
        kept = np.delete(np.arange(len(self.mean)), self.slots(body))
        return replace(
            self,
            mean=self.mean[kept],
            covariance=self.covariance[np.ix_(kept, kept)],
            tracks=self.tracks[:body] + self.tracks[body + 1 :],
            start=self.numbers[kept],
            coupling=None if self.coupling is None else self.coupling[:, kept],
        )

    def with_layers(self, start: Floats, mean: Floats, deviation: Floats) -> Hypothesis:
        """Other layers, and nothing known of the background."""
        bodies = slice(self.layer_count, None)
        return replace(
            self,
            mean=np.append(mean, self.mean[bodies]),
            covariance=block_diag(np.diag(deviation**2), self.covariance[bodies, bodies]),
            start=np.append(start, self.numbers[bodies]),
            coupling=None,
        )
