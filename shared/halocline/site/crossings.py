"""Where two contacts' bearing lines cross, and how much each crossing moves like a vessel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.site.bearings import SOUND_SPEED_M_S, BearingTable
from halocline.site.lines import (
    DOPPLER,
    DOPPLER_SD,
    are_other_propellers,
    log_normal,
    log_normal_2d,
    may_be_still,
)
from halocline.site.voices import STRANGER_SD

USUAL_SPEED_M_S = 7.0  # one deviation on each axis
USUAL_RANGE_M = 3000.0
RANGE_KNOWN = 0.1  # with a deviation over this share of the range, the lines give no position
IN_LINE = -1.0  # the score of lines that are too nearly parallel to cross anywhere in particular
FAULTY = -3.5  # with a lower score, one bearing is more likely wrong than the crossing right
OTHER_PROPELLER = -2.0
AGES_S = np.array([15.0, 30.0, 40.0, 80.0])  # two spans of time, each with its half first
HELD, TURNED, NEITHER = 0.88, 0.1, 0.02  # the chances that the Doppler shift fits its last 30 s, or 8 s

Prior = Callable[[Floats], Floats]
"""ln of how much likelier than elsewhere a vessel is at each position: on land less, at an AIS ship more."""


class Crossings(NamedTuple):
    contacts: Integers
    """(n, 2): columns of the table."""
    sides: Integers
    states: Floats
    covariances: Floats
    ranges_m: Floats
    scores: Floats
    """ln of the likelihood ratio of a vessel to a coincidence."""
    placed: Mask
    """It is good enough to be a position."""

    def among(self, rows: Integers) -> "Crossings":
        return Crossings._make(column[rows] for column in self)


def crossings(table: BearingTable, pairs: Integers, shifts: Floats, time: float, prior: Prior) -> Crossings:
    """Of each pair, on each side of a line array. `shifts` are (pairs, 2): Doppler's and its deviation."""
    every_side = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    pair, which = np.nonzero(table.possible[pairs[:, None], every_side].all(axis=2))
    contacts, sides = pairs[pair], every_side[which]
    rate, sensors_m = table.rate[contacts, sides], table.position_m[contacts]
    bearing = table.bearing[contacts, sides] + rate * (time - table.time[contacts])
    crossed, ranges_m, along, sine = _intersection(sensors_m, bearing)
    # Each column is how the fix moves with one bearing: along the other's line.
    moves = along[:, ::-1].swapaxes(1, 2) * (ranges_m / sine[:, None] * (1, -1))[:, None, :]
    moves = moves.clip(-1e7, 1e7)

    def spread(variances: Floats) -> Floats:
        return np.asarray(moves * variances[:, None, :] @ moves.swapaxes(1, 2))

    is_stranger, conflict = (
        table.bias_sd[contacts].max(axis=1) >= STRANGER_SD,
        are_other_propellers(*table.propeller_hz[contacts.T]),
    )
    conflict &= ~is_stranger
    variance = table.sd[contacts] ** 2 + table.bias_sd[contacts] ** 2 + STRANGER_SD**2 * conflict[:, None]
    covariances = np.zeros((len(pair), 4, 4))
    covariances[:, :2, :2] = spread(variance)
    crosses, sd_m = ranges_m.min(axis=1) > 0, np.sqrt(covariances[:, 0, 0] + covariances[:, 1, 1])
    placed = crosses & (sd_m < RANGE_KNOWN * ranges_m.max(axis=1)) & ~conflict & ~is_stranger
    in_line = ~placed & (sine**2 < (3**2 + 1 / RANGE_KNOWN**2) * variance.sum(axis=1))
    in_line &= crosses | (np.vecdot(along[:, 0], along[:, 1]) > 0) | (ranges_m.sum(axis=1) > 0)

    measured = (moves @ rate[..., None])[..., 0]
    lately = _believed(measured, spread(table.rate_variance[contacts] + (0.1 * rate) ** 2))
    # Student's t, since a few craft are far faster than the rest.
    scores = -3 * np.log1p(np.vecdot(measured, lately[0]) / USUAL_SPEED_M_S**2 / 4)
    scores += OTHER_PROPELLER * conflict - np.log1p((ranges_m.min(axis=1) / USUAL_RANGE_M) ** 2)

    history = np.array([one.bearings_at(time - AGES_S) for one in table.contacts])[contacts, sides]
    past, scatter = (
        _intersection(sensors_m[:, None], history.swapaxes(1, 2))[0],
        spread(table.sd[contacts] ** 2),
    )
    opening = (along[:, 0] - along[:, 1]) / SOUND_SPEED_M_S
    evidence, velocity, covariances[:, 2:, 2:] = _doppler(
        shifts[pair], opening, lately, _chord(crossed, past, scatter, lately)
    )
    scores += evidence + _straightness(crossed, past, scatter)
    position = crossed + (moves @ (rate * ranges_m / SOUND_SPEED_M_S)[..., None])[..., 0]
    scores[placed] += prior(position[placed])
    # A crossing that is too vague to give a position is no less likely for that, and still rivals its mirror.
    scores = np.maximum(np.where(crosses, scores, -np.inf), np.where(in_line, IN_LINE, -np.inf))
    states = np.hstack([position, velocity])
    return Crossings(contacts, sides, states, covariances, ranges_m, scores, placed & (scores > FAULTY))


def _intersection(sensors_m: Floats, bearing: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Where two lines cross, the range along each, their directions, and the sine of the angle between."""
    along = np.stack([np.sin(bearing), np.cos(bearing)], axis=-1)
    sine = np.sin(bearing[..., 1] - bearing[..., 0])
    sine = np.copysign(np.maximum(np.abs(sine), 1e-6), sine)
    baseline, other = sensors_m[..., 1:, :] - sensors_m[..., :1, :], along[..., ::-1, :]
    ranges_m = (baseline[..., 1] * other[..., 0] - baseline[..., 0] * other[..., 1]) / sine[..., None]
    return sensors_m[..., 0, :] + ranges_m[..., :1] * along[..., 0, :], ranges_m, along, sine


def _believed(measured: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """A velocity and its covariance, given how fast vessels usually are."""
    gain = USUAL_SPEED_M_S**2 * np.linalg.inv(noise + USUAL_SPEED_M_S**2 * np.eye(2))
    return (gain @ measured[..., None])[..., 0], gain @ noise


def _chord(
    now: Floats, past: Floats, scatter: Floats, lately: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """The mean velocity over the first span or its half. Of a younger crossing, that of `lately`."""
    known = np.isfinite(past[:, :2, 0]).sum(axis=1)
    age = (known - 1).clip(min=0)
    span_s = AGES_S[age, None]
    measured = np.nan_to_num(now - past[np.arange(len(now)), age]) / span_s
    swerve = (0.01 * np.vecdot(measured, measured)).clip(max=100)[:, None, None] * np.eye(2)
    velocity, covariance = _believed(measured, 2 * scatter / span_s[..., None] ** 2 + swerve)
    velocity[known == 0], covariance[known == 0] = lately[0][known == 0], lately[1][known == 0]
    return velocity, covariance


def _doppler(
    shifts: Floats, opening: Floats, lately: tuple[Floats, Floats], chord: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Floats]:
    """The evidence that the shift fits the velocity; then the improved velocity and its covariance."""
    shift, heard = shifts[:, 0], np.minimum(shifts[:, 1], 1.0) ** 2 + DOPPLER_SD**2
    by_chance, ratio = log_normal(shift, DOPPLER**2 + heard), np.full(len(shift), NEITHER)
    for chance, (velocity, covariance) in ((HELD, chord), (TURNED, lately)):
        pull = (covariance @ opening[..., None])[..., 0]
        error, variance = shift - np.vecdot(velocity, opening), np.vecdot(pull, opening) + heard
        ratio += chance * np.exp(np.minimum(log_normal(error, variance) - by_chance, 3))
    is_still = may_be_still(*shifts.T)
    gain, ratio = (
        pull * (~is_still / variance)[:, None],
        np.where(is_still, 1.0, ratio),
    )
    return np.log(ratio), velocity + gain * error[:, None], covariance - gain[:, None] * pull[..., None]


def _straightness(now: Floats, past: Floats, scatter: Floats) -> Floats:
    """Most vessels hold their course and speed, while the crossing of two vessels' lines curves."""
    bend, half_s = now[:, None] - 2 * past[:, ::2] + past[:, 1::2], AGES_S[::2, None, None]
    straight, curved = (
        log_normal_2d(np.nan_to_num(bend), 6 * scatter[:, None] + sd_m**2 * np.eye(2))
        for sd_m in (0.01 * half_s**2 + 2, 0.08 * half_s**2 + 5)
    )
    return np.asarray(
        (np.isfinite(bend[..., 0]) * np.log(0.25 + 0.75 * np.exp(straight - curved))).sum(axis=1)
    )
