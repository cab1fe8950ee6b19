"""Finds targets by their power in bands, against thresholds that follow the spread that is measured."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.band_levels import BandLevels
from halocline.sonar.bands import ACROSS, SHAPE, WIDE_BANDS, WINDOWS_S
from halocline.sonar.search_space import CELL_BINS, SearchSpace
from halocline.sonar.sidelobes import SIDELOBE_FAR
from halocline.sonar.sightings import BroadbandSighting, locate, persists
from halocline.sonar.whitener import Second

RATES = ((0.25, -0.25), (0.1, -0.1, 0.2, -0.2, 0.3, -0.3))  # beams a second, for each window
MOVING_PRICE = 0.3  # in σ, for trying several paths
MOVING_PROOF = 0.8  # in σ, before a target is taken to move
PAIR_PRICE = 0.15  # in σ, for also trying pairs of beams
WHOLE_BAND_SHARE = 0.7  # of the false contacts; most ships are loud over all of it
TRIES = 1.5  # independent ones per beam, band and second, over all views and windows, as counted on noise
SHORTEST_S = 4  # a loud target is found before the first window is full
EVERY_S = (1, 3)  # how often each window is searched
SIDELOBE_NEAR = 0.35  # −4.5 dB: a ring's first sidelobe is at −8 dB, a line's at −13 dB
NEAR_WIDTHS = 0.75  # of a main lobe: from here on its sidelobes fall, at twice the height of unshaded ones
GRATING_SHARE = 0.5  # of a peak, towards the beam that is loudest over the whole band
OUTER_SHARE = 0.75  # of the way from broadside to the end of a line array
ENDS_STRENGTH = 2.5  # noise from the whole horizon reached 2.1 times the median beam's above it
ENDS_ALIKE = 0.7
PLATEAU_BEAMS = 6  # wider than the main lobe of beams that do not overlap
BURST_SIGMAS = 2.0  # above the median second; noise passes it in one second of 40
LOUD = 2.0  # times the noise: it is placed and measured by the newest seconds, which do not lag
NEWEST_S = 2
MAX_PEAKS = 6  # a second, for each window


@dataclass(frozen=True)
class _Window:
    excess: Floats
    """(seconds, beams, views, bands), newest first."""
    mean: Floats
    sigma: Floats
    rates: Floats
    """Of the best path to each beam."""
    score: Floats
    """1 at the threshold."""


class BroadbandSearch:
    def __init__(self, space: SearchSpace, levels: BandLevels, false_per_s: float) -> None:
        self._space, self._levels = space, levels
        others = levels.bands.shape[1] - 1
        shares = np.r_[WHOLE_BAND_SHARE, np.full(others, (1 - WHOLE_BAND_SHARE) / max(others, 1))]
        self._thresholds = -special.ndtri(false_per_s * shares / (TRIES * space.beams)).astype(np.float32)
        self.statistics = np.zeros((len(WINDOWS_S), space.beams), np.float32)
        """For each window, as a multiple of the threshold."""
        self._paths = [_paths(space, rates, seconds) for rates, seconds in zip(RATES, WINDOWS_S, strict=True)]

    def search(self, second: Second, closed: Mask) -> list[BroadbandSighting]:
        """`closed` beams hold a contact whose broadband sound is already known."""
        sightings: list[BroadbandSighting] = []
        searched = self._searched(second) & ~closed[:, None]
        for index, shortest_s in enumerate((SHORTEST_S, WINDOWS_S[0] + 1)):
            if self._levels.seconds >= shortest_s and self._levels.seconds % EVERY_S[index] == 0:
                window = self._window(index, second, closed)
                sightings += self._peaks(window, window.score * searched[:, None], second)
        return sightings

    def _searched(self, second: Second) -> Mask:
        """(beams, bands). A band that reaches into an exclusion is left out in its sector."""
        searched = second.live[:, None] & (self._levels.bins >= CELL_BINS / 2)
        for beams, excluded in self._space.exclusions:
            cells = (excluded & ~second.strong).reshape(-1, CELL_BINS).any(axis=1)
            searched[np.ix_(beams, cells @ self._levels.bands > 0)] = False
        return searched

    def _window(self, index: int, second: Second, closed: Mask) -> _Window:
        space, bands = self._space, self._levels.bands
        seconds = min(WINDOWS_S[index], self._levels.seconds)
        excess = self._levels.excess(seconds)
        mean = excess.mean(axis=0)
        sigma = self._levels.sigma(index, excess, mean)
        score, rates = mean / sigma, np.zeros_like(mean)
        self.statistics[index] = (score[:, :SHAPE] / self._thresholds).max(axis=(1, 2))
        if space.directional:
            some = np.s_[..., :SHAPE, :WIDE_BANDS]  # these are also summed along moving paths
            score[closed] = 0  # or every pair and path that touches a contact would find it again
            scores = np.zeros((seconds * space.beams + 1, *score[some].shape[1:]), np.float32)
            scores[:-1] = (excess[some] * (~closed[:, None, None] / sigma[some])).reshape(scores[:-1].shape)
            along = scores.take(self._paths[index][:seconds], axis=0).mean(axis=0)
            # A target between two beams is in both. Powers are correlated as the square of the signals.
            shared = (second.correlation**2 @ bands / bands.sum(axis=0))[:, None]
            pairing = 1 / np.sqrt(2 + 2 * np.maximum(shared, _neighbours_agree(score)))
            pairing[-1] *= space.circular
            score = _alone_or_paired(score, pairing)
            along = _alone_or_paired(along, pairing[some])
            moving = along.max(axis=0)
            rates[some] = np.array(RATES[index])[along.argmax(axis=0)] * (moving > score[some] + MOVING_PROOF)
            score[some] = np.maximum(score[some], moving - MOVING_PRICE)
        return _Window(excess, mean, sigma, rates, score / self._thresholds)

    def _peaks(self, window: _Window, score: Floats, second: Second) -> list[BroadbandSighting]:
        space = self._space
        best = score.reshape(space.beams, -1).max(axis=1)
        sightings: list[BroadbandSighting] = []
        for _ in range(MAX_PEAKS if space.directional else 1):
            start = int(best.argmax())
            if best[start] < 1:
                break
            # A beam's shape says neither how loud a target is nor where, so it is the last resort.
            views = score[start, :SHAPE] if score[start, :SHAPE].max() >= 1 else score[start]
            view, band = divmod(int(views.argmax()), score.shape[2])
            rate = float(window.rates[start, view, band])
            path = _paths(space, (rate,), len(window.excess))[:, 0]
            excess = window.excess[:, :, view, band].take(path) * (path >= 0)
            profile = _ratio(excess.mean(axis=0))
            beam, lobe = locate(space, profile, start, second.live)
            best[start] = best[space.fold(lobe[:, None] + np.arange(-1, 2))] = 0
            peak = int(lobe[profile[lobe].argmax()])
            if score[peak, view, band] == 0 or any(peak in better.lobe for better in sightings):
                continue
            if not self._is_steady(excess[:, peak], score[start, view, band], window.sigma[peak, view], band):
                continue
            strength = float(profile[peak])
            found = BroadbandSighting(beam, rate, len(excess), profile / strength, lobe, strength, view, band)
            if space.directional and (
                self._is_plateau(found, second)
                or self._is_at_both_ends(found, window)
                or self._is_sidelobe(found, window)
            ):
                continue
            if view != SHAPE and strength > LOUD:
                newest = _ratio(excess[:NEWEST_S].mean(axis=0))
                beam = locate(space, newest, peak, second.live)[0]
                found = replace(found, beam=beam, strength=max(strength, float(newest[peak])))
            sightings.append(found)
        return sightings

    def _is_steady(self, excess: Floats, score: float, sigmas: Floats, band: int) -> bool:
        """Whether one beam's `excess`, newest first, is a sound that lasts and can account for the score."""
        # The score may come from a pair of beams, or from a path that crossed a ship.
        if excess.mean() < 0.55 * self._thresholds[band] * sigmas[band]:
            return False
        # Its own scatter, not the widened sigma, tells a steady sound from a burst.
        middle = np.median(excess)
        scatter = max(1.5 * np.median(np.abs(excess - middle)), 1.1 / self._levels.bins[band] ** 0.5)
        sigma = float(min(sigmas[band] * len(excess) ** 0.5, scatter))
        # It must also pass with its loudest seconds cut down, or one burst would lift noise over the bar.
        steady = np.minimum(excess, middle + BURST_SIGMAS * sigma)
        return persists(excess[::-1], sigma / 2) and bool(score * steady.mean() >= 0.97 * excess.mean())

    def _is_plateau(self, sighting: BroadbandSighting, second: Second) -> bool:
        """Many beams that are loud but share no sound have rain in their sector, or a new gain."""
        if len(sighting.lobe) < PLATEAU_BEAMS:
            return False
        cells = self._levels.bands[:, sighting.band] > 0
        shared = np.median(np.abs(second.correlation[sighting.lobe[:-1]][:, cells].mean(axis=1)))
        return bool(shared < 0.1 * min(sighting.strength, 1))

    def _is_at_both_ends(self, sighting: BroadbandSighting, window: _Window) -> bool:
        """A line array's outer beams are wider, so noise from all around is a little louder at both ends."""
        space, last = self._space, self._space.beams - 1
        if space.circular or not self._levels.overlapping or sighting.view != ACROSS:
            return False
        levels = _ratio(window.mean[:, ACROSS, sighting.band])
        peak = int(sighting.lobe[levels[sighting.lobe].argmax()])
        outer = abs(2 * peak / last - 1) > OUTER_SHARE
        return bool(outer and levels[peak] < min(ENDS_STRENGTH, levels[last - peak] / ENDS_ALIKE))

    def _is_sidelobe(self, sighting: BroadbandSighting, window: _Window) -> bool:
        """Sidelobes fall at least as 1/d², except those of a beamformer, which may have grating lobes."""
        space, band, overlapping = self._space, sighting.band, self._levels.overlapping
        louder = self._loudness(sighting, window)
        loudest = int(window.mean[:, ACROSS, 0].argmax())
        # A grating lobe is as loud as the main one in a part of the band, but not in the whole of it.
        if (
            overlapping
            and band
            and loudest not in sighting.lobe
            and sighting.profile[loudest] > GRATING_SHARE
        ):
            return True
        reach: float | Floats = SIDELOBE_NEAR
        if space.formed:  # few elements make high sidelobes
            reach = max(SIDELOBE_NEAR, min(4 / space.elements, 0.8))
        elif not overlapping:
            width = len(locate(space, louder, int(louder.argmax()), np.ones(space.beams, bool))[1])
            distance = np.abs(space.offsets(np.arange(space.beams), sighting.beam))
            near = max(2, NEAR_WIDTHS * (width + 0.5))
            reach = np.maximum(SIDELOBE_NEAR * (near / np.maximum(distance, near)) ** 2, SIDELOBE_FAR)
        # Measured as the others are, or a ship that has just begun would be its own sidelobe.
        own = max(sighting.strength, louder[space.nearest(sighting.beam)])
        return bool(own < (reach * louder).max())

    def _loudness(self, sighting: BroadbandSighting, window: _Window) -> Floats:
        """(beams,): the power over the noise's in its band, where that is surely a target's."""
        # A mean of logs dilutes a ship that has just begun, or that is very loud in a few cells.
        mean = np.maximum(window.mean, window.excess[:NEWEST_S].mean(axis=0))[:, :SHAPE]
        loud = (window.mean[:, :SHAPE] > 4 * window.sigma[:, :SHAPE]) | (
            self._levels.occupied[:, None, None] & (mean > 1)
        )
        cells = self._levels.bands[:, sighting.band]
        shares = cells @ self._levels.bands / cells.sum()
        louder = (_ratio(mean) * loud * shares).max(axis=(1, 2))
        # A moving ship is louder along the path that it shares with its sidelobes.
        return np.asarray(np.maximum(louder, sighting.profile * sighting.strength * (louder > 0)))


def _alone_or_paired(score: Floats, pairing: Floats) -> Floats:
    """The better of each beam's own score, and that of it and the next together."""
    pairs = score.take(np.arange(1, score.shape[-3] + 1), axis=-3, mode="wrap")
    pairs += score
    pairs *= pairing
    pairs -= PAIR_PRICE
    return np.asarray(np.maximum(score, pairs, out=pairs))


def _neighbours_agree(score: Floats) -> Floats:
    """(views, 1): the correlation of neighbouring scores, from their signs, which a target hardly moves."""
    agreement = ((score[1:] > 0) == (score[:-1] > 0)).mean(axis=(0, 2), dtype=np.float32)
    return np.asarray(np.sin(np.pi * (agreement - 0.5))[:, None] - 0.1)


def _ratio(log_excess: Floats) -> Floats:
    """The target's power over the noise's."""
    return np.expm1(np.minimum(log_excess, 30))


def _paths(space: SearchSpace, rates: tuple[float, ...], seconds: int) -> Integers:
    """(age, rate, beam now) → the flat index of (age, beam then), or −1 outside the sector."""
    age = np.arange(seconds)[:, None, None]
    then = np.rint(np.arange(space.beams) - age * np.array(rates)[:, None]).astype(np.intp)
    return np.where(space.circular | (space.fold(then) == then), age * space.beams + space.fold(then), -1)
