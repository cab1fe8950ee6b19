"""The last look at a line that noise cannot explain: is it a target's?

It may instead be a call or a gust (it does not last), a hump in the noise (the bins beside it are as loud)
or hum (so are the other beams).
"""

from dataclasses import replace

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.detection.beam_profiles import excess_on_every_beam, power_by_second
from halocline.sonar.detection.coherent import SHORT_TESTS
from halocline.sonar.detection.receiver import PLACING_POWER, LineCandidate
from halocline.sonar.spectra.band import CELL_BINS, EDGE_BINS, SearchBand
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import WhitenedBeams

STILL_PRIOR = 3.0  # in log odds: most targets are far off, and barely move
SHORT_STILL_PRIOR = 5.0  # in 8 s, noise alone often tilts the path of a weak line by a beam
STOPPED = 5.0  # in log odds, that a line has ended within its window
BURST = 4.0  # times a line's median power
HUMP = 0.12  # of a line's power; a resonance has more than this two bins off on both sides
REPEATING = 1.25  # E[P²] / 2E[P]² of a spectrum, which is 1 ± 0.07 in noise that does not repeat
LEAKAGE = 0.02  # of a loud line into the bins beside it, where a cut ends
NULL_FLOOR, NULL_DEPTH = 0.5, 100.0  # 3 dB under the typical beam, and 20 dB under the loudest
GUST = 1.3  # times the floor, in the bins beside a line
_BESIDE_BINS = np.array([-7.0, -5, -4, -3, -2, 2, 3, 4, 5, 7])
_RATES = np.arange(-7, 8) * 0.05  # beams a second
_PIVOTS = np.array([0.25, 0.5])  # of the window, back from now


class LineVetting:
    def __init__(self, band: SearchBand, axis: BeamAxis, history: SpectrumHistory) -> None:
        self._band, self._axis, self._history = band, axis, history

    def vet(self, line: LineCandidate, needed: float, second: WhitenedBeams) -> LineCandidate | None:
        """The line with its strength and its best path, if it keeps the `needed` evidence."""
        line = replace(line, bin=min(max(line.bin, EDGE_BINS), self._band.bins - EDGE_BINS - 1))
        column, cell = round(line.bin), round(line.bin) // CELL_BINS
        narrow = bool(second.narrow[cell])
        # Where a loud ship's sidelobes are the reference, the sea in their nulls is not whitened by it.
        floors = second.floor[self._axis.around(line.beam), cell]
        in_null = floors.min() < min(NULL_FLOOR, second.floor[:, cell].max() / NULL_DEPTH)
        least_noise = float(second.dip[column]) if in_null else 1.0
        strength = self._strength_if_narrow_and_lasting(line, needed, narrow and not in_null, least_noise)
        if strength is None or (narrow and self._is_on_all_beams(line, needed, second.live)):
            return None
        line = self._best_rate(replace(line, strength=max(strength, 0.3)))
        return None if line.rate and self._crossed_a_line(line) else line

    def _crossed_a_line(self, line: LineCandidate) -> bool:
        """A moving path may owe its power to a louder line that stands still."""
        axis, travel = self._axis, line.rate * line.test.window_s
        moving, still = (
            excess_on_every_beam(axis, one, self._history)[0] for one in (line, replace(line, rate=0.0))
        )
        crossed = axis.within(line.beam - travel / 2, abs(travel) / 2 + 1)
        return bool(still[crossed].max() > 1.5 * moving[axis.around(line.beam)].max())

    def _strength_if_narrow_and_lasting(
        self, line: LineCandidate, needed: float, narrow: bool, least_noise: float
    ) -> float | None:
        beside = line.bin + _BESIDE_BINS
        beside = beside[(beside >= EDGE_BINS) & (beside <= self._band.bins - EDGE_BINS - 1)]
        signals = self._cut(np.r_[line.bin, beside], np.full((1, 1 + len(beside)), line.beam), line)
        by_second = power_by_second(signals)
        strength = float(by_second[0].mean() - 1)
        by_second[1:] = np.maximum(by_second[1:] - LEAKAGE * by_second[0].max() * (strength > 1 / LEAKAGE), 0)
        if not narrow:
            # No other beam has taken the gusts out, so the bins beside it must, second by second.
            gusts = np.maximum(by_second[1:].mean(axis=0) / GUST, 1)
            signals[0] /= np.sqrt(gusts).repeat(CUT_BINS)
            by_second /= gusts
        if not _persists(by_second[0] - 1, sigma=1.0 if narrow else 0.5):
            return None
        # A test that may wander can end far from the line whose last seconds fed it, so the whole cut counts.
        whole_cut = power_of(signals[0]).reshape(-1, CUT_BINS).mean(axis=1)
        if max(_has_stopped(by_second[0]), CUT_BINS * _has_stopped(whole_cut)) > STOPPED:
            return None
        # The louder side counts, or the foot of a steep slope would vouch for its top.
        sides = [by_second[1:][side] for side in (beside < line.bin, beside > line.bin) if side.any()]
        doubt = 2 if narrow else 0  # in σ, given to the line where the floor is well known
        noise = max(float(np.median(side.mean(axis=1))) * (1 - doubt / side.size**0.5) for side in sides)
        nearest = by_second[1:][np.abs(beside - line.bin) < 2.5].mean(axis=1).min() - 1
        if not narrow and nearest > HUMP * (by_second[0].mean() - 1) + 0.2:
            return None
        noise = max(noise, least_noise, _repetition(signals[1:], line.test.window_s))
        # It must pass with its loudest seconds cut down, or one burst would lift noise over the bar.
        loudest = BURST * max(float(np.median(by_second[0])), 2)
        signals[0] /= np.sqrt(np.maximum(by_second[0] / loudest, 1)).repeat(CUT_BINS)
        power = float(line.test.power(signals[:1]).max())
        here = power < 4 * by_second[0].sum()  # otherwise its power is that of a louder line beside it
        return strength if here and _keeps(line, power, noise, needed) else None

    def _is_on_all_beams(self, line: LineCandidate, needed: float, live: Mask) -> bool:
        """Whitening leaves hum at the level of noise, but no less coherent."""
        test, places = line.test, np.arange(self._axis.count) + line.beam % 1
        signals = self._cut(np.array([line.bin]), np.r_[line.beam, places][:, None], line)
        power = test.power(signals)[len(test.offsets) // 2]
        typical = np.median(power[1:][live]) / (test.noise_power - 1 / 3)
        return not _keeps(line, power[0], typical * (1 - 2 / (test.stretches * live.sum()) ** 0.5), needed)

    def _best_rate(self, line: LineCandidate) -> LineCandidate:
        """The sums only hint at the rate. The mean of the likely paths around theirs settles it."""
        window_s = line.test.window_s
        if line.strength > PLACING_POWER / 4:
            return replace(line, rate=0.0)
        # A target that began within the window lies on the newer part of the path.
        turned = line.beam + np.outer(_PIVOTS * window_s, _RATES - line.rate)
        beams = np.vstack([turned + side for side in (-0.3, 0, 0.3)])
        signals = self._history.cut(np.full(len(_RATES), line.bin), beams, _RATES, window_s)
        power = line.test.power(signals.reshape(beams.size, -1))[len(line.test.offsets) // 2]
        evidence = line.test.log_evidence(power).reshape(beams.shape)
        evidence += (SHORT_STILL_PRIOR if line.test in SHORT_TESTS else STILL_PRIOR) * (_RATES == 0)
        chances = np.exp(evidence - evidence.max())
        moving = chances[:, _RATES != 0].sum() > chances[:, _RATES == 0].sum()
        chances *= (_RATES != 0) == moving
        rate, beam = (float((values * chances).sum() / chances.sum()) for values in (_RATES, beams))
        return replace(line, rate=rate, beam=beam)

    def _cut(self, bins: Floats, beams: Floats, line: LineCandidate) -> Complexes:
        return self._history.cut(bins, beams, np.full(len(bins), line.rate), line.test.window_s).reshape(
            beams.size, -1
        )


def _keeps(line: LineCandidate, power: float, noise: float, needed: float) -> bool:
    """Whether it would still be evident enough if the noise were at this level rather than at 1."""
    evidence = line.test.log_evidence(np.array(power / max(noise, 1)), line.rate != 0)
    return bool(evidence >= needed - 0.7)


def _repetition(beside: Complexes, window_s: int) -> float:
    """How far the noise's peaks stand above what they should: a looped recording is nothing but lines."""
    if window_s < 15:
        return 1.0
    power = np.abs(fft.fft(beside)[:, np.r_[-window_s // 2 : window_s // 2]]) ** 2 / beside.shape[1]
    peakiness = float(np.median((power**2).mean(axis=1) / (2 * power.mean(axis=1) ** 2 + 1e-30)))
    return 2.5 * peakiness if peakiness > REPEATING else 1.0


def _has_stopped(power: Floats) -> float:
    """The log likelihood that only noise is left after some second, against a sound that lasts to the end."""
    seconds = np.arange(1, len(power) + 1)
    mean = np.maximum(power.cumsum() / seconds, 1)
    until = seconds * (mean - 1 - np.log(mean))
    return float(until.max() - until[-1])


def _persists(excess: Floats, sigma: float) -> bool:
    """Whether an excess, second by second, is a sound that lasts and is still there. `sigma` is its noise.

    A call or a gust has all its power in a few seconds, and a target that has gone has none in the last.
    """
    mean = excess.mean()
    quieter = np.sort(excess)[: len(excess) * 5 // 8]
    newest = excess[-max(1, len(excess) // 4) :]
    return bool(
        quieter.mean() > 0.3 * mean - 0.7 * sigma
        and newest.mean() > 0.4 * mean - 1.5 * sigma / len(newest) ** 0.5
    )
