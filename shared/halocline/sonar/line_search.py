"""Finds tonals: path sums nominate a few cells, the coherent tests judge them, and the best are vetted."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.detection.coherent import LONG_TESTS, SHORT_TESTS, LineTest
from halocline.sonar.line_vetting import MOVING_SURPRISE, SIDELOBE_SHARE, Candidate, LineVetting
from halocline.sonar.path_sums import PathSums
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sidelobes import (
    APART_BEAMS,
    LEAST_EXCESS,
    SIDELOBE_FAR,
    crown_their_beams,
    stand_alone,
)
from halocline.sonar.sightings import Known, LineSighting
from halocline.sonar.spectra.history import SpectrumHistory
from halocline.sonar.whitener import Second

RATES = np.arange(-8, 9) * 0.044  # beams a second, of the weakest targets; strong ones may be faster
SHORT_NOMINEES = 12  # per 64 beams × 2048 bins
LONG_NOMINEES = 40  # five times as many gain under 0.2 dB
COMPANION_SIGMAS = 4.0  # below this, noise has many peaks on every beam
BRIMMING = 12.0  # whitened power
COMPANION_NOMINEES = 8
WATCHED_WITHIN = 5.0  # of the threshold: tested again each second, until the next long sums
MAX_VETTED = 12  # a second; this bounds the cost of a ship with hundreds of lines
SURE = 12.0  # this far past the threshold, a longer window adds nothing but lag
KNOWN_TARGET_RELIEF = 1.0  # a line on a known contact is no new contact, and is looked for on few beams
FEWEST_COUNTED = 32  # channels; few are no check on each other, so they get no lower threshold
UNSTEADY_SURPRISE = 5.0  # about 0.9 dB, as counted on rain and wind
UNSTEADY_MOVING_SURPRISE = 15.0  # a moving path can string the gusts of several beams together
MAX_TOGETHER = 6
LINE_PRICE = 1.2  # what each further line of one target must add to the surprise, as counted on noise


class _Nominees(NamedTuple):
    bins: Floats
    places: Floats
    """(places, nominees): a beam, and halfway to its neighbours."""
    rates: Floats


class LineSearch:
    def __init__(self, space: SearchSpace, false_per_s: float) -> None:
        self._space = space
        self._history = SpectrumHistory(space)
        self._vetting = LineVetting(space, self._history)
        self._short = PathSums(space, 8, 1, 6, np.array([-0.28, 0, 0.28]))
        self._long = PathSums(space, 10, 3, 8, RATES)
        self._watched: list[Candidate] = []
        self._seconds = 0
        self._in_band = space.in_band.repeat(2)

        self._cells_per_beam = float(np.log(space.in_band.sum()))
        self._threshold = float(np.log(max(space.beams, FEWEST_COUNTED) / false_per_s)) + self._cells_per_beam
        self._unsteady: Mask = np.zeros(space.cells, bool)
        self._scale = max(0.5, space.beams * space.bins / (64 * 2048))
        # With no other beam to compare with, only time tells a ship from a call.
        self._short_tests = SHORT_TESTS if space.directional else SHORT_TESTS[1:]

    def push(self, second: Second, known: Known, unsteady: Mask) -> list[LineSighting]:
        """`unsteady` cells hold noise that is far from Gaussian."""
        self._unsteady = unsteady
        self._history.push(second)
        self._seconds += 1
        self.statistic = np.zeros(self._space.beams, np.float32)
        """The best line of each beam, as a multiple of the threshold."""
        self._short.push(second.power, second.overlap)
        long_step = self._long.push(second.power, second.overlap)
        candidates = self._judge(
            self._nominate(self._short, SHORT_NOMINEES, second, known), self._short_tests
        )
        if self._seconds > self._short.seconds and (long_step or self._watched):
            if long_step:
                nominees = self._nominate(self._long, LONG_NOMINEES, second, known)
            else:
                rows = [(round(2 * one.bin) / 2, one.beam + one.rate, one.rate) for one in self._watched]
                bins, beams, rates = np.array(rows).T
                nominees = _Nominees(bins, beams[None], rates)
            slow = self._judge(nominees, LONG_TESTS)
            self._watched = [one for one in slow if 0 < self._threshold - one.surprise < WATCHED_WITHIN]
            candidates += slow
        for one in candidates:
            beam = self._space.nearest(one.beam)
            self.statistic[beam] = max(self.statistic[beam], one.surprise / self._threshold)
        return self._vet(candidates, second, known)

    def _nominate(self, sums: PathSums, count: int, second: Second, known: Known) -> _Nominees:
        """The best cells away from contacts; then more lines for the likeliest beam, and for the contacts."""
        space = self._space
        best = sums.best()
        self._drop_sidelobes(best, second)
        self._drop_known(best, known, sums.reach)
        bar = np.uint8(min(sums.mean + COMPANION_SIGMAS * sums.sigma, 240))
        free = np.flatnonzero(~known.beams & second.live)
        cells = [
            self._peaks(best, free, round(count * self._scale), 0),
            self._peaks(best, np.flatnonzero(known.open_beams), COMPANION_NOMINEES, bar),
        ]
        if free.size:
            hot = np.flatnonzero(best > bar)
            heat = np.bincount(hot // best.shape[1], best.ravel()[hot] - bar, space.beams)
            cells.append(self._peaks(best, free[heat[free].argmax(), None], COMPANION_NOMINEES, bar))
        beams, half_bins = np.divmod(np.unique(np.concatenate(cells)), best.shape[1])
        rates = sums.rates_at(beams, half_bins)
        places = beams + np.array([[0], [-0.5], [0.5]] if space.directional else [[0.0]])
        if (
            space.directional and sums is self._long
        ):  # these cost the most, so only the likelier side is tried
            sides = best[space.fold(beams + np.array([[-1], [1]])), half_bins]
            places = np.array([beams, beams - 0.5 + sides.argmax(axis=0)])
        # A strong line fills its sums to the brim, so they cannot say on which half bin it is.
        power = second.power[beams, half_bins + np.array([[-1], [0], [1]])]
        half_bins += (power.argmax(axis=0) - 1) * (power.max(axis=0) > BRIMMING)
        return _Nominees(half_bins / 2, places, rates)

    def _drop_known(self, best: Integers, known: Known, reach: int) -> None:
        for beams, bins in self._space.exclusions:
            best[np.ix_(beams, bins.repeat(2))] = 0
        for beams, lines in known.lines:
            # Paths that end some way off have crossed these lines too.
            reached = ndimage.maximum_filter1d(
                beams, 2 * reach + 1, mode="wrap" if self._space.circular else "nearest"
            )
            for half_bin in np.rint(2 * lines).astype(np.intp).tolist():
                best[reached, half_bin - 4 : half_bin + 5] = 0

    def _peaks(self, best: Integers, beams: Integers, count: int, bar: int | np.uint8) -> Integers:
        """Flat indices of the `count` highest peaks over `bar`, each on the beam where it is highest."""
        if not beams.size:
            return np.empty(0, np.intp)
        rows = best if len(beams) == len(best) else best[beams]
        top = rows.max(axis=0)
        peaks = 1 + np.flatnonzero(
            (top[1:-1] > np.maximum(top[:-2], bar)) & (top[1:-1] >= top[2:]) & self._in_band[1:-1]
        )
        peaks = peaks[np.argsort(~top[peaks], kind="stable")[:count]]
        return np.asarray(beams[rows[:, peaks].argmax(axis=0)] * best.shape[1] + peaks)

    def _drop_sidelobes(self, best: Integers, second: Second) -> None:
        """Of a strong line only the peaks stay in, over beams and over bins. Hum leaves none."""
        bins = np.flatnonzero(second.strong)
        if not bins.size:
            return
        floor, lift = second.floor.take(bins // CELL_BINS, axis=1), second.lift[bins]
        excess = second.recent.take(bins, axis=1) * lift - floor
        clear = excess > LEAST_EXCESS * floor
        peaks = np.zeros(self._space.bins, np.float32)
        peak = peaks[bins] = (excess * clear).max(axis=0)
        out = np.zeros(excess.shape, bool)
        summit = peaks.take(bins + np.arange(-2, 3)[:, None], mode="clip").max(axis=0)
        out[:] = (peak > 0) & (peak < summit) & (excess.max(axis=0) > 10)
        if self._space.directional:
            out |= (peak > 0) & (excess < 2 * SIDELOBE_SHARE * peak)
            beams, at = np.nonzero(out & clear & (excess > SIDELOBE_FAR * summit))
            far = np.abs(beams - excess.argmax(axis=0)[at]) > APART_BEAMS
            if far.any() and not self._space.formed:  # another ship may have the same line
                beams, at = beams[far], at[far]
                crown = crown_their_beams(second, beams, bins[at])
                out[beams, at] = ~(crown & stand_alone(self._space, second, beams, bins[at]))
            out |= (lift > 2) & (lift - 1 > SIDELOBE_SHARE * peak)
        best.view(np.uint16)[:, bins] *= ~out  # both half bins at once

    def _judge(self, nominees: _Nominees, tests: tuple[LineTest, ...]) -> list[Candidate]:
        """Each nominee under its best test and at its best place."""
        bins, places, rates = nominees
        if not bins.size:
            return []
        signals = self._history.cut(bins, places, rates, tests[-1].window_s).reshape(places.size, -1)
        powers = [test.power(signals) for test in tests]
        surprises = np.array(
            [test.log_evidence(power.max(axis=0)) for test, power in zip(tests, powers, strict=True)]
        )
        surprises -= np.tile(self._doubt(bins, rates) + MOVING_SURPRISE * (rates != 0), len(places))
        chosen = np.minimum(surprises, self._threshold + SURE).argmax(axis=0)
        surprise = surprises[chosen, np.arange(places.size)]
        paths = surprise.reshape(places.shape).argmax(axis=0) * len(bins) + np.arange(len(bins))
        paths = paths[surprise[paths] > self._cells_per_beam + LINE_PRICE]
        return [
            Candidate(
                bin=float(bins[path % len(bins)] + tests[test].offsets[powers[test][:, path].argmax()]),
                beam=float(places.flat[path]),
                rate=float(rates[path % len(bins)]),
                test=tests[test],
                surprise=float(surprise[path]),
            )
            for path, test in zip(paths, chosen[paths], strict=True)
        ]

    def _doubt(self, bins: Floats, rates: Floats) -> Floats:
        """The further surprise that unsteady noise asks of a line."""
        unsteady = self._unsteady[bins.astype(np.intp) // CELL_BINS]
        return np.asarray(unsteady * np.where(rates == 0, UNSTEADY_SURPRISE, UNSTEADY_MOVING_SURPRISE))

    def _vet(self, candidates: list[Candidate], second: Second, known: Known) -> list[LineSighting]:
        space = self._space
        candidates.sort(key=lambda one: (-min(one.surprise, self._threshold + SURE), one.test.window_s))
        distinct: list[Candidate] = []
        for one in candidates:
            if not any(abs(one.bin - other.bin) < 1.5 and self._near(one, other, 3) for other in distinct):
                distinct.append(one)
        needed = self._needed_surprise(distinct, known)
        chosen = [(one, bar) for one, bar in zip(distinct, needed, strict=True) if one.surprise >= bar]
        vetted = {}
        for one, bar in chosen[:MAX_VETTED]:
            doubt = float(self._doubt(np.array(one.bin), np.array(one.rate)))
            sighting = self._vetting.vet(one, bar + doubt, second)
            if sighting and not space.excludes(sighting.beam, one.bin):
                vetted[one] = sighting
        # Lines that passed together must still do so without those that vetting has thrown out.
        needed = self._needed_surprise(list(vetted), known)
        return [vetted[one] for one, bar in zip(vetted, needed, strict=True) if one.surprise >= bar]

    def _needed_surprise(self, candidates: list[Candidate], known: Known) -> list[float]:
        """The threshold, or less for a line that has company: a contact, or other lines on its path."""
        needed = []
        for one in candidates:
            if known.beams[self._space.nearest(one.beam)]:
                needed.append(self._threshold - KNOWN_TARGET_RELIEF)
            elif one.surprise < self._threshold <= self._surprise_together(one, candidates):
                needed.append(max(one.surprise - 1, self._cells_per_beam + LINE_PRICE))
            else:
                needed.append(self._threshold)
        return needed

    def _surprise_together(self, one: Candidate, candidates: list[Candidate]) -> float:
        """Noise leaves peaks on a beam at a rate that falls as e^−surprise, so their surprises add up."""
        own = np.array(
            [
                other.surprise
                for other in candidates
                if other.surprise < self._threshold and self._near(one, other, 0.75)
            ]
        )
        gains = np.sort(own - self._cells_per_beam - LINE_PRICE)[::-1][:MAX_TOGETHER]
        gains = gains[gains > 0]
        if len(gains) < 2:
            return one.surprise
        return float(gains.sum()) + self._cells_per_beam

    def _near(self, one: Candidate, other: Candidate, beams: float) -> bool:
        """Whether their paths stay this close halfway back, where each is known best."""
        back_s = min(one.test.window_s, other.test.window_s) / 2
        return self._space.distance(one.beam - one.rate * back_s, other.beam - other.rate * back_s) <= beams
