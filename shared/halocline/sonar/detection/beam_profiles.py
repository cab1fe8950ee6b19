"""Where a sound is on supplied beams, and how wide its lobe is, from its power on each of them."""

import numpy as np

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.detections import Fix
from halocline.sonar.detection.receiver import LineCandidate
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import WhitenedBeams

BIAS = 0.12  # of a lobe: how far unequal gains and an unknown pattern move its peak
NARROWEST_LOBE = 0.9  # beams; a narrower kernel would favour whole beams
LOBE_SHARE = 0.4  # of the peak: −4 dB, so that a target halfway between two beams is in both
WIDE_LOBE_BEAMS = 5
SIDELOBE_SHARE = 0.2  # −7 dB: above the sidelobes of any usable array, and below a neighbour's crossover
FAR_SIDELOBE = 0.02  # −17 dB
FALLING = 3.0  # over the distance squared: twice the sidelobes of an unshaded main lobe 3.5 beams wide
ALONE = 8.0  # times the beams around it; a sidelobe is about twice those
OVERLAPPING = 0.5  # beams this correlated come from a beamformer, which may have grating lobes
_FLANKS = np.array([-4, -3, -2, 2, 3, 4])[:, None]


def main_lobe(axis: BeamAxis, profile: Floats, start: int) -> tuple[float, float]:
    """The fractional beam of the peak that lies uphill from `start`, and its `KnownSource.lobe`."""
    peak = start
    while (
        profile[higher := max(axis.nearest(peak - 1), axis.nearest(peak + 1), key=profile.item)]
        > profile[peak]
    ):
        peak = higher
    ends = []
    for step in (-1, 1):
        end = peak
        while abs(end - peak) < (axis.count - 1) // 2 if axis.circular else 0 <= end + step < axis.count:
            if profile[(end + step) % axis.count] < LOBE_SHARE * profile[peak]:
                break
            end += step
        ends.append(end)
    beams = np.arange(ends[0], ends[1] + 1)
    lobe = max(len(beams) / 2 - 0.25, NARROWEST_LOBE)
    if len(beams) < WIDE_LOBE_BEAMS:
        beams = peak + np.arange(-1, 2)
        weights = np.maximum(profile[axis.fold(beams)], 0) * (axis.circular | (axis.fold(beams) == beams))
    elif axis.circular or 0 < ends[0] <= ends[1] < axis.count - 1:
        # The top of a wide lobe is too flat to place, but its flanks are not.
        weights = profile[axis.fold(beams)] - profile[axis.fold(beams)].min()
    else:
        return float(peak), lobe
    return float(beams @ weights / weights.sum() if weights.any() else peak) % axis.count, lobe


def line_sources(
    axis: BeamAxis, line: LineCandidate, history: SpectrumHistory, second: WhitenedBeams
) -> list[tuple[Fix, float]]:
    """Every source of one line with its strength. The loudest explains whatever may be its sidelobes."""
    column, cell, seconds = round(line.bin), round(line.bin) // CELL_BINS, line.placing_s
    excess, significant = excess_on_every_beam(axis, line, history)
    start, lift = axis.nearest(line.beam), float(second.lift[column])
    own = excess[axis.around(start)].max()
    # A loud ship's own noise hides its line on its beam no more than on its sidelobes.
    significant |= excess >= 0.5 * own
    profile = _bridged(axis, excess * second.floor[:, cell], second.live)
    if second.narrow[cell]:
        if np.median(((excess + 1) * lift - 1)[second.live]) > SIDELOBE_SHARE * ((own + 1) * lift - 1):
            return []  # hum
    elif _is_too_even(profile, line, second):
        return []
    loudest = int(np.where(significant, profile, -np.inf).argmax())
    separate = second.narrow[cell] and second.overlap[cell] <= OVERLAPPING
    peaks = [start if separate and profile[loudest] < 3 * profile[axis.around(start)].max() else loudest]
    if separate:
        peaks += _standing_alone(profile, excess * lift > 2 + 10 / seconds).tolist()
    sources: list[tuple[Fix, float]] = []
    for peak in peaks:
        beam, lobe = main_lobe(axis, profile, peak)
        strength = float(excess[axis.around(beam)].max()) * lift
        if strength > 0 and all(axis.distance(beam, fix.positions[0, 0]) > 2 * lobe for fix, _ in sources):
            variance = np.array([lobe**2 / (strength * seconds)])
            age_s = 0 if line.rate else seconds / 2
            sources.append((Fix.at(np.array([beam]), variance, age_s, lobe, (BIAS * lobe) ** 2), strength))
    return sources


def excess_on_every_beam(
    axis: BeamAxis, line: LineCandidate, history: SpectrumHistory
) -> tuple[Floats, Mask]:
    """Its whitened power over the noise's, and where that is significant."""
    test, seconds, beams = line.test, line.placing_s, np.arange(axis.count, dtype=float)[:, None]
    signals = history.cut(np.array([line.bin]), beams, np.array([line.rate]), seconds)[:, 0]
    if seconds < test.window_s:
        excess = power_by_second(signals).mean(axis=1) - 1
        return excess, excess > 4 / seconds**0.5
    excess = test.power(signals)[len(test.offsets) // 2] - test.noise_power
    return excess / test.window_s, excess > 3 + 3.5 * test.stretches**0.5


def power_by_second(signals: Complexes) -> Floats:
    power: Floats = np.abs(signals.reshape(len(signals), -1, CUT_BINS).sum(axis=2)) ** 2 / CUT_BINS
    return power


def _standing_alone(profile: Floats, significant: Mask) -> Integers:
    """Sidelobes fall with distance, and come in rows of about one height. A ship stands alone."""
    beams, count = np.flatnonzero(significant), len(profile)
    # Beams that close a circle do not always say so, and the two ends of a line array hear each other.
    apart = np.abs(np.arange(count)[:, None] - beams)
    apart = np.maximum(np.minimum(apart, count - apart), 1)
    spill = (profile[:, None] * np.maximum(FALLING / apart**2, FAR_SIDELOBE) * (apart > 1)).max(axis=0)
    around = np.maximum(profile[(beams + _FLANKS) % count].mean(axis=0), np.median(profile))
    return np.asarray(beams[profile[beams] > np.maximum(spill, ALONE * around)])


def _is_too_even(profile: Floats, line: LineCandidate, second: WhitenedBeams) -> bool:
    """Wide beams all hear a target, but not alike: d beams off, a lobe leaves about ρ^(2d²) of it."""
    centres = (np.arange(len(second.overlap)) + 0.5) * CELL_BINS
    # 1 − ρ grows as the square of the frequency.
    overlap = 1 - np.interp(line.bin, np.r_[0, centres], np.r_[0, np.sqrt(1 - second.overlap)]) ** 2
    flattest = max(SIDELOBE_SHARE, overlap ** ((0.28 * len(profile)) ** 2))
    if overlap > OVERLAPPING:  # blanked clicks make wide beams seem narrower than they are
        flattest = max(flattest, 0.92 - 3 / max(line.strength, 1) ** 0.5)
    return bool(np.quantile(profile, 0.2) > flattest * profile.max())


def _bridged(axis: BeamAxis, profile: Floats, live: Mask) -> Floats:
    """With dead beams filled in from their neighbours, so that none splits a lobe."""
    if live.all():
        return profile
    beams = np.arange(axis.count)
    return np.interp(beams, beams[live], profile[live], period=axis.count if axis.circular else None)
