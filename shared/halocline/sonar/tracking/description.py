"""What the operator is told of a source."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from halocline.arrays import Mask
from halocline.sonar.array.bearings import Bearings, fan_deg
from halocline.sonar.array.directions import ELEVATION_STEP_DEG, BeamAxis
from halocline.sonar.array.geometry import Geometry
from halocline.sonar.array.layout import Layout
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.harmonics import harmonic_families
from halocline.sonar.tracking.contact import Contact
from halocline.sonar.tracking.tonals import SURE, Tonals
from halocline.sonar.tracking.track import SonarTrack

EVIDENCE_AGE_S = 0.75  # from the middle of a second's two frames to its end
NOISE_BANDWIDTH = 1.23  # of the sine window, in bins
MAX_SNR = 1e15  # a test tone with no noise would be infinite, which JSON cannot hold


class Describer:
    def __init__(self, band: SearchBand, layout: Layout) -> None:
        self._band, self._layout = band, layout
        self._axis, self._bearings = BeamAxis(layout.channels, layout.circular), Bearings(layout)
        geometry = Geometry(layout.element_xyz_m) if layout.element_xyz_m else None
        self._tells_up_from_down = geometry is not None and not geometry.is_level

    def describe(
        self, track: SonarTrack, arrivals: Sequence[SonarTrack], excluded: Mask, heading_deg: float
    ) -> Contact:
        """`heading_deg` is the array's at the time of the evidence. A silent source stays as it was."""
        place = self._place(track, heading_deg)
        if track.contact is None or (track.audible and (track.tonals or track.broadband)):
            track.contact = Contact(**place, **self._sounds(track, arrivals, excluded))
        then_deg, now_deg, sd_deg = track.contact.bearing_deg, place["bearing_deg"], place["bearing_sd_deg"]
        if sd_deg is not None and then_deg is not None and now_deg is not None:
            sd_deg = min(math.hypot(sd_deg, (now_deg - then_deg + 180) % 360 - 180), 90)
        now = {"bearing_sd_deg": sd_deg, "heard": track.heard, "sound": track.sound}
        return Contact(**vars(track.contact) | now)

    def _place(self, track: SonarTrack, heading_deg: float) -> dict[str, Any]:
        motion, bearings = track.motion, self._bearings
        sides = (
            motion.sides[:1] if motion.side_is_known else sorted(motion.sides, key=lambda one: one.mirrored)
        )
        course = motion.sides[0].ahead(EVIDENCE_AGE_S)
        beam = float(self._axis.confine([motion.position[0] + motion.rate * EVIDENCE_AGE_S])[0])
        chances = [math.exp(odds) for odds in track.alias_log_odds.tolist()]
        apart = [self._axis.distance(step, 0) for step in track.aliases[:, 0].tolist()]
        doubt = sum(chance * each**2 for chance, each in zip(chances, apart, strict=True)) / sum(chances)
        first, *mirror = (
            bearings.at(side.position + side.rate * EVIDENCE_AGE_S, side.mirrored, heading_deg)
            for side in sides
        )
        elevation_deg, lobe = None, min(max(track.lobe, 0.8), self._axis.count / 4)
        if self._layout.elevations_deg:
            elevation_deg = fan_deg(beam, self._axis.count)
        elif motion.elevations and self._tells_up_from_down:
            elevation_deg = motion.elevations[0].ahead(EVIDENCE_AGE_S).position * ELEVATION_STEP_DEG
        return {
            "number": track.number,
            "beam": beam,
            "beams": np.flatnonzero(self._axis.within(beam, lobe)).tolist(),
            "beam_rate_per_s": motion.rate,
            "bearing_deg": first,
            "bearing_sd_deg": bearings.sd_at(beam, math.sqrt(course.variance + track.bias_variance + doubt)),
            "mirror_bearing_deg": mirror[0] if mirror else None,
            "bearing_rate_deg_s": bearings.rate_at(beam, sides[0].rate, sides[0].mirrored),
            "elevation_deg": elevation_deg,
            "found_after_s": track.found_after_s,
        }

    def _sounds(self, track: SonarTrack, arrivals: Sequence[SonarTrack], excluded: Mask) -> dict[str, Any]:
        band, lines = self._band, track.tonals
        if arrivals:
            lines = Tonals()
            lines.absorb(np.hstack([one.tonals.table for one in (track, *arrivals)]))
        listed = (lines.log_odds > min(0, lines.log_odds.max(initial=-SURE) - 1)) & ~excluded[
            lines.bins.astype(int)
        ]
        tonals_hz = np.sort(band.frequency_hz(lines.bins[listed])).round(2)
        snr = (
            lines.snrs(track.broadband.spectrum * (track.broadband.log_odds > 0))[listed].max(initial=0)
            * NOISE_BANDWIDTH
            * band.bin_hz
        )
        loudest = max((track, *arrivals), key=lambda one: one.broadband.lasting.max()).broadband
        broadband_hz = None
        if loudest and (loudest.log_odds > 0 or not snr):
            cells = loudest.best_cells()
            low_hz = max(band.bin_hz * (band.first_bin + CELL_BINS * cells.start), band.band_hz[0])
            high_hz = min(band.bin_hz * (band.first_bin + CELL_BINS * cells.stop), band.band_hz[1])
            broadband_hz, snr = (float(low_hz), float(high_hz)), snr or loudest.spectrum[cells].mean()
        shaft_rate_hz, blade_rate_hz = track.propeller.rates()
        return {
            "tonals_hz": tonals_hz.tolist(),
            "harmonic_families": harmonic_families(tonals_hz),
            "snr_db": 10 * math.log10(min(max(snr, 1 / MAX_SNR), MAX_SNR)),
            "shaft_rate_hz": shaft_rate_hz,
            "blade_rate_hz": blade_rate_hz,
            "broadband_hz": broadband_hz,
            "power": track.power,
        }
