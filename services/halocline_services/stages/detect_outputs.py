"""A detector's contacts and spectra, as they go on the wire."""

from collections.abc import Iterable

import numpy as np

from halocline.sonar.spectra.display import Display
from halocline.sonar.tracking.contact import Contact
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import HarmonicFamily, SonarContact
from halocline.wire.spectra import Spectra, power_levels

_DIRECTION = ("bearing_deg", "bearing_sd_deg", "mirror_bearing_deg", "bearing_rate_deg_s", "elevation_deg")


def contact_details(contact: Contact, block: Beams, band_hz: tuple[float, float]) -> SonarContact:
    """No direction is given while the sound contradicts the array's positions."""
    direction = {
        name: None if block.array_mismatch else _rounded(getattr(contact, name)) for name in _DIRECTION
    }
    return SonarContact(
        beam=round(contact.beam, 2),
        beams=contact.beams,
        beam_rate_per_s=_rounded(contact.beam_rate_per_s),
        **direction,
        tonals_hz=contact.tonals_hz,
        harmonic_families=[
            HarmonicFamily(fundamental_hz=round(fundamental_hz, 2), tonals_hz=members)
            for fundamental_hz, members in contact.harmonic_families
        ],
        broadband_hz=contact.broadband_hz,
        snr_db=round(contact.snr_db, 1),
        shaft_rate_hz=_rounded(contact.shaft_rate_hz),
        blade_rate_hz=_rounded(contact.blade_rate_hz),
        band_hz=band_hz,
    )


def spectra_of(block: Beams, display: Display, contacts: Iterable[SonarContact]) -> Spectra:
    levels = power_levels(display.power)
    levels[~display.live] = 0
    return Spectra(
        sensor=block.sensor,
        time=block.end_time,
        source=block.source,
        origin=block.origin,
        sample_rate_hz=block.sample_rate_hz,
        layout=block.layout,
        heading_deg=block.heading_deg,
        bin_hz=display.bin_hz,
        first_bin=display.first_bin,
        levels=levels,
        statistic=np.asarray(display.statistic, np.float32),
        contact_beams=sorted({beam for contact in contacts for beam in contact.beams}),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
