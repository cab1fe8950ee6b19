"""The last look at a line that noise cannot explain: is it a target, and where?

It may instead be a call or a gust (it does not last), a hump in the noise (the bins beside it are as loud),
hum (so are the other beams) or a sidelobe (another beam is far louder).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.detection.coherent import SHORT_TESTS, LineTest
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sidelobes import stands_alone
from halocline.sonar.sightings import OVERLAPPING, LineSighting, locate, persists
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.tonals import WEAKEST
from halocline.sonar.whitener import Second

SIDELOBE_SHARE = 0.2  # −7 dB: above the sidelobes of any usable array, and below a neighbour's crossover
PLACING_POWER = 60.0  # seconds × strength, enough to place a line within a tenth of a beam
STILL_PRIOR = 3.0  # in surprise: most targets are far off, and barely move
SHORT_STILL_PRIOR = 5.0  # in 8 s, noise alone often tilts the path of a weak line by a beam
BURST = 4.0  # times a line's median power
HUMP = 0.12  # of a line's power; a resonance has more than this two bins off on both sides
REPEATING = 1.25  # E[P²] / 2E[P]² of a spectrum, which is 1 ± 0.07 in noise that does not repeat
SURELY_UNEVEN = 0.92  # of the peak, on the quietest fifth of the beams, before noise is allowed for
LEAKAGE = 0.02  # of a loud line into the bins beside it, where a cut ends
NULL_FLOOR, NULL_DEPTH = 0.5, 100.0  # 3 dB under the typical beam, and 20 dB under the loudest
GUST = 1.3  # times the floor, in the bins beside a line
MOVING_SURPRISE = 2.5  # ln of how many more independent paths move than stand still
_BESIDE_BINS = np.array([-7.0, -5, -4, -3, -2, 2, 3, 4, 5, 7])
_RATES = np.arange(-7, 8) * 0.05  # beams a second
_PIVOTS = np.array([0.25, 0.5])  # of the window, back from now
_EDGE_BINS = CUT_BINS // 2


@dataclass(frozen=True)
class Candidate:
    bin: float
    beam: float
    rate: float
    test: LineTest
    surprise: float


class LineVetting:
    def __init__(self, space: SearchSpace, history: SpectrumHistory) -> None:
        self._space, self._history = space, history

    def vet(self, line: Candidate, needed: float, second: Second) -> LineSighting | None:
        """`needed` is the surprise that it must keep."""
        space = self._space
        line = replace(line, bin=min(max(line.bin, _EDGE_BINS), space.bins - _EDGE_BINS - 1))
        column, cell = round(line.bin), round(line.bin) // CELL_BINS
        narrow = bool(second.narrow[cell])
        # Where a loud ship's sidelobes are the reference, the sea in their nulls is not whitened by it.
        floors = second.floor[space.around(line.beam), cell]
        in_null = floors.min() < min(NULL_FLOOR, second.floor[:, cell].max() / NULL_DEPTH)
        least_noise = float(second.dip[column]) if in_null else 1.0
        strength = self._strength_if_narrow_and_lasting(line, needed, narrow and not in_null, least_noise)
        if strength is None or (narrow and self._is_on_all_beams(line, needed, second.live)):
            return None
        if space.directional:
            line = self._best_rate(line, strength)
        excess, significant, by_second = self._on_every_beam(line, strength)
        start = space.nearest(line.beam)
        if line.rate and self._crossed_a_line(line, strength, excess[space.around(start)].max()):
            return None
        floor, lift = second.floor[:, cell], float(second.lift[column])
        # A loud ship's own noise hides its line on its beam no more than on its sidelobes.
        significant |= excess >= 0.5 * excess[space.around(start)].max()
        profile: Floats = excess * floor

        if not space.directional:
            profile = excess * significant
        elif narrow:
            lifted = (excess + 1) * lift - 1
            if np.median(lifted[second.live]) > SIDELOBE_SHARE * lifted[space.around(start)].max():
                return None
        elif second.strong[column]:
            profile = (second.recent[:, column] - floor) * second.live
        if space.formed or not narrow or second.overlap[cell] > OVERLAPPING:
            start = int(np.where(significant, profile, -np.inf).argmax())
        beam, lobe = locate(space, profile, start, second.live)
        peak = float(profile[lobe].max(initial=0))
        outshone = peak < 1.5 * SIDELOBE_SHARE * profile[significant].max(initial=0)
        if peak <= 0 or (outshone and not stands_alone(space, second, beam, line.bin)):
            return None
        there = by_second[space.nearest(beam)]
        if (abs(beam - line.beam) > 1 or there.mean() > 2 * strength) and not persists(there, sigma=1.0):
            return None
        if (
            space.directional
            and not narrow
            and self._is_too_even(profile[second.live] / peak, line, strength, second)
        ):
            return None
        strength = max(strength, float(excess[lobe].max()), WEAKEST)
        return LineSighting(
            beam, line.rate, line.test.window_s, profile / peak, lobe, strength, line.bin, strength * lift
        )

    def _strength_if_narrow_and_lasting(
        self, line: Candidate, needed: float, narrow: bool, least_noise: float
    ) -> float | None:
        beside = line.bin + _BESIDE_BINS
        beside = beside[(beside >= _EDGE_BINS) & (beside <= self._space.bins - _EDGE_BINS - 1)]
        signals = self._cut(np.r_[line.bin, beside], np.full((1, 1 + len(beside)), line.beam), line)
        by_second = _power_by_second(signals)
        strength = float(by_second[0].mean() - 1)
        by_second[1:] = np.maximum(by_second[1:] - LEAKAGE * by_second[0].max() * (strength > 1 / LEAKAGE), 0)
        if not narrow:
            # No other beam has taken the gusts out, so the bins beside it must, second by second.
            gusts = np.maximum(by_second[1:].mean(axis=0) / GUST, 1)
            signals[0] /= np.sqrt(gusts).repeat(CUT_BINS)
            by_second /= gusts
        if not persists(by_second[0] - 1, sigma=1.0 if narrow else 0.5):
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
        return strength if _keeps(line, power, noise, needed) else None

    def _is_on_all_beams(self, line: Candidate, needed: float, live: Mask) -> bool:
        """Whitening leaves hum at the level of noise, but no less coherent."""
        test, places = line.test, np.arange(self._space.beams) + line.beam % 1
        signals = self._cut(np.array([line.bin]), np.r_[line.beam, places][:, None], line)
        power = test.power(signals)[len(test.offsets) // 2]
        typical = np.median(power[1:][live]) / (test.noise_power - 1 / 3)
        return not _keeps(line, power[0], typical * (1 - 2 / (test.stretches * live.sum()) ** 0.5), needed)

    def _on_every_beam(self, line: Candidate, strength: float) -> tuple[Floats, Mask, Floats]:
        """Its whitened power over the noise's, where that is significant, and the same second by second."""
        test = line.test
        signals = self._cut(np.array([line.bin]), np.arange(self._space.beams, dtype=float)[:, None], line)
        by_second = _power_by_second(signals) - 1
        seconds = math.ceil(PLACING_POWER / max(strength, 1))
        if seconds < test.window_s:  # a strong line is placed by its last seconds, which do not lag
            excess = by_second[:, -seconds:].mean(axis=1)
            return excess, excess > 4 / seconds**0.5, by_second
        excess = test.power(signals)[len(test.offsets) // 2] - test.noise_power
        return excess / test.window_s, excess > 3 + 3.5 * test.stretches**0.5, by_second

    def _crossed_a_line(self, line: Candidate, strength: float, excess: float) -> bool:
        """A moving path may owe its power to a louder line that stands still."""
        travel = line.rate * line.test.window_s
        still = self._on_every_beam(replace(line, rate=0.0), strength)[0]
        return bool(
            still[self._space.within(line.beam - travel / 2, abs(travel) / 2 + 1)].max() > 1.5 * excess
        )

    def _is_too_even(self, profile: Floats, line: Candidate, strength: float, second: Second) -> bool:
        """Wide beams all hear a target, but not alike: d beams off, a lobe leaves about ρ^(2d²) of it."""
        centres = (np.arange(self._space.cells) + 0.5) * CELL_BINS
        # 1 − ρ grows as the square of the frequency.
        overlap = 1 - np.interp(line.bin, np.r_[0, centres], np.r_[0, np.sqrt(1 - second.overlap)]) ** 2
        flattest = max(SIDELOBE_SHARE, overlap ** ((0.28 * self._space.beams) ** 2))
        if overlap > OVERLAPPING:  # blanked clicks make wide beams seem narrower than they are
            flattest = max(flattest, SURELY_UNEVEN - 3 / max(strength, 1) ** 0.5)
        return bool(np.quantile(profile, 0.2) > flattest)

    def _best_rate(self, line: Candidate, strength: float) -> Candidate:
        """The sums only hint at the rate. The mean of the likely paths around theirs settles it."""
        window_s = line.test.window_s
        if strength > PLACING_POWER / 4:
            return replace(line, rate=0.0)
        # A target that began within the window lies on the newer part of the path.
        turned = line.beam + np.outer(_PIVOTS * window_s, _RATES - line.rate)
        beams = np.vstack([turned + side for side in (-0.3, 0, 0.3)])
        signals = self._history.cut(np.full(len(_RATES), line.bin), beams, _RATES, window_s)
        power = line.test.power(signals.reshape(beams.size, -1))[len(line.test.offsets) // 2]
        surprise = line.test.log_evidence(power).reshape(beams.shape)
        surprise += (SHORT_STILL_PRIOR if line.test in SHORT_TESTS else STILL_PRIOR) * (_RATES == 0)
        chances = np.exp(surprise - surprise.max())
        moving = chances[:, _RATES != 0].sum() > chances[:, _RATES == 0].sum()
        chances *= (_RATES != 0) == moving
        rate, beam = (float((values * chances).sum() / chances.sum()) for values in (_RATES, beams))
        return replace(line, rate=rate, beam=beam)

    def _cut(self, bins: Floats, beams: Floats, line: Candidate) -> Complexes:
        return self._history.cut(bins, beams, np.full(len(bins), line.rate), line.test.window_s).reshape(
            beams.size, -1
        )


def _keeps(line: Candidate, power: float, noise: float, needed: float) -> bool:
    """Whether it would still be surprising enough if the noise were at this level rather than at 1."""
    surprise = line.test.log_evidence(np.array(power / max(noise, 1))) - MOVING_SURPRISE * (line.rate != 0)
    return bool(surprise >= needed - 0.7)


def _repetition(beside: Complexes, window_s: int) -> float:
    """How far the noise's peaks stand above what they should: a looped recording is nothing but lines."""
    if window_s < 15:
        return 1.0
    power = np.abs(fft.fft(beside)[:, np.r_[-window_s // 2 : window_s // 2]]) ** 2 / beside.shape[1]
    peakiness = float(np.median((power**2).mean(axis=1) / (2 * power.mean(axis=1) ** 2 + 1e-30)))
    return 2.5 * peakiness if peakiness > REPEATING else 1.0


def _power_by_second(signals: Complexes) -> Floats:
    power: Floats = np.abs(signals.reshape(len(signals), -1, CUT_BINS).sum(axis=2)) ** 2 / CUT_BINS
    return power
