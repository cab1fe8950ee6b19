"""Reads the one contact that hydrophones with no geometry had in a checkpoint of 0.1.0."""

import math

from halocline.packing import State
from halocline.sonar.passages.source import Source
from halocline.sonar.spectra.band import SearchBand
from halocline.sonar.tracking.contact import Contact


def sources_of(tracker: State, band: SearchBand, now: float) -> dict[int, Source]:
    """Each begins anew at `now` under its old number, and takes the sounds that are there from then on."""
    sources = {}
    for track in tracker["tracks"][-1:]:
        number, (bins, _, snrs, _) = track["number"], track["tonals"].T
        tonals_hz = sorted(band.frequency_hz(bins).round(2).tolist())
        snr_db = 10 * math.log10(max([1.0, *snrs.tolist()]))
        source = sources[number] = Source(number, now, now, faded=True)
        source.contact = Contact(number, 0.0, [0], None, tonals_hz, [], snr_db, None, None, heard=False)
        source.record.hear(now, now, 0)
    return sources
