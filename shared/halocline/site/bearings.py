"""The arrays' contacts as the site remembers them, and how well each fits a vessel's motion."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.site.geodesy import wrapped
from halocline.site.lines import line_table, log_normal
from halocline.site.scans import Scan, Sighted

SOUND_SPEED_M_S = 1500.0  # a few per cent off moves a vessel by centimetres
MEMORY_S = 85.0
RATE_SPAN_S = 8.0
LEAST_SD = math.radians(0.05)
UNSURVEYED = math.radians(1.0)  # matching allows for this much more bias than a sensor is said to have
MIXED_SD = math.radians(3.5)
SOURCE_SIZE_M = 8.0  # engine, propeller and wake are not in one place
USUAL_RATE = math.radians(0.3)  # a second: the scale of the Cauchy distribution of all contacts' rates
SWERVE_M_S = 0.7  # by which a vessel's velocity changes within the span of a rate


@dataclass
class BearingHistory:
    """Its history is unwrapped, and holds the mirror's bearings beside its own."""

    key: str
    sensor: str
    first_time: float
    time: float = 0.0
    taken_time: float = 0.0
    """The site's time when it was last heard, which is later than `time` if the sensor is late."""
    position_m: Sequence[float] = (0.0, 0.0)
    sd: float = 0.0
    bias_sd: float = 0.0
    mirrored: bool = False
    mixed: bool = False
    """It covers two vessels, so its bearing may be off by as much as lies between them."""
    is_echo: bool = False
    """It has no sound of its own, so it may be another contact's vessel again."""
    peak_time: float | None = None
    times: list[float] = field(default_factory=list)
    sides: list[list[float]] = field(default_factory=lambda: [[], []])
    tonals_hz: Sequence[float] = ()
    rhythms_hz: Sequence[float] = ()

    @property
    def has_bearing(self) -> bool:
        return bool(self.times)

    @property
    def lines(self) -> Floats:
        return line_table(self.tonals_hz, self.rhythms_hz)

    def take(self, sighted: Sighted, scan: Scan, now: float) -> None:
        self.time, self.position_m = scan.time, scan.position_m
        if sighted.is_heard:
            self.taken_time = now
        self.sd, self.bias_sd = max(sighted.sd, LEAST_SD), scan.bias_sd
        self.tonals_hz, self.rhythms_hz, self.peak_time = (
            sighted.tonals_hz,
            sighted.rhythms_hz,
            sighted.peak_time,
        )
        self.mirrored = sighted.mirror is not None
        if sighted.bearing is None or (self.times and scan.time <= self.times[-1]):
            self.times, self.sides = [], [[], []]
        if sighted.bearing is None:
            return
        pair = [sighted.bearing, sighted.bearing if sighted.mirror is None else sighted.mirror]
        if self.times:
            steps = [abs(math.remainder(sighted.bearing - side[-1], math.tau)) for side in self.sides]
            if steps[1] < steps[0] / 2:  # the sensor now names the other side first
                self.sides.reverse()
            pair = [
                side[-1] + math.remainder(new - side[-1], math.tau)
                for side, new in zip(self.sides, pair, strict=True)
            ]
        self.times.append(scan.time)
        for side, bearing in zip(self.sides, pair, strict=True):
            side.append(bearing)
        if self.times[0] < scan.time - MEMORY_S:
            del self.times[0], self.sides[0][0], self.sides[1][0]

    def bearings_at(self, times: Floats) -> list[list[float]]:
        """On each side; NaN before it was heard."""
        rows = [min(bisect_left(self.times, time - 0.5), len(self.times) - 1) for time in times.tolist()]
        known = (times > self.times[0] - 0.5).tolist()
        return [
            [side[row] if is_known else math.nan for row, is_known in zip(rows, known, strict=True)]
            for side in self.sides
        ]

    def summary(self, time: float = math.inf) -> tuple[float, ...]:
        """Its row of a `BearingTable`, as of the scan that reached `time`."""
        times, (own, mirror) = self.times, self.sides
        last = min(bisect_left(times, time), len(times) - 1)
        first = bisect_left(times, times[last] - RATE_SPAN_S)
        span_s = max(times[last] - times[first], 1e-3)
        rates = (own[last] - own[first]) / span_s, (mirror[last] - mirror[first]) / span_s
        return (
            times[last],
            *self.position_m,
            self.sd,
            math.hypot(self.bias_sd, MIXED_SD * self.mixed),
            span_s,
            own[last],
            mirror[last],
            *rates,
            self.mirrored,
        )


class BearingTable:
    """Contacts with bearings, as arrays. The last axis of `bearing`, `rate` and `possible` is the side."""

    def __init__(self, contacts: Sequence[BearingHistory], time: float = math.inf) -> None:
        self.contacts = contacts
        table = np.array([contact.summary(time) for contact in contacts]).reshape(-1, 11)
        self.time, self.position_m = table[:, 0], table[:, 1:3]
        self.sd, self.bias_sd, self.span_s = table[:, 3:6].T
        self.bearing, self.rate = table[:, 6:8], table[:, 8:10]
        self.possible = np.ones((len(table), 2), bool)
        self.possible[:, 1] = table[:, 10]
        self.rate_variance = 2 * (self.sd / self.span_s) ** 2

    @cached_property
    def propeller_hz(self) -> Floats:
        """(contacts, 2): the lowest and highest of each one's rhythms, or NaN."""
        rhythms = [one.rhythms_hz or [math.nan] for one in self.contacts]
        return np.array([(min(own), max(own)) for own in rhythms])

    @cached_property
    def by_sensor(self) -> list[Integers]:
        """The columns of each array's contacts."""
        return [np.flatnonzero(column) for column in self._sensors.T]

    def arrays_of(self, marked: Mask) -> Integers:
        """For each row, on how many arrays it has marked a contact."""
        return np.asarray(np.count_nonzero(marked @ self._sensors, axis=1))

    def on_its_array(self, marked: Mask) -> Mask:
        """(rows, contacts): whether the row has marked any contact of the same array."""
        return np.asarray(marked @ self._sensors @ self._sensors.T > 0)

    @cached_property
    def _sensors(self) -> Floats:
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(one.sensor, len(numbers)) for one in self.contacts]
        return np.eye(len(numbers))[rows]


class BearingFit(NamedTuple):
    """Each is (vessels, contacts), for the side that fits better."""

    evidence: Floats
    """ln of the likelihood ratio of "this vessel's" to "anyone's", from the bearing."""
    rate_evidence: Floats
    error: Floats
    """The bearing less the vessel's."""
    gradient: Floats
    """(vessels, contacts, 4): of the bearing, by the vessel's position and velocity."""
    range_m: Floats
    variance: Floats
    """Of the error."""


def fit_bearings(
    states: Floats, covariances: Floats, time: float, table: BearingTable, allowance: float = UNSURVEYED
) -> BearingFit:
    """`states` are (vessels, 4): east, north and their rates, at `time`.

    A bearing points to where the vessel was when the sound left it, and a late one further back still.
    """
    velocity = states[:, None, 2:]
    offset = states[:, None, :2] - table.position_m
    delay_s = (time - table.time + np.hypot(offset[..., 0], offset[..., 1]) / SOUND_SPEED_M_S)[..., None]
    offset -= velocity * delay_s
    range2 = np.maximum(np.vecdot(offset, offset), 1.0)
    across = offset[..., ::-1] * (1, -1) / range2[..., None]
    gradient = np.concatenate([across, -delay_s * across], axis=-1)
    variance = np.vecdot(gradient @ covariances, gradient) + SOURCE_SIZE_M**2 / range2
    variance += table.sd**2 + table.bias_sd**2 + allowance**2
    errors = wrapped(table.bearing - np.arctan2(offset[..., 0], offset[..., 1])[..., None])
    mirror = table.possible[:, 1] & (np.abs(errors[..., 1]) < np.abs(errors[..., 0]))
    error, rate = (
        np.where(mirror, errors[..., 1], errors[..., 0]),
        np.where(mirror, table.rate[:, 1], table.rate[:, 0]),
    )
    evidence = log_normal(error, variance) + np.log(math.tau / table.possible.sum(axis=1))

    earlier = offset - velocity * table.span_s[:, None] / 2
    expected = np.vecdot(earlier[..., ::-1] * (1, -1), velocity) / np.maximum(
        np.vecdot(earlier, earlier), 1.0
    )
    unsure = (covariances[:, 0, 0] + covariances[:, 1, 1])[:, None] / range2
    rate_variance = np.vecdot(across @ covariances[:, 2:, 2:], across) + SWERVE_M_S**2 / range2
    rate_variance += table.rate_variance + expected**2 * (0.01 + unsure)
    scale = USUAL_RATE + np.sqrt(table.rate_variance)
    ratio = np.exp(log_normal(rate - expected, rate_variance)) * math.pi * scale * (1 + (rate / scale) ** 2)
    return BearingFit(
        evidence, np.log(0.05 + 0.95 * np.minimum(ratio, 30)), error, gradient, np.sqrt(range2), variance
    )
