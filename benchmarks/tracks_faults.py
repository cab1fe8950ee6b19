"""Contacts drawn from a harbour's geometry, with the faults of a real detector. No sound is made.

The faults are those seen in the detector's findings:

- Vessels that an array cannot resolve are one contact, with all their lines and the loudest's propeller.
  When they part, the contacts may have changed places, and the weaker's comes back late.
- A loud vessel's line, or a band of its noise, comes back as a contact in another direction.
- A contact wanders off with some of its vessel's lines while it claims a small error.
- A line array's error grows towards its ends.
"""

import math
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from benchmarks.tracks_scenes import HEADING_ERROR_DEG, START_TIME
from halocline.wire.findings import Finding, Findings
from halocline.wire.sonar_contact import SonarContact
from halocline_simulators.harbour.scene import SimulatedVessel

RESOLUTION_DEG = 2.5  # for equal levels, and abeam of a line. It doubles with each 15 dB between them
RETURNS_AFTER_S, TURN_S = 8, 20
ECHOES_PER_S, WANDERERS_PER_S, LASTS_S = 1 / 300, 1 / 1500, 80  # on each array


class TurningVessel(SimulatedVessel):
    turn_s: float
    turn_deg: float

    def position_at(self, time_s):
        rate = math.radians(self.turn_deg) / TURN_S
        time_s = np.asarray(time_s, float)
        turning_s = (time_s - self.turn_s).clip(0, TURN_S)
        way = time_s.clip(max=self.turn_s) + (np.exp(1j * rate * turning_s) - 1) / (1j * rate)
        way += (time_s - self.turn_s - TURN_S).clip(min=0) * np.exp(1j * rate * TURN_S)
        way *= self.speed_m_s * np.exp(1j * math.radians(self.course_deg))
        return self.position_m + np.stack([way.imag, way.real], axis=-1)


def with_turns(harbour, seed, duration_s):
    """Two of its vessels, one with AIS and one without, turn once by up to a right angle."""
    rng = np.random.default_rng([seed, 8])
    turning = [
        TurningVessel(**dict(one), turn_s=rng.uniform(0.2, 0.8) * duration_s, turn_deg=rng.uniform(-90, 90))
        for one in harbour.vessels[:2]
    ]
    return harbour.model_copy(update={"vessels": turning + harbour.vessels[2:]})


@dataclass
class Stray:
    key: int
    vessel: int
    bearing_deg: float
    rate_deg_s: float
    lines: slice
    until_s: float


@dataclass
class FaultyArray:
    rng: np.random.Generator
    sonar: object
    vessels: list
    keys: dict = field(default_factory=dict)
    hidden_s: dict = field(default_factory=dict)
    strays: list = field(default_factory=list)

    def __post_init__(self):
        self.is_line = not np.any(np.array(self.sonar.elements.xy_m)[:, 1])
        self.axis_deg, self.numbers = self.sonar.heading_deg + 90, count()
        self.bias_deg, self.errors = (
            self.rng.normal(0, HEADING_ERROR_DEG),
            self.rng.normal(size=len(self.vessels)),
        )
        self.hears_rhythm = self.rng.random(len(self.vessels)) < 0.85

    def contacts(self, second, positions, velocities):
        rng, offsets = self.rng, positions - self.sonar.elements.position_m
        ranges = np.linalg.norm(offsets, axis=1)
        bearings = np.degrees(np.arctan2(*(offsets - velocities * ranges[:, None] / 1500).T))
        doppler = 1 - np.vecdot(offsets, velocities) / ranges / 1500
        levels = [one.broadband.snr_db for one in self.vessels] - 20 * np.log10(ranges / 400)
        if self.is_line:
            bearings = self.axis_deg + np.abs(_wrapped(bearings - self.axis_deg))
        widths = (
            1 / np.maximum(np.sin(np.radians(bearings - self.axis_deg)), 0.1)
            if self.is_line
            else np.full(len(ranges), 0.7)
        )
        self.errors = 0.85 * self.errors + math.sqrt(1 - 0.85**2) * rng.normal(size=len(ranges))
        tonals = [
            [one.frequency_hz * shift + rng.normal(0, 0.07) for one in vessel.tonals]
            for vessel, shift in zip(self.vessels, doppler, strict=True)
        ]
        found = {}
        for leader, *under in self._groups(second, bearings, levels, widths):
            shares = 10 ** ((levels[under] - levels[leader]) / 10) / 2
            bearing = bearings[leader] + shares @ _wrapped(bearings[under] - bearings[leader]) / (
                1 + shares.sum()
            )
            propeller = self.vessels[leader].broadband
            shaft_hz = propeller.shaft_rate_hz * doppler[leader] + rng.normal(0, 0.004)
            found[self.keys[leader]] = self._contact(
                bearing + 0.15 * widths[leader] * self.errors[leader],
                (0.4 if self.is_line else 0.15) * widths[leader],
                [hz for one in (leader, *under) for hz in tonals[one]],
                (shaft_hz, shaft_hz * propeller.blades) if self.hears_rhythm[leader] else (None, None),
            )
        self._start_strays(second, bearings, levels)
        for stray in self.strays:
            stray.bearing_deg += stray.rate_deg_s
            found[stray.key] = self._contact(
                stray.bearing_deg + rng.normal(0, 0.2), 0.6, tonals[stray.vessel][stray.lines], (None, None)
            )
        return found

    def _groups(self, second, bearings, levels, widths):
        """The vessels of each contact, loudest first."""
        groups = []
        for vessel in np.argsort(-levels).tolist():
            for group in groups:
                leader = group[0]
                reach = min(
                    RESOLUTION_DEG * widths[leader] * 2 ** ((levels[leader] - levels[vessel]) / 15), 15
                )
                if abs(_wrapped(bearings[vessel] - bearings[leader])) < reach:
                    if vessel in self.keys and (self.rng.random() < 0.3 or leader not in self.keys):
                        self.keys[leader] = self.keys[vessel]
                    self.keys.pop(vessel, None)
                    self.hidden_s[vessel] = second
                    group.append(vessel)
                    break
            else:
                if second - self.hidden_s.get(vessel, -math.inf) > RETURNS_AFTER_S:
                    self.keys.setdefault(vessel, next(self.numbers))
                    groups.append([vessel])
        return groups

    def _start_strays(self, second, bearings, levels):
        rng, until_s = self.rng, second + self.rng.exponential(LASTS_S)
        self.strays = [one for one in self.strays if one.until_s > second]
        if rng.random() < ECHOES_PER_S:
            lines = slice(rng.integers(2))
            self.strays.append(
                Stray(
                    next(self.numbers),
                    levels.argmax(),
                    rng.uniform(0, 360),
                    rng.normal(0, 0.1),
                    lines,
                    until_s,
                )
            )
        if rng.random() < WANDERERS_PER_S and self.keys:
            vessel = rng.choice(list(self.keys))
            self.strays.append(
                Stray(self.keys.pop(vessel), vessel, bearings[vessel], rng.normal(0, 0.3), slice(2), until_s)
            )
            self.hidden_s[vessel] = second + 20

    def _contact(self, bearing_deg, sd_deg, tonals_hz, rates_hz):
        mirror_deg = (2 * self.axis_deg - bearing_deg + self.bias_deg) % 360 if self.is_line else None
        return SonarContact(
            **{"beam": 0, "beams": [0], "snr_db": 20, "band_hz": (10, 2000)},
            bearing_deg=(bearing_deg + self.bias_deg) % 360,
            mirror_bearing_deg=mirror_deg,
            bearing_sd_deg=sd_deg,
            tonals_hz=sorted(tonals_hz),
            shaft_rate_hz=rates_hz[0],
            blade_rate_hz=rates_hz[1],
        )


def _wrapped(degrees):
    return (degrees + 180) % 360 - 180


def drawn_findings(harbour, seed, duration_s):
    """In order of time, as `findings_of` gives the detector's."""
    rng = np.random.default_rng([seed, 9])
    arrays = {name: FaultyArray(rng, sonar, harbour.vessels) for name, sonar in harbour.sonars.items()}
    paths = np.stack([one.position_at(np.arange(duration_s + 1)) for one in harbour.vessels], axis=1)
    return [
        Findings(
            sensor=name,
            service="detect",
            time=START_TIME + second,
            source="simulated",
            findings=[
                Finding(key=f"contact-{key}", since=START_TIME, details=contact)
                for key, contact in array.contacts(
                    second, paths[second], paths[second + 1] - paths[second]
                ).items()
            ],
        )
        for second in range(3, duration_s)
        for name, array in arrays.items()
    ]
