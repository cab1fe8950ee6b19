"""Finds tonals: path sums nominate a few cells, the coherent tests judge them, and the best are vetted.

The receiver then says which sources each line comes from. A known line is left out of the search on every
beam, so that none of its sidelobes can be found. It is located again in its turn instead.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halocline.arrays import Complexes, Floats, Mask
from halocline.restorable import Restorable
from halocline.sonar.detection.coherent import LONG_TESTS, SHORT_TESTS, LineTest
from halocline.sonar.detection.detections import KnownSource, LineDetection
from halocline.sonar.detection.line_vetting import LineVetting
from halocline.sonar.detection.path_sums import PathSums, power_map
from halocline.sonar.detection.receiver import LineCandidate, Receiver
from halocline.sonar.spectra.band import CELL_BINS
from halocline.sonar.spectra.history import SpectrumHistory
from halocline.sonar.spectra.whitening import WhitenedBeams

RATES = np.arange(-8, 9) * 0.044  # beams a second, of the weakest targets; strong ones may be faster
SHORT_NOMINEES = 12  # per 64 beams × 2048 bins
LONG_NOMINEES = 40  # five times as many gain under 0.2 dB
NOMINEE_SIGMAS = 4.0  # below this, noise has many peaks on every beam
COMPANION_NOMINEES = 8
BRIMMING = 12.0  # whitened power
WATCHED_WITHIN = 5.0  # of the threshold: tested again each second, until the next long sums
MAX_VETTED = 12  # a second; this bounds the cost of a ship with hundreds of lines
SURE = 12.0  # this far past the threshold, a longer window adds nothing but lag
FEWEST_COUNTED = 32  # beams; few are no check on each other, so they get no lower threshold
UNSTEADY_PENALTY = 5.0  # about 0.9 dB, as counted on rain and wind
UNSTEADY_MOVING_PENALTY = 15.0  # a moving path can string the gusts of several beams together
MAX_TOGETHER = 6
LINE_PENALTY = 1.2  # what each further line of one target must add to the evidence, as counted on noise
REST_S = 3  # before a line that no track has taken is looked at again
REVIEWED_STRENGTH = 3.0  # a weaker line says too little in 8 s about where it is
SHORT_SIGMAS = 9.0  # how far over its mean the short sum of a line at the threshold lies
_BESIDE = np.outer([3, 4, 5], [-1, 1])[..., None]  # bins


class _Nominees(NamedTuple):
    bins: Floats
    places: Floats
    """(places, nominees): a beam, and halfway to its neighbours."""
    rates: Floats


class LineSearch(Restorable):
    SAVED = (
        "_history",
        "_short",
        "_long",
        "_watched",
        "_resting_until",
        "_reviewed",
        "_refusals",
        "_seconds",
    )

    def __init__(self, receiver: Receiver, false_per_s: float) -> None:
        self._receiver, band, axis = receiver, receiver.band, receiver.grid.axis
        self._band, self._axis = band, axis
        self._history = SpectrumHistory(band, axis)
        self._vetting = LineVetting(band, axis, self._history)
        self._short = PathSums(axis, band.bins, 8, 1, np.array([-0.28, 0, 0.28]))
        self._long = PathSums(axis, band.bins, 10, 3, RATES)
        self._watched: Floats = np.empty((0, 3))
        self._resting_until = np.zeros(band.bins, np.int64)
        self._reviewed, self._refusals = np.zeros((2, band.bins), np.int64)
        self._seconds = 0
        self._log_bins = float(np.log(band.in_band.sum()))
        self._threshold = float(np.log(max(axis.count, FEWEST_COUNTED) / false_per_s)) + self._log_bins
        self._scale = max(0.5, axis.count * band.bins / (64 * 2048))
        self.statistic: Floats = np.zeros(axis.count, np.float32)
        """(beams,): the highest of the short sums, about 1 at the threshold."""

    def push(
        self, frames: Complexes, second: WhitenedBeams, sources: Sequence[KnownSource], unsteady: Mask
    ) -> list[LineDetection]:
        """The noise in `unsteady` cells is far from Gaussian."""
        self._unsteady = unsteady
        self._history.push(frames, second)
        self._seconds += 1
        values = power_map(second.power, self._axis)
        self._short.push(values)
        long_step = self._long.push(values)
        searched = self._searched(second, sources)
        candidates = self._judge(self._nominate(self._short, SHORT_NOMINEES, second, searched), SHORT_TESTS)
        if self._seconds > self._short.seconds and (long_step or len(self._watched)):
            bins, beams, rates = self._watched[searched[self._watched[:, 0].astype(np.intp)]].T
            nominees = _Nominees(bins, beams[None], rates)
            slow = self._judge(
                self._nominate(self._long, LONG_NOMINEES, second, searched) if long_step else nominees,
                LONG_TESTS,
            )
            near = [one for one in slow if 0 < self._threshold - one.log_evidence < WATCHED_WITHIN]
            rows = [(one.bin, one.beam + one.rate, one.rate) for one in near]
            self._watched = np.array(rows).reshape(-1, 3)
            candidates += slow
        return [
            LineDetection(fix, line.rate, line.test.window_s, line.bin, strength)
            for line in self._vet(candidates, second) + self._due_for_review(second, sources)
            for fix, strength in self._receiver.locate(line, self._history, second)
        ]

    def _searched(self, second: WhitenedBeams, sources: Sequence[KnownSource]) -> Mask:
        """(bins,): all but known lines, hum, and the skirts of loud lines."""
        searched = self._band.in_band & (self._resting_until < self._seconds)
        for source in sources:
            searched[np.rint(source.line_bins).astype(np.intp)[:, None] + np.arange(-2, 3)] = False
        if (bins := np.flatnonzero(second.strong)).size:
            floor, lift = second.floor.take(bins // CELL_BINS, axis=1), second.lift[bins]
            peaks = np.zeros(self._band.bins, np.float32)
            peak = peaks[bins] = (second.recent.take(bins, axis=1) * lift - floor).max(axis=0)
            summit = peaks.take(bins + np.arange(-2, 3)[:, None], mode="clip").max(axis=0)
            searched[bins[((peak < summit) & (summit > 10)) | ((lift > 2) & (lift - 1 > 0.2 * peak))]] = False
        return searched

    def _due_for_review(self, second: WhitenedBeams, sources: Sequence[KnownSource]) -> list[LineCandidate]:
        """The known line that has waited longest. It may have left its track, or another ship may have it."""
        if self._seconds % REST_S:
            return []
        lines = [
            LineCandidate(
                float(bin_), float(source.position[0]), 0.0, SHORT_TESTS[-1], np.inf, float(strength)
            )
            for source in sources
            for bin_, strength in zip(source.line_bins, source.line_strengths, strict=True)
            if source.audible and second.strong[round(bin_)] and self._seconds >= SHORT_TESTS[-1].window_s
        ]
        if not lines:
            return []
        line = min(lines, key=lambda one: self._reviewed[round(one.bin)])
        self._reviewed[round(line.bin) - 1 : round(line.bin) + 2] = self._seconds
        return [line] if second.strong[round(line.bin)] else []

    def _nominate(self, sums: PathSums, count: int, second: WhitenedBeams, searched: Mask) -> _Nominees:
        """The best cells, and then more lines for the likeliest beam."""
        best, axis = sums.best(second.overlap), self._axis
        if sums is self._short:
            bearing_only = (best - best.min(axis=0)) * searched  # what is on all beams marks none
            self.statistic = bearing_only.max(axis=1) / np.float32(SHORT_SIGMAS * sums.sigma)
        heights = best.max(axis=0) * searched - np.float32(NOMINEE_SIGMAS * sums.sigma)
        inner, count = heights[1:-1], round(count * self._scale)
        bins = 1 + np.flatnonzero((inner > np.maximum(heights[:-2], 0)) & (inner >= heights[2:]))
        bins = bins[np.argsort(-heights[bins], kind="stable")[: 4 * count]]
        beams = best.take(bins, axis=1).argmax(axis=0)
        # In a hump, or at the edge of a ship's band, the bins beside a peak are nearly as high.
        beside = best.take(beams * best.shape[1] + bins + _BESIDE, mode="clip").min(axis=0).max(axis=0)
        apart = (beside < best[beams, bins] // 2 + sums.sigma) | second.strong[bins]
        bins, beams = bins[apart], beams[apart]
        hottest = np.convolve(np.bincount(beams, heights[bins], axis.count), [1, 2, 1], "same").argmax()
        chosen = np.abs(axis.offsets(beams, int(hottest))) <= 1
        chosen[:count] = True
        bins, beams = (each[chosen][: count + COMPANION_NOMINEES] for each in (bins, beams))
        # A strong line fills its sums to the brim, so they cannot say on which beam or bin it is.
        brimming = second.power.take(bins, axis=1).max(axis=0) > BRIMMING
        if brimming.any():
            strong = brimming & second.strong[bins]
            beams[strong] = second.recent[:, bins[strong]].argmax(axis=0)
        rates, excess = sums.paths_at(beams, bins)
        if brimming.any():
            now = second.power[beams[:, None], bins[:, None] + np.arange(-1, 3)]
            excess = np.where(now[:, 1:2] > BRIMMING, now, excess)
        places = beams + np.array([[0], [-0.5], [0.5]])
        if sums is self._long:  # these cost the most, so only the likelier side is tried
            sides = best[axis.fold(beams + np.array([[-1], [1]])), bins]
            places = np.array([beams, beams - 0.5 + sides.argmax(axis=0)])
        return _Nominees(bins + _summits(excess), places, rates)

    def _judge(self, nominees: _Nominees, tests: tuple[LineTest, ...]) -> list[LineCandidate]:
        """Each nominee under its best test and at its best place."""
        bins, places, rates = nominees
        if not bins.size:
            return []
        signals = self._history.cut(bins, places, rates, tests[-1].window_s).reshape(places.size, -1)
        powers = [test.power(signals) for test in tests]
        moving = np.resize(rates != 0, places.size)
        by_test = np.array(
            [test.log_evidence(power.max(axis=0), moving) for test, power in zip(tests, powers, strict=True)]
        )
        by_test.reshape(-1, len(bins))[:] -= self._doubt(bins, rates)
        chosen = np.minimum(by_test, self._threshold + SURE).argmax(axis=0)
        evidence = by_test[chosen, np.arange(places.size)]
        paths = evidence.reshape(places.shape).argmax(axis=0) * len(bins) + np.arange(len(bins))
        paths = paths[evidence[paths] > self._log_bins + LINE_PENALTY]
        return [
            LineCandidate(
                bin=float(bins[path % len(bins)] + tests[test].offsets[powers[test][:, path].argmax()]),
                beam=float(places.flat[path]),
                rate=float(rates[path % len(bins)]),
                test=tests[test],
                log_evidence=float(evidence[path]),
            )
            for path, test in zip(paths, chosen[paths], strict=True)
        ]

    def _doubt(self, bins: Floats, rates: Floats) -> Floats:
        """The further evidence that unsteady noise asks of a line."""
        return np.asarray(
            self._unsteady[bins.astype(np.intp) // CELL_BINS]
            * np.where(rates == 0, UNSTEADY_PENALTY, UNSTEADY_MOVING_PENALTY)
        )

    def _vet(self, candidates: list[LineCandidate], second: WhitenedBeams) -> list[LineCandidate]:
        candidates.sort(key=lambda one: (-min(one.log_evidence, self._threshold + SURE), one.test.window_s))
        distinct: list[LineCandidate] = []
        for one in candidates:
            if not any(abs(one.bin - other.bin) < 1.5 for other in distinct):
                distinct.append(one)
        vetted = {}
        for one, needed in self._passing(distinct)[:MAX_VETTED]:
            if line := self._vetting.vet(
                one, needed + float(self._doubt(np.array(one.bin), np.array(one.rate))), second
            ):
                vetted[one] = line
            elif one.log_evidence > self._threshold + SURE:
                self._refuse(round(one.bin))
        # Lines that passed together must still do so without those that vetting has thrown out.
        lines = [
            replace(vetted[one], log_evidence=one.log_evidence) for one, _ in self._passing(list(vetted))
        ]
        for line in lines:
            self._resting_until[round(line.bin) - 2 : round(line.bin) + 3] = self._seconds + REST_S
            self._reviewed[round(line.bin) - 1 : round(line.bin) + 2] = self._seconds
        return lines

    def _refuse(self, bin_: int) -> None:
        """A line that has just begun is soon accepted. A loud line's skirt is refused again and again."""
        near = slice(bin_ - 1, bin_ + 2)
        again = self._seconds - self._resting_until[near] <= REST_S
        self._refusals[near] = np.minimum(self._refusals[near] * again + 1, 3 * REST_S)
        self._resting_until[near] = self._seconds + 2 * np.maximum(self._refusals[near] - REST_S, 0)

    def _passing(self, candidates: list[LineCandidate]) -> list[tuple[LineCandidate, float]]:
        """Each with the evidence that it must keep: the threshold, or less if other lines are on its path."""
        weak = [one for one in candidates if one.log_evidence < self._threshold]
        passing = [(one, self._threshold) for one in candidates if one.log_evidence >= self._threshold]
        for one in weak:
            # Noise leaves peaks on a beam at a rate that falls as e^−evidence, so their evidence adds up.
            gains = sorted(
                (
                    other.log_evidence - self._log_bins - LINE_PENALTY
                    for other in weak
                    if self._near(one, other)
                ),
                reverse=True,
            )
            if len(gains) > 1 and sum(gains[:MAX_TOGETHER]) + self._log_bins >= self._threshold:
                passing.append((one, max(one.log_evidence - 1, self._log_bins + LINE_PENALTY)))
        return passing

    def _near(self, one: LineCandidate, other: LineCandidate) -> bool:
        """Whether their paths are within a beam halfway back, where each is known best."""
        back_s = min(one.test.window_s, other.test.window_s) / 2
        return self._axis.distance(one.beam - one.rate * back_s, other.beam - other.rate * back_s) <= 0.75


def _summits(excess: Floats) -> Floats:
    """Where lines lie, from their power in the bins −1 to 2: the sine window's lobe gives the fraction."""
    upper = excess[:, 2] > excess[:, 1]
    below, top, above = np.where(upper, excess.T[1:], excess.T[:-1])
    return np.asarray(upper + np.minimum(np.maximum(0.6 * (above - below) / np.maximum(top, 1), -0.5), 0.5))
