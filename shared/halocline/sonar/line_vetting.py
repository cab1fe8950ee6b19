"""The last look at a line that noise cannot explain: is it a target, and where?

It may instead be a call or a gust (it does not last), a hump in the noise (the bins beside it are as loud),
hum (so are the other beams) or a sidelobe (another beam is far louder).
"""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Complexes, Floats
from halocline.sonar.coherent import LineTest
from halocline.sonar.history import CUT_BINS, SpectrumHistory
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sightings import LineSighting, locate, persists
from halocline.sonar.spectra import Second

SIDELOBE_SHARE = 0.2  # −7 dB: above the sidelobes of any usable array, and below a neighbour's crossover
OVERLAPPING = 0.5  # beams this correlated come from a beamformer, whose grating lobes are no second target
_BESIDE_BINS = np.array([-9.0, -7, -5, -3, 3, 5, 7, 9])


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

    def correlation(self, second: Second, bins: Floats, beams: Floats) -> Floats:
        """Between the two beams that each place lies between. Never below 0, which errs on the safe side."""
        below = self._space.fold(np.floor(beams).astype(np.intp))
        return np.maximum(second.correlation[below, bins.astype(np.intp) // CELL_BINS], 0)

    def vet(self, line: Candidate, needed: float, second: Second) -> LineSighting | None:
        space, test = self._space, line.test
        bin_ = float(np.clip(line.bin, CUT_BINS / 2, space.bins - CUT_BINS / 2 - 1))
        beside = bin_ + _BESIDE_BINS
        beside = beside[(beside >= CUT_BINS / 2) & (beside <= space.bins - CUT_BINS / 2 - 1)]
        own = self._cut(np.r_[bin_, beside], np.full(1 + len(beside), line.beam), line, second)
        by_second = _power_by_second(own)
        strength = float(by_second[0].mean() - 1)
        if not persists(by_second[0] - 1, sigma=1.0):
            return None
        # The louder side counts, or the foot of a steep slope would vouch for its top.
        sides = [by_second[1:][side] for side in (beside < bin_, beside > bin_) if side.any()]
        noise = max(float(np.median(side.mean(axis=1))) * (1 - 2 / side.size**0.5) for side in sides)
        power = float(test.power(own[:1]).max())
        if not self._stands_out(line, power, noise, needed):
            return None

        start = space.nearest(line.beam)
        everywhere = self._cut(np.full(space.beams, bin_), np.arange(space.beams, dtype=float), line, second)
        excess = _power_by_second(everywhere).mean(axis=1) - 1
        significant = excess > 3.5 / test.window_s**0.5
        column, cell = round(bin_), round(bin_) // CELL_BINS
        floor, lift = second.floor[:, cell], second.lift[column]
        if not space.directional:
            profile = np.where(significant | (np.arange(space.beams) == start), np.maximum(excess, 0.01), 0)
            start = int(profile.argmax())
        elif second.narrow[cell]:
            elsewhere = self._cut(
                np.full(space.beams, bin_), np.arange(space.beams) + line.beam % 1, line, second
            )
            typical = np.median(test.power(elsewhere)[second.live, len(test.offsets) // 2])
            level = typical / (test.stretches - 1 / 3) * (1 - 2 / (test.stretches * second.live.sum()) ** 0.5)
            if not self._stands_out(line, power, float(level), needed):
                return None
            lifted = (excess + 1) * lift - 1
            if np.median(lifted[second.live]) > SIDELOBE_SHARE * lifted[self._around(start)].max():
                return None
            profile = excess * floor
        else:
            profile = (
                second.recent[:, column] - floor if second.strong[column] else excess * floor
            ) * second.live
            start = int(np.where(significant, profile, -np.inf).argmax()) if significant.any() else start
            # Wide beams all hear a target, but not alike. Gaussian lobes would leave ρ^(2d²) of it d beams off.
            flattest = max(SIDELOBE_SHARE, float(second.overlap[cell]) ** (0.6 * (space.beams / 4) ** 2))
            if np.quantile(profile[second.live], 0.2) > flattest * profile[start]:
                return None
        beam, lobe = locate(space, profile, start, second.live)
        peak = float(profile[lobe].max())
        rival_share = 0.99 if second.overlap[cell] > OVERLAPPING else 1.5 * SIDELOBE_SHARE
        if peak <= 0 or peak < rival_share * profile[significant].max(initial=0):
            return None
        strength = max(strength, float(excess[lobe].max()), 0.3)
        return LineSighting(
            beam=beam,
            rate=line.rate,
            window_s=test.window_s,
            profile=profile / peak,
            lobe=lobe,
            strength=strength,
            bin=bin_,
            snr=strength * lift,
        )

    def _around(self, beam: int) -> Floats:
        return self._space.fold(beam + np.arange(-1, 2))

    def _stands_out(self, line: Candidate, power: float, noise: float, needed: float) -> bool:
        """Whether it would still pass if the noise were at this level rather than at 1."""
        before, after = line.test.surprise(np.array([power, power / max(noise, 1)]))
        return bool(after - max(before - line.surprise, 0) * (before < 100) >= needed - 0.5)

    def _cut(self, bins: Floats, beams: Floats, line: Candidate, second: Second) -> Complexes:
        rates = np.full(len(bins), line.rate)
        return self._history.cut(
            bins, beams, rates, line.test.window_s, self.correlation(second, bins, beams)
        )


def _power_by_second(signals: Complexes) -> Floats:
    power: Floats = np.abs(signals.reshape(len(signals), -1, CUT_BINS).sum(axis=2)) ** 2 / CUT_BINS
    return power
