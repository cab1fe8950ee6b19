"""A stored clip as a lofargram. The detector's spectra are not stored, so this is drawn from the sound."""

import numpy as np
from scipy import ndimage

from halocline.sonar.ica.dissimilarity import periodogram
from halocline.wire.spectra import to_levels
from halocline.wire.topics import Source
from halocline.wire.views import Lofargram
from halocline_services.stages.views import lofargram
from halocline_services.stages.views.sound import from_wav

FLOOR_BINS = 33  # a median over these is not lifted by a line, however long it lasts
MEDIAN_OVER_MEAN_DB = -0.75  # of noise, averaged over two segments
ROUNDING_POWER = 1 / 12  # of whole numbers


def evidence_lofargram(wav: bytes, beam: int, time: float, source: Source) -> Lofargram:
    """`time` is that of the clip's first sample. Its gaps, which are silence, get no rows."""
    sound, rate = from_wav(wav)
    whole = len(sound) // rate
    seconds = sound[: whole * rate].reshape(whole, rate)
    power = periodogram(seconds) + ROUNDING_POWER
    if whole > 1:
        power[1:] = (power[1:] + periodogram(sound[rate // 2 :][: (whole - 1) * rate].reshape(-1, rate))) / 2
    heard = np.flatnonzero(seconds.any(axis=1))
    floor = ndimage.median_filter(power.mean(axis=0), FLOOR_BINS, mode="nearest")
    level_db = 10 * np.log10(power[heard] / floor)
    level_db -= np.median(level_db, axis=1, keepdims=True) - MEDIAN_OVER_MEAN_DB
    return Lofargram(
        time=time + whole,
        source=source,
        record="evidence",
        times=time + 1.0 + heard,
        levels=to_levels(level_db, lofargram.RANGE_DB),
        **lofargram.axes(beam, 1.0),
    )
