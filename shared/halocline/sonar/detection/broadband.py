"""Finds sources by their power in bands, once the known ones have been explained.

A source that stands out in one second is found at once, so that it can be taken out before its sidelobes
are summed. Fainter ones are found in sums over 8 s and 30 s, along paths through the directions.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from halocline.arrays import Floats, Integers, Mask
from halocline.restorable import Restorable
from halocline.sonar.array.directions import vertex
from halocline.sonar.detection.background import (
    KEPT_S,
    MEMORY_S,
    DirectionBias,
    Spread,
    median,
    robust_variance,
    widened,
)
from halocline.sonar.detection.band_sums import BandSums
from halocline.sonar.detection.beam_profiles import main_lobe
from halocline.sonar.detection.detections import BroadbandDetection, Fix, KnownSource
from halocline.sonar.detection.receiver import Receiver, Residual
from halocline.sonar.spectra.whitening import INDEPENDENT_BEAMS

WINDOWS = ((8, 1, (0.25, -0.25)), (KEPT_S, 3, (0.1, -0.1, 0.2, -0.2, 0.3, -0.3)))
"""Seconds summed, seconds between searches, and the rates of the moving paths in beams a second."""
WHOLE_BAND_SHARE = 0.7  # of the false contacts; most ships are loud over all of it
TRIES = 1.5  # independent ones per beam, band and second, as counted on noise
OVERLAP_CREDIT = 0.17  # in σ: the short sums of hydrophones try half as often as that, as counted on noise
UNRESOLVED_SD = 0.3  # of a log level, between an aimed beam and the search's where the array resolves nothing
MOVING_PROOF = 0.5  # in σ, before a source is taken to move
AT_ONCE = 1.3  # times the threshold, in one second
SHORTEST_S = 3.6  # each second's share of a sum is capped, so that a shorter burst cannot pass
PLATEAU_LOBE = 2.5  # beams
GUST_TAIL = 5.0  # variance beyond the Gaussian theory counts this many times, since it comes in gusts
PROMINENCE = 0.3  # of a peak's level, over its higher flank
MAX_PEAKS = 6  # a second, for each window


def band_cells(cells: int) -> Floats:
    """(cells, bands): the whole band, half-overlapping halves, quarters and eighths, then the low octaves."""
    edges = [(0, cells)]
    for parts in (2, 4, 8):
        edges += [(cells * i // (2 * parts), cells * (i + 2) // (2 * parts)) for i in range(2 * parts - 1)]
    for high in (2**octave for octave in range((cells // 16).bit_length())):
        edges += [(high // 2, high), (high, 2 * high), (0, 2 * high)]
    low, high = np.array([pair for pair in dict.fromkeys(edges) if pair[0] < pair[1]]).T
    index = np.arange(cells)[:, None]
    return np.asarray((index >= low) & (index < high), np.float32)


class BroadbandSearch(Restorable):
    """Arrays are (directions, bands). A band's level estimates ln(1 + s) for a source of strength s."""

    SAVED = (
        "background",
        "_sudden",
        "_short",
        "_long",
        "_levels",
        "_precisions",
        "_past_doubt",
        "_doubts",
        "_seconds",
    )

    def __init__(self, receiver: Receiver, false_per_s: float) -> None:
        self._receiver, self._grid = receiver, receiver.grid
        bands = band_cells(receiver.band.cells)
        self._count = count = bands.shape[1]
        # Under unequal gains, a source that was always there shows only in the shape of a beam's spectrum.
        self._bands = np.hstack([bands, bands[:, 1:]]) if receiver.has_gains else bands
        self._signal = signal = receiver.contrast[0] * receiver.gain
        self._efficiency = signal**2 / receiver.contrast[1]
        self._weights = self._bands * self._efficiency[:, None] / (self._efficiency @ self._bands)
        # The worst of these fields lies two deviations out, or one where no spread can be measured.
        looks = self._looks()
        weather = np.square((receiver.weather / signal[:, None]).transpose(0, 2, 1) @ self._weights).max(
            axis=0
        )
        weather[:, looks > 0] /= 4
        self._outside_duct = np.array([not receiver.in_duct(position) for position in self._grid.positions])
        self.background = DirectionBias(weather, looks, np.arange(len(looks)) < count)
        self._sudden = Spread(looks, 1, 1)
        self._short, self._long = (Spread(looks, seconds, every_s) for seconds, every_s, _ in WINDOWS)
        others = self._bands.shape[1] - 1
        shares = np.r_[WHOLE_BAND_SHARE, np.full(others, (1 - WHOLE_BAND_SHARE) / max(others, 1))]
        tries = TRIES * max(looks.max(), len(self._grid.positions) / 2.5)
        self._thresholds = -special.ndtri(false_per_s * shares / tries).astype(np.float32)
        self._levels = np.zeros((KEPT_S, *weather.shape), np.float32)
        self._precisions, self._doubts = np.zeros_like(self._levels), np.zeros_like(self._levels)
        self._past_doubt: Floats = np.zeros_like(self._levels[0])
        self._seconds = 0
        self._sums = [BandSums(self._grid, seconds, rates, len(looks)) for seconds, _, rates in WINDOWS]
        self.statistic: Floats = np.zeros(len(weather), np.float32)
        """(directions,): 1 at the threshold."""
        self.statistic_per_sigma = WINDOWS[0][0] ** 0.5 / float(self._thresholds[0])
        """For a steady source that stands out by one σ each second."""

    @property
    def log_gains(self) -> Floats:
        return self.background.bias(WINDOWS[0][0], 0)[0]

    @property
    def unsteady(self) -> Mask:
        """(cells,): levels swing here, each beam by itself, far more than those of Gaussian noise."""
        return np.asarray(self._bands @ self._unsteady_bands > 0)

    def hear(self, residual: Residual, steadiness: float, *, again: bool) -> None:
        """Takes the newest second, or the same one `again` with another source explained."""
        receiver, signal = self._receiver, self._signal[:, None]
        excess = (residual.log_level - residual.background) / signal
        self._residual, self._cell_precision = residual, receiver.counts * self._efficiency * steadiness
        theory = (residual.weight.T * self._cell_precision) @ self._bands + np.float32(1e-9)
        if receiver.has_gains:  # a call that fills only a few bins of a cell makes its level scatter
            scatter = robust_variance(excess.T - self.log_gains[:, None]) * self._cell_precision
            self._cell_precision /= np.maximum(scatter - 8 / excess.shape[1] ** 0.5, 1)
        precision = residual.weight * self._cell_precision[:, None]
        total = precision.T @ self._bands + np.float32(1e-9)
        self._level = (excess * precision).T @ self._bands / total
        self._doubt = (residual.doubt / signal * precision).T @ self._bands / total
        if receiver.has_gains and self._count > 1:
            narrow = np.sort(self._level[:, 1 : self._count], axis=1)
            self._level[:, self._count :] -= narrow[:, narrow.shape[1] // 2, None]
            self._doubt[:, self._count :] = self._doubt.max(axis=1, keepdims=True)  # any band bends the shape
        self._shared, outside = receiver.shared(self._bands), total[:, 0] * self._outside_duct
        self._heard = outside >= 0.3 * outside.max()
        # Gains must be known at once. The sea can wait, so that a new source does not add to its spread.
        newest, before_s = (total, 0) if receiver.has_gains else (0 * total, WINDOWS[0][0])
        self.background.measure_prior(self._level, newest, self._shared, self._heard, before_s)
        self._bias, self._bias_variance = self.background.bias(WINDOWS[0][0])
        # A gust or a knock moves all the cells of a band together, and makes this second count for less.
        before = -self._seconds % KEPT_S
        steps = (self._level - self._levels[before]) / np.sqrt(2 / total) * bool(self._seconds)
        self._gusts = self._sudden.beyond_chance(steps[self._heard], learn=bool(self._seconds) and not again)
        self._unsteady_bands = (self._sudden.mean > 1 + 5 / len(total) ** 0.5) & receiver.has_gains
        self._precision = 1 / widened(1 / theory, (1 + self._gusts) / total - 1 / theory, self._shared)

    def noise_towards(self, position: Floats) -> tuple[Floats, Floats, Floats]:
        """By cell: the noise's log level, the precision of a level, and the error that does not average."""
        direction = self._grid.nearest(position)
        skew = 0.5 / np.maximum(self._receiver.counts, 4)  # a logarithm's mean is under that of the mean
        log_noise = self._residual.background[:, direction] + self._signal * self._bias[direction, 0] + skew
        precision = self._cell_precision / (self._receiver.gain**2 * (1 + self._gusts[0]))
        bias_sd = self._bias_variance[direction, 0] ** 0.5 * (self._signal @ self._weights[:, 0])
        return log_noise, precision, bias_sd + UNRESOLVED_SD * (1 - self._receiver.contrast[0]) ** 3

    def loudest(self) -> BroadbandDetection | None:
        """The source that stands out most in the newest second alone, if one does."""
        excess = self._level - self._bias
        variance = 1 / self._precision + self._bias_variance + self._doubt**2
        scores = (excess / (np.sqrt(variance) * AT_ONCE * self._thresholds))[:, : self._count]
        for _ in range(MAX_PEAKS):
            if scores.max() < 1:
                break
            band = int(scores.argmax()) % self._count
            direction = int(np.where(scores[:, band] >= 1, excess[:, band], -np.inf).argmax())
            if found := self._detection(
                excess[:, [band, 0]], np.sqrt(variance[direction, [band, 0]]), direction, band, 0.0, 1
            ):
                direction = self._grid.nearest(found.fix.positions[0])
                cells = self._residual.log_level[:, direction] - self.noise_towards(found.fix.positions[0])[0]
                clear = (
                    (cells > 1) & (self._receiver.counts > 0) & (self._residual.weight[:, direction] > 0.3)
                )
                return replace(found, spectrum=np.where(clear, np.expm1(cells), found.spectrum))
            scores[self._around(direction)] = 0
        return None

    def search(self, turn_deg: float) -> list[BroadbandDetection]:
        """Adds the newest second to the sums."""
        self._seconds += 1
        for ring, newest in ((self._levels, self._level), (self._precisions, self._precision)):
            ring[-self._seconds % KEPT_S] = newest
        self._doubts[-self._seconds % KEPT_S] = self._doubt
        self._past_doubt = np.maximum(self._doubt, self._past_doubt * np.float32(0.9))
        # What a known source may leave is the same in every second, and would be missed when it stops.
        doubt = 0 if self._receiver.has_gains else MEMORY_S * self._precision * self._doubt**2
        self.background.learn(self._level, self._precision / (1 + doubt), turn_deg)
        found = list(self._peaks(0, self._short))
        if self._seconds % WINDOWS[1][1] == 0 and self._seconds > WINDOWS[0][0]:
            found += self._peaks(1, self._long)
        return found

    def _peaks(self, window: int, spread: Spread) -> Iterator[BroadbandDetection]:
        seconds, sums = WINDOWS[window][0], self._sums[window]
        rows = (np.arange(seconds) - self._seconds) % KEPT_S
        bias, bias_variance = self.background.bias(seconds)
        excess, precisions = self._levels.take(rows, axis=0), self._precisions.take(rows, axis=0)
        excess -= bias
        # A second that is missing or masked adds nothing, so a sum that is not yet full only errs low.
        full = np.maximum(precisions.sum(axis=0), seconds * 0.9 * self._precision) + np.float32(1e-9)
        doubt = self._past_doubt
        if window and not self._receiver.has_gains:  # a close pass stays in the long sums after it is over
            doubt = np.maximum(doubt, 1.5 * self._doubts.mean(axis=0))
        variance = 1 / full + bias_variance + doubt**2
        shares = excess * precisions
        means = shares.sum(axis=0) / full
        if self._receiver.has_gains:  # faint sources raise a second's median, but hardly that of the sums
            shares -= precisions * median(means[self._heard])
        gusts = spread.beyond_chance((means / np.sqrt(variance))[self._heard])
        gusts += (self._sudden.mean * self._unsteady_bands - 1.5).max(initial=0) / 2
        sigma = np.sqrt(widened(variance, GUST_TAIL * gusts * variance, self._shared))
        shares *= 1 / (full * sigma)
        np.minimum(shares, self._thresholds / SHORTEST_S, out=shares)
        thresholds = self._thresholds[sums.bands] - OVERLAP_CREDIT * (
            not (window or self._receiver.has_gains)
        )
        scores = sums.scores(shares, median(self._shared), bias_variance / variance) / thresholds
        if not window:
            self.statistic = np.maximum(*scores).max(axis=1)
        for _ in range(MAX_PEAKS):
            if scores.max() < 1:
                return
            # A beam's shape says neither how loud a source is nor where, so it is the last resort.
            tried = scores * (sums.bands < self._count)
            tried = tried if tried.max() >= 1 else scores
            paired, direction, test = (int(at) for at in np.unravel_index(tried.argmax(), tried.shape))
            band = int(sums.bands[test])
            if scores[paired, direction, test] < scores[paired, direction, band] + MOVING_PROOF / 5:
                test = band
            known, rate = excess * (precisions > 0), float(sums.rates[test])
            along, *levels = (
                sums.along(part, test) for part in (shares[..., band], known[..., band], known[..., 0])
            )
            scores[:, self._around(direction)] = 0
            if paired and along[:, sums.next[direction]].sum() > along[:, direction].sum():
                direction = int(sums.next[direction])
            own = along[:, direction]
            # It must still be there, and not have been all in a few seconds.
            lasting = own[: seconds // 4].mean() > 0.3 * own.mean() - 0.7 / seconds and np.median(own) >= 0
            means = np.mean(levels, axis=1).T
            if lasting and (
                found := self._detection(means, sigma[direction, [band, 0]], direction, band, rate, seconds)
            ):
                yield found
                # The sums hold it unexplained, so they start afresh wherever it may show.
                shown = self._where_it_shows(found)
                self._precisions *= ~shown
                self.background.unlearn(shown, seconds)
                scores *= ~shown[:, sums.bands]

    def _around(self, direction: int) -> Integers:
        return (
            direction
            - direction % self._grid.columns.count
            + self._grid.columns.around(direction % self._grid.columns.count)
        )

    def _detection(
        self, levels: Floats, sigmas: Floats, direction: int, band: int, rate: float, seconds: int
    ) -> BroadbandDetection | None:
        """`levels` are (directions, 2): in its band and in the whole band, each with one of the `sigmas`."""
        receiver, grid, weights, own = self._receiver, self._grid, self._weights[:, band], levels[:, 0]
        source = KnownSource(grid.positions[direction], np.empty(0), rate, np.zeros(len(weights)))
        if receiver.has_gains:
            beam, lobe = main_lobe(grid.axis, np.expm1(np.minimum(own, 30)), direction)
            by_chance = 0.3 / self._bands[:, band].sum() ** 0.5
            doubtful = lobe > PLATEAU_LOBE or self._unsteady_bands[band] or seconds == 1
            if doubtful and self._shared[direction, band] < by_chance + 0.07 * min(own[direction], 1.5):
                return None  # beams that are loud but share no sound have rain or a gust on them
            source, log_odds = replace(source, position=np.array([beam]), lobe=lobe), np.zeros(1)
            positions = source.position[None]
        else:
            # In a narrow band a grating lobe is as loud as the source, but in the whole band it is not.
            pattern = weights @ receiver.pattern(source)[0]
            modes = np.union1d(np.flatnonzero((pattern > 0.4) & grid.local_maxima(pattern)), [direction])
            log_odds = levels[modes] @ (
                np.maximum(levels[modes].max(axis=0), 0) / (sigmas**2 + (0.2 * levels[direction]) ** 2)
            )
            order = np.argsort(-log_odds)[: (log_odds > log_odds.max() - 6).sum()]
            direction, log_odds, positions = (
                int(modes[order[0]]),
                log_odds[order] - log_odds.max(),
                grid.positions[modes[order]],
            )
            positions[0, 0] += vertex(*own[self._around(direction)]) / grid.per_beam
            source = replace(source, position=positions[0])
        sharpness, metric = receiver.lobes(source)
        lobes = 1 / np.sqrt(metric * (sharpness @ weights) + 16**-2)
        if not (
            receiver.has_gains or receiver.in_duct(positions[0]) or self._is_prominent(own, direction, lobes)
        ):
            return None
        whole = levels[direction, 1] * (levels[direction, 1] > 4 * sigmas[1]) * (not receiver.has_gains)
        level = np.where(
            self._bands[:, band], own[direction], whole * self._weights[:, 0].clip(0, 1e-3) * 1e3
        )
        spectrum = np.maximum(np.expm1(np.minimum(level * self._signal, 30)), 0.01 * self._bands[:, band])
        variance = (
            3 * (lobes / max(own[direction] / sigmas[0], 3)) ** 2 + [0.1, 1.5][: len(lobes)]
        )  # and the grid's
        positions[0] = grid.axis.confine(positions[0])
        fix = Fix(
            positions,
            np.tile(variance, (len(positions), 1)),
            log_odds,
            age_s=0 if rate or seconds == 1 else seconds / 3,
            lobe=source.lobe or float(lobes[0]),
            bias_variance=receiver.bias_variance(positions[0], lobes[0])
            + receiver.pitch_variance(positions[0], sharpness * weights / (sharpness @ weights)),
        )
        return BroadbandDetection(fix, rate, seconds, spectrum)

    def _is_prominent(self, levels: Floats, direction: int, lobes: Floats) -> bool:
        """The skirt of a louder source falls away on one side only."""
        grid, steps = self._grid, np.diag(np.maximum(1.3 * lobes, 1.5))
        flanks = [grid.nearest(place) for place in grid.positions[direction] + np.vstack([steps, -steps])]
        highest = levels[np.setdiff1d(flanks, self._around(direction))].max(initial=0)
        return bool(highest < (1 - PROMINENCE) * levels[direction])

    def _where_it_shows(self, found: BroadbandDetection) -> Mask:
        overlap, distance2 = self._receiver.pattern(found.source())
        spill = (
            np.maximum(overlap, 0.1 / (0.1 + distance2)) * min(found.spectrum.max(), 1)
        ).T @ self._weights
        travel = found.rate * KEPT_S
        trail = self._grid.axis.offsets(self._grid.positions[:, 0], found.fix.positions[0, 0] - travel / 2)
        shows = spill * np.sqrt(KEPT_S * self._precision.max(axis=0)) > 1.5
        return np.asarray(shows | (np.abs(trail) <= abs(travel) / 2 + 1)[:, None])

    def _looks(self) -> Floats:
        """(bands,): how many independent directions there are, or 0 if a source would fill them."""
        count = self._grid.axis.count
        if self._receiver.has_gains:
            return np.full(self._bands.shape[1], float(count))
        middle = KnownSource(self._grid.positions[self._grid.beams[count // 2]], np.empty(0), 0, np.empty(0))
        looks = 1 / (self._receiver.pattern(middle)[0].mean(axis=1) @ self._weights)
        return np.asarray(looks * (looks >= 1.6 * INDEPENDENT_BEAMS))
