"""Whether two tracks carry the same sound, as an echo, a sidelobe or the blur of a close pass does.

Two sources are incoherent at every delay. Two arrivals from one source are coherent at some delay.
"""

import numpy as np
from scipy import fft

from halocline.arrays import Complexes
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.tracking.track import SonarTrack

PEAK = 24.0  # times the mean noise in the cross-correlation's power; at short delays it is half as much again
SHARED = 0.15  # of the power; a separate source has less than this of its neighbour's leaking in
MOVING_RATE = 0.05  # beams a second
_SHIFTS_BINS = 0.7 * np.r_[-6:0, 1:7][:, None]  # at the sound's typical frequency


def carry_one_sound(track: SonarTrack, other: SonarTrack, first_bin: int) -> bool:
    one, two = track.latest, other.latest
    if one is None or two is None:
        return False
    own, theirs = track.broadband.spectrum, other.broadband.spectrum
    # The squared coherence that each cell would have if they were one source.
    expected = own / (1 + own) * theirs / (1 + theirs) * one.clear * two.clear
    weights = np.sqrt(expected / (one.floor * two.floor)).astype(np.float32).repeat(CELL_BINS) * one.bins
    wanted = SHARED * (expected**2).repeat(CELL_BINS) @ one.bins
    if (
        wanted / SHARED <= PEAK * expected.mean() / 3
    ):  # so faint a pair would show no peak even if they were one
        return False
    if _coherent_power((one.frames * two.frames.conj()).mean(axis=0)[None] * weights) > wanted:
        return True
    if max(abs(track.motion.rate), abs(other.motion.rate)) < MOVING_RATE:
        return False
    # Each path from a source that is passing has a Doppler shift of its own.
    bins, shares = np.arange(len(weights)), expected.repeat(CELL_BINS)
    shifts = np.rint(_SHIFTS_BINS * (first_bin + bins) / (first_bin + shares @ bins / shares.sum())).astype(
        np.intp
    )
    shifted = two.frames[-1].conj().take(bins + shifts, mode="clip")
    shifted *= 1 - 2 * (shifts & 1).astype(np.float32)  # as seen from the middle of the frame
    return bool(_coherent_power(shifted * (one.frames[-1] * weights)) > wanted)


def _coherent_power(cross_spectra: Complexes) -> float:
    """The most that any row has in the peaks of its cross-correlation."""
    correlation = power_of(fft.ifft(cross_spectra, norm="ortho"))
    noise = np.median(correlation[0]) / np.log(2)
    return float(np.vecdot(correlation, correlation > PEAK * noise).max())
