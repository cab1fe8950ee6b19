"""Which contact measures which placed vessel, and how much its bearing and its Doppler shift say."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from halocline.arrays import Floats, Integers, Mask
from halocline.site.bearings import UNSURVEYED, BearingTable, fit_bearings
from halocline.site.geodesy import wrapped
from halocline.site.lines import ALIKE, DOPPLER_SD, may_be_still
from halocline.site.vessel import Vessel
from halocline.site.voices import NOBODY, STRANGER_SD, ContactPairs, Voice, recognise, speakers, voices_of

HOLD, JOIN = 4.0, -3.5  # log odds that a contact stays with its vessel, and that a stranger is this one
GATE = -6.0  # with less evidence from its bearing, no likeness can hold a contact
SETTLED_S = 4.0  # a younger contact has no rate yet
MASKED = math.radians(5.0)  # two vessels this close in bearing pull each other's contacts
TWINS = math.radians(2.5)  # a spare contact this near a vessel's bearing may be that vessel again
END_ON = math.radians(10.0)  # with its two sides this close, a line array may have changed them
REPEATS = 1.5  # a sensor's tracker smooths its bearings, so about this many in a row count as one
PULL_REPEATS = 10.0  # a neighbour's pull lasts far longer
LASTING = 0.4  # the share of a bearing's stated deviation that does not average away
CONTRADICTS = 3.0  # deviations
BETWEEN = 0.3  # the odds that a contact on two vessels lies between them, and not on one
RESOLVED = 0.1  # the odds that a neighbour pulls a contact although it has one of its own

Measurements = tuple[Floats, Floats, Floats]
"""Gradients, errors and weights, each with the vessels and the measurements as its first axes."""


class DataAssociation:
    """Of the placed vessels and the current contacts at one time. Its masks are (vessels, contacts).

    A vessel owns at most one contact of each array, and a contact has at most one owner. A vessel with none
    on an array is the guest of a contact nearby that has its lines. It holds both kinds.
    """

    def __init__(
        self,
        vessels: Sequence[Vessel],
        motion: tuple[Floats, Floats],
        table: BearingTable,
        lines: Floats,
        held: Mask,
        time: float,
    ) -> None:
        self._vessels, self._covariances, self._table, self._time = vessels, motion[1], table, time
        self.fit = fit = fit_bearings(*motion, time, table)
        self.recognition = recognise(vessels, *motion, table, lines)
        near = (fit.evidence > np.where(held, GATE, 0)) & (held | (table.span_s >= SETTLED_S / 2))
        scores = fit.evidence + np.where(held, HOLD + fit.rate_evidence / 2, JOIN + fit.rate_evidence)
        scores = np.where(near, (scores + self.recognition.evidence).clip(min=0), 0)
        self.own: Mask = np.zeros_like(held)
        for columns in table.by_sensor:
            rows, at = linear_sum_assignment(scores[:, columns], maximize=True)
            self.own[rows, columns[at]] = True
        self.own &= scores > 0
        self._off, self._has_none = np.abs(fit.error), ~table.on_its_array(self.own)
        self._is_heard = self.recognition.evidence > ALIKE
        self.holds: Mask = self.own | (
            self._is_heard & self._has_none & (self._off < MASKED + 2 * np.sqrt(fit.variance))
        )
        self.spoken_by: Integers = speakers(self.recognition, lines, self.own)
        self.is_on_a_track: Mask = np.asarray(((self._off < TWINS) | (scores > 0)).any(axis=0))
        self.owners: list[int] = np.where(self.own.any(axis=0), self.own.argmax(axis=0), NOBODY).tolist()

    def arrays(self) -> list[int]:
        """For each vessel, on how many it holds a contact."""
        return list(self._table.arrays_of(self.holds).tolist())

    def are_masked(self) -> Mask:
        """The vessels that an array cannot hear, because a contact lies in front."""
        return np.asarray(((self._off < MASKED) & ~self._table.on_its_array(self.holds)).any(axis=1))

    def witnesses(self) -> tuple[Integers, Mask]:
        """For each vessel: how many contacts fit it beyond doubt, and whether one is at a line's end."""
        table = self._table
        apart = np.abs(wrapped(table.bearing[:, 0] - table.bearing[:, 1]))
        is_end_on = table.possible[:, 1] & (apart < END_ON + 4 * table.sd)
        is_clear = ~is_end_on & ~self.recognition.other_propeller & (self._off**2 < self.fit.variance)
        return (self.own & is_clear).sum(axis=1), (self.own & is_end_on).any(axis=1)

    def voices(self, column: int, lines: Floats) -> list[Voice]:
        holders = {row: self._vessels[row] for row in np.flatnonzero(self.holds[:, column]).tolist()}
        return voices_of(
            self._table.contacts[column], lines, self.spoken_by[column], holders, self.owners[column]
        )

    def bearing_weights(self) -> tuple[Floats, Floats]:
        """The inverse variance of each bearing that is held, and the deviation of its error that lasts."""
        table, fit = self._table, self.fit
        pull = np.maximum(self._pull(), STRANGER_SD**2 * self.recognition.other_propeller)
        variances = REPEATS * table.sd**2 + table.bias_sd**2 / 2 + PULL_REPEATS * pull
        variances += (0.1 * (self._time - table.time) ** 3 + 4) / fit.range_m**2
        # Student's t: a bearing far from where it should be is more often the sensor's slip than a turn.
        variances *= np.maximum(self._off**2 / fit.variance, 1)
        return self.holds / variances, np.sqrt(table.bias_sd**2 + pull + (LASTING * table.sd) ** 2)

    def dopplers(self, pairs: ContactPairs, is_new: Mask) -> tuple[Measurements, Mask]:
        """The engine may change its pitch, so only the difference between two arrays counts.

        Also returns which vessels' motion they contradict.
        """
        (rows, first, second, found, _), recognition = pairs, self.recognition
        gradient = recognition.doppler_gradient[rows, second] - recognition.doppler_gradient[rows, first]
        error = found.shift - recognition.doppler[rows, second] + recognition.doppler[rows, first]
        variance = found.shift_sd**2 + DOPPLER_SD**2
        unsure = np.vecdot((self._covariances[rows] @ gradient[..., None])[..., 0], gradient)
        # Huber's weights: lines that agree are seldom a slip, so they must be able to correct a track.
        misfit = np.abs(error) / np.sqrt(variance + unsure)
        variance *= misfit.clip(min=1)
        is_its = (
            (np.arange(len(self.own))[:, None] == rows)
            & (found.evidence > ALIKE)
            & is_new[first]
            & is_new[second]
        )
        is_its &= ~may_be_still(found.shift, found.shift_sd)
        return (is_its[..., None] * gradient, is_its * error, is_its / variance), is_its @ (
            misfit > CONTRADICTS
        )

    def _pull(self) -> Floats:
        """A variance: the contact may be measuring a neighbour, or a place between the two."""
        off, spread, count = self._off, self.fit.variance - UNSURVEYED**2, len(self.own)
        density = np.exp(-(off**2) / spread / 2) / np.sqrt(math.tau * spread)
        odds = (off < MASKED + 2 * self._table.sd) * np.where(
            self.own | self._is_heard | self._has_none, 1.0, RESOLVED
        )
        # A vessel's neighbour is the likeliest of all or, for that one itself, the next.
        strength = np.vstack([odds * (density + BETWEEN / MASKED), np.zeros(off.shape[1])])
        first, second = np.argsort(-strength, axis=0, kind="stable")[:2]
        neighbour, columns = (
            np.where(np.arange(count)[:, None] == first, second, first),
            np.arange(off.shape[1]),
        )
        rival, apart = strength[neighbour, columns], off + off[neighbour.clip(max=count - 1), columns]
        return np.asarray(apart**2 * rival / (rival + density + 1e-9))
