"""Finds tonals: path sums nominate a few cells, the coherent tests judge them, and the best are vetted."""

from dataclasses import dataclass

import numpy as np

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.coherent import LONG_TESTS, SHORT_TESTS, LineTest
from halocline.sonar.history import SpectrumHistory
from halocline.sonar.line_vetting import SIDELOBE_SHARE, Candidate, LineVetting
from halocline.sonar.path_sums import PathSums
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sightings import LineSighting
from halocline.sonar.spectra import Second

MAX_RATE = 0.4  # beams a second, of the weakest targets; strong ones are found and followed at more
SHORT_NOMINEES = 16  # per 64 beams × 2048 bins
LONG_NOMINEES = 48
COMPANION_NOMINEES = 8
WATCHED = 4  # the best long candidates are tested again each second, until the next long sums
MAX_VETTED = 12  # a second; this bounds the cost of a ship with hundreds of lines
MOVING_SURPRISE = 2.5  # ln of how many more independent paths move than stand still, as counted
SURE = 12.0  # this far past the threshold, a longer window adds nothing but lag
KNOWN_TARGET_RELIEF = 1.0  # a line on a known contact is no new contact, and is looked for on few beams
MAX_TOGETHER = 6
LINE_PRICE = 2.2  # what each further line of one target must add to the surprise, as counted on noise


@dataclass(frozen=True)
class Known:
    """What the tracker already has."""

    beams: Mask
    """In a contact's main lobe."""
    open_beams: Mask
    """Of those, where another line is welcome."""
    bins: Floats


class LineSearch:
    def __init__(self, space: SearchSpace, false_per_s: float) -> None:
        self._space = space
        self._history = SpectrumHistory(space)
        self._vetting = LineVetting(space, self._history)
        self._short = PathSums(space, 8, 1, 6, _rates(2))
        self._long = PathSums(space, 10, 3, 8, _rates(16))
        self._watched: list[Candidate] = []
        self._seconds = 0
        self._cells_per_beam = float(np.log(space.in_band.sum()))
        self._threshold = float(np.log(space.beams / false_per_s)) + self._cells_per_beam
        self._scale = max(0.5, space.beams * space.bins / (64 * 2048))
        # With no other beam to compare with, only time tells a ship from a call.
        self._short_tests = SHORT_TESTS if space.directional else SHORT_TESTS[1:]

    def push(self, second: Second, known: Known) -> list[LineSighting]:
        self._history.push(second)
        self._seconds += 1
        self._short.push(second.power)
        long_step = self._long.push(second.power)
        nominees = self._nominate(self._short, SHORT_NOMINEES, second, known)
        candidates = self._judge(*nominees, self._short_tests, second)
        if long_step:
            nominees = self._nominate(self._long, LONG_NOMINEES, second, known)
        else:
            watched = np.array([(one.bin, one.beam + one.rate, one.rate) for one in self._watched])
            nominees = tuple(watched.reshape(-1, 3).T)
        if self._seconds > self._short.seconds:
            slow = self._judge(*nominees, LONG_TESTS, second)
            self._watched = [
                one for one in slow if one.surprise < self._threshold and self._space.in_band[round(one.bin)]
            ][:WATCHED]
            candidates += slow
        return self._vet(candidates, second, known)

    def _nominate(self, sums: PathSums, count: int, second: Second, known: Known) -> tuple[Floats, ...]:
        """Bins, beams and rates: the best cells away from contacts, then companions for the likeliest beam."""
        space = self._space
        best = sums.best()
        self._drop_sidelobes(best, second)
        for beams, bins in space.exclusions:
            best[np.ix_(beams, bins.repeat(2))] = 0
        free = np.flatnonzero(~known.beams & second.live)
        cells = [self._peaks(best, free, round(count * self._scale), space.in_band)]
        if free.size:
            bar = np.uint8(min(sums.mean + 4 * sums.sigma, 254))
            busiest = np.maximum(best, bar).sum(axis=1, dtype=np.uint32)[free].argmax()
            cells.append(self._peaks(best, free[busiest, None], COMPANION_NOMINEES, space.in_band))
        unlisted = space.in_band.copy()
        unlisted[np.clip(np.rint(known.bins).astype(np.intp)[:, None] + [-1, 0, 1], 0, space.bins - 1)] = (
            False
        )
        cells.append(self._peaks(best, np.flatnonzero(known.open_beams), COMPANION_NOMINEES, unlisted))
        beams, half_bins = np.divmod(np.unique(np.concatenate(cells)), best.shape[1])
        return half_bins / 2, beams.astype(float), sums.rates_at(beams, half_bins)

    def _peaks(self, best: Integers, beams: Integers, count: int, bins: Mask) -> Integers:
        """Flat indices of the `count` highest peaks over frequency, each on the beam where it is highest."""
        if not beams.size:
            return np.empty(0, np.intp)
        rows = best if len(beams) == len(best) else best[beams]
        top = rows.max(axis=0)
        peaks = 1 + np.flatnonzero((top[1:-1] > top[:-2]) & (top[1:-1] >= top[2:]) & bins.repeat(2)[1:-1])
        # A strong line fills several sums to the brim: its peak is the middle of them.
        peaks = peaks[np.argsort(~top[peaks], kind="stable")[:count]]
        ahead = top[np.minimum(peaks[:, None] + np.arange(1, 17), len(top) - 1)] == top[peaks, None]
        peaks = np.minimum(peaks + np.cumprod(ahead, axis=1).sum(axis=1) // 2, 2 * np.flatnonzero(bins)[-1:])
        return np.asarray(beams[rows[:, peaks].argmax(axis=0)] * best.shape[1] + peaks)

    def _drop_sidelobes(self, best: Integers, second: Second) -> None:
        """Where a line is strong, only the beams near its peak stay in; hum on all beams leaves none."""
        bins = np.flatnonzero(second.strong)
        if not self._space.directional or not bins.size:
            return
        floor = second.floor[:, bins // CELL_BINS]
        excess = second.recent[:, bins] * second.lift[bins] - floor
        peak = np.where(excess > 3 * floor, excess, 0).max(axis=0)
        out = (excess < 2 * SIDELOBE_SHARE * peak) & (peak > 0)
        out |= (second.lift[bins] > 2) & (second.lift[bins] - 1 > SIDELOBE_SHARE * peak)
        for half in (0, 1):
            best[:, 2 * bins + half] *= ~out

    def _judge(
        self, bins: Floats, beams: Floats, rates: Floats, tests: tuple[LineTest, ...], second: Second
    ) -> list[Candidate]:
        """Each nominee under its best test, and at the best of three places across the beam; best first."""
        if not bins.size:
            return []
        across = np.array([0, -0.5, 0.5] if self._space.directional else [0.0])
        bins, rates = bins.repeat(len(across)), rates.repeat(len(across))
        beams = (beams[:, None] + across).ravel()
        correlation = self._vetting.correlation(second, bins, beams)
        signals = self._history.cut(bins, beams, rates, tests[-1].window_s, correlation)
        surprises, offsets = (
            np.array(part) for part in zip(*(test.best(signals) for test in tests), strict=True)
        )
        surprises -= MOVING_SURPRISE * (rates != 0)
        chosen = np.minimum(surprises, self._threshold + SURE).argmax(axis=0)
        surprise = surprises[chosen, np.arange(len(bins))]
        paths = surprise.reshape(-1, len(across)).argmax(axis=1) + np.arange(0, len(bins), len(across))
        return [
            Candidate(
                bin=float(bins[path] + tests[chosen[path]].offsets[offsets[chosen[path], path]]),
                beam=float(beams[path]),
                rate=float(rates[path]),
                test=tests[chosen[path]],
                surprise=float(surprise[path]),
            )
            for path in paths[np.argsort(-surprise[paths])]
            if surprise[path] > self._cells_per_beam
        ]

    def _vet(self, candidates: list[Candidate], second: Second, known: Known) -> list[LineSighting]:
        space = self._space
        candidates.sort(key=lambda one: (-min(one.surprise, self._threshold + SURE), one.test.window_s))
        distinct: list[Candidate] = []
        for one in candidates:
            if not any(abs(one.bin - other.bin) < 1.5 and self._near(one, other, 3) for other in distinct):
                distinct.append(one)
        sightings: list[LineSighting] = []
        needed = self._needed_surprise(distinct, known)
        chosen = [(one, bar) for one, bar in zip(distinct, needed, strict=True) if one.surprise >= bar]
        alone, together = [], []
        for one, bar in chosen[:MAX_VETTED]:
            if (sighting := self._vetting.vet(one, bar, second)) and not space.excludes(
                sighting.beam, one.bin
            ):
                on_contact = known.beams[space.nearest(one.beam)]
                (alone if on_contact or bar >= self._threshold else together).append((one, sighting))
        sightings = [sighting for _, sighting in alone]
        survivors = [one for one, _ in alone + together]
        return sightings + [
            sighting
            for one, sighting in together
            if self._surprise_together(one, survivors) >= self._threshold
        ]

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
        own = np.array([other.surprise for other in candidates if self._near(one, other, 0.75)])
        gains = np.sort(own - self._cells_per_beam - LINE_PRICE)[::-1][:MAX_TOGETHER]
        gains = gains[gains > 0]
        if len(gains) < 2:
            return one.surprise
        return float(gains.sum()) + self._cells_per_beam

    def _near(self, one: Candidate, other: Candidate, beams: float) -> bool:
        """Whether their paths stay this close halfway back, where each is known best."""
        back_s = min(one.test.window_s, other.test.window_s) / 2
        return self._space.distance(one.beam - one.rate * back_s, other.beam - other.rate * back_s) <= beams


def _rates(each_way: int) -> Floats:
    rates = np.arange(1, each_way + 1) * MAX_RATE / each_way
    return np.concatenate([[0], rates, -rates])
