"""Adaptive beams from hydrophones.

Each cell has a cross-spectral matrix R over the last seconds. Capon's weights, w ∝ (R + δI)⁻¹a, pass the
direction a and put nulls on every loud source elsewhere, known or not. A direction's level is the power of
their output over ‖w‖². That is the noise's own density wherever no source is, however near a null.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.linalg import lapack

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.array.response import ALIASED_SHARE, ArrayResponse
from halocline.sonar.array.sea_noise import sea_noise_of
from halocline.sonar.detection.detections import Fix, KnownSource
from halocline.sonar.detection.line_bearings import LineSpectrum
from halocline.sonar.detection.receiver import (
    BLIND,
    Aim,
    LineCandidate,
    Receiver,
    Residual,
    clearance,
    line_snapshots,
    near_lines,
)
from halocline.sonar.spectra.band import CELL_BINS, EDGE_BINS, SearchBand
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import INDEPENDENT_BEAMS, WhitenedBeams

MEMORY_S = 4  # as many snapshots as an even window of 8 s
STOPPED = 5.0  # a cell's power falls by so much in a second only when a loud sound ends
LEAST_LOADING = 2e-6  # of all the hydrophones' power; single precision needs that much
LOUD_LINE = 12.0  # times the bins around it, at one hydrophone; noise gets there in one bin in 300
CANCELLING = 2.0  # ‖w‖² over that of plain weights; the sea's noise alone does not get there
SCATTER = 12.0  # at this loading, sampling costs a faint source under 0.1 dB
WORTH_A_NULL = 3.0  # times the noise; the sea's own unevenness stays under two thirds of it
MAX_NEIGHBOURS = 3  # that are modelled while a source is placed; the data's own nulls reject the rest
UNMODELLED = 0.1  # of a source's strength, at most, is not a plane wave from its direction
SPILL = 16.0  # d²: how far that reaches. Further off, the data's own nulls reject it
HUMP = 0.7  # 3 dB, as a log level
HUMP_WIDTH = 0.42  # of its frequency, to each side; the sea's own spectrum is smooth over that
SHOWN_AIMED = 3.0  # a stronger source's own lines would be nulled with it
_BESIDE_BINS = np.array([0, -6.5, -4, 4, 6.5])


class Hydrophones(Receiver):
    SAVED = ("_seconds", "_live", "_covariance", "_noise", "_quiet", "_background", "_history")
    has_gains = False

    def __init__(self, band: SearchBand, response: ArrayResponse) -> None:
        super().__init__(band)
        self._response, self.grid = response, response.grid
        self._sea, self.source_width = sea_noise_of(response), response.source_width
        self.contrast, self.weather = self._sea.contrast, self._sea.weather
        # Near half the sample rate, some of a source's sound is aliased and so comes from elsewhere.
        self.gain = self._sea.gain * np.where(
            band.cell_hz > ALIASED_SHARE * band.sample_rate_hz, np.float32(0.6), 1
        )
        self._weather_reach = np.abs(self.weather).max(axis=0)
        self.tells_hum = response.elements > INDEPENDENT_BEAMS
        self.restart()

    def restart(self) -> None:
        band, response = self.band, self._response
        self._history = SpectrumHistory(band, BeamAxis(response.elements, circular=False))
        self._seconds = 0
        self._live: Mask = np.zeros(response.elements, bool)
        self._covariance: Complexes = np.zeros(
            (band.cells, response.elements, response.elements), np.complex64
        )
        self._noise: Floats = np.zeros(band.cells, np.float32)
        self._quiet: Floats = np.ones(band.cells, np.float32)
        self._background: Floats = np.zeros((band.cells, len(self.grid.positions)), np.float32)

    def push(self, frames: Complexes, live: Mask, kept: Mask, log_gains: Floats) -> None:
        power = power_of(frames).mean(axis=0)
        self._history.push(frames)
        self.keep(kept & ~near_lines(power.mean(axis=0), LOUD_LINE), frames)
        if not np.array_equal(live, self._live):
            self._seconds, self._live = 0, live
        self._seconds += 1
        self._frames = frames
        # (cells, hydrophones, snapshots)
        self._snapshots = _by_cell(frames)
        self._averaging = np.tile(self._shares / len(frames), len(frames))[:, None]
        newest = (self._snapshots * self._averaging) @ self._snapshots.conj().transpose(0, 2, 1)
        self._remember(newest, 1 / min(self._seconds, MEMORY_S))
        self._newest = newest
        if self._seconds == 1:  # the loading is the noise's level, which takes the weights to measure
            self._noise = np.einsum("cii->c", newest).real / live.sum()
            self._quiet[:] = 1
            for _ in range(2):
                self._adapt()
        self._adapt()

    def _remember(self, newest: Complexes, share: float) -> None:
        """Far more power than there is now is that of a sound which has stopped. Noise takes its place."""
        now, before = (np.einsum("cii->c", each).real + 1e-30 for each in (newest, self._covariance))
        kept = np.square(np.minimum(STOPPED * now, before) / before)
        self._covariance *= ((1 - share) * kept)[:, None, None]
        self._covariance += newest * np.float32(share)
        noise = np.minimum(self._noise, now / self._live.sum())
        np.einsum("cii->ci", self._covariance)[:] += ((1 - share) * (1 - kept) * noise)[:, None]

    def _adapt(self) -> None:
        steering = self._response.grid_steering
        # Where there is nothing to null, the weights would only follow the scatter of too few snapshots.
        snapshots = CELL_BINS * min(self._seconds, 2 * MEMORY_S - 1)
        self._loading = 1 + self._quiet * np.float32(SCATTER * len(self._live) / snapshots)
        weights = self._weights(self._covariance, self._noise * self._loading, steering)
        if (
            duct := self._response.duct
        ) is not None:  # its arrivals are coherent, and would cancel each other
            weights[duct] = steering[duct] * self._live
        norms = np.vecdot(weights, weights).real
        weights *= (1 / np.sqrt(norms))[..., None]
        if len(self.grid.beams) == weights.shape[1]:
            self._beams = weights @ self._snapshots
            densities = np.vecdot(power_of(self._beams), self._averaging)
        else:
            self._beams = weights[:, self.grid.beams] @ self._snapshots
            densities = np.vecdot(weights, weights @ self._newest).real
        densities = np.maximum(densities, 1e-30)
        self._noise = np.sort(densities)[:, densities.shape[1] * 2 // 5]
        self._densities = densities
        self._white_gains = self._live.sum() / np.square(np.vecdot(steering, weights).real)
        peaks = (densities * self._white_gains).max(axis=1) / self._noise
        self._quiet = (WORTH_A_NULL - ndimage.uniform_filter1d(peaks, 5)).clip(0, 1).astype(np.float32)
        if self._seconds == 1:
            self._background[:] = np.log(self._noise)[:, None]

    def _weights(self, covariance: Complexes, loading: Floats, steering: Complexes) -> Complexes:
        """Rows of aᴴ(R + δI)⁻¹."""
        loaded, weights = covariance.copy(), steering.copy() if self._live.all() else steering * self._live
        diagonal = np.einsum("cii->ci", loaded)
        diagonal += (loading + LEAST_LOADING * diagonal.real.sum(axis=1) + 1e-12)[:, None]
        for matrix, rows in zip(loaded, weights, strict=True):
            lapack.cposv(matrix.T, rows.T, 1, 1, 1)  # in place; numpy would take double precision
        return weights

    def aim(self, source: KnownSource, positions: Floats, others: Sequence[KnownSource]) -> Aim:
        """Loaded with the source's own power, the weights null only what is louder, and never itself."""
        count, cells = self.band.cells, source.line_bins.astype(np.intp) // CELL_BINS
        features, places = np.concatenate([np.arange(count), cells]), len(positions)
        others = sorted(others, key=lambda one: self.grid.axis.distance(one.position[0], source.position[0]))
        others = others[:MAX_NEIGHBOURS]
        steering = self._response.steering(
            self._frequencies_hz(source), np.vstack([positions, *(one.position for one in others)])
        )
        # What each direction's beam shares with each hydrophone: the wavefront of whatever dominates it.
        middle, elements = places // 2, self._live.sum()
        beams = steering[:count, np.r_[middle, places : steering.shape[1]]]
        wavefronts = beams @ self._newest
        plain = np.vecdot(beams, wavefronts).real + 1e-30
        # Weights that cancelled it may have understated its strength. The loudest source needs no nulls.
        total = np.einsum("cii->c", self._newest).real
        loading = np.maximum(
            self._noise * (self._loading + source.spectrum * np.minimum(source.spectrum / 2, 4)),
            total * (plain[:, 0] > 0.8 * elements * total) * (source.spectrum > 1),
        )
        strengths = np.array([one.spectrum for one in others], np.float32).reshape(-1, count).T
        # A louder neighbour's wavefront is measured, with its curvature, its echoes and the array's errors.
        measured = 1 / (1 + np.square(3 * (1 + source.spectrum[:, None]) / (strengths + 1e-6)))
        errors = wavefronts[:, 1:] * beams[:, 1:].conj() * (np.float32(elements) / plain[:, 1:, None]) - 1
        steering[:, places:] *= (1 + measured.astype(np.float32)[..., None] * errors)[features]
        if (duct := self._response.duct) is not None:
            loading += 100 * total * duct[:, self.grid.nearest(source.position)]
        weights = self._weights(self._covariance[features], loading[features], steering)
        # With Q ≈ R⁻¹, the log likelihood of a direction rises with |aᴴQx|² / aᴴQa.
        alone = np.vecdot(steering[:, :places], weights[:, :places]).real
        heard = weights[:count, :places] / alone[:count, :, None]
        leak: Floats | float = 0.0
        if others:
            powers = strengths[features] / np.float32(elements)
            scale = (loading + self._noise + LEAST_LOADING * total)[features, None]
            weights, gains = _reject(weights, steering[:, places:], powers * scale.astype(np.float32))
            leak = np.vecdot(power_of(gains), powers[:, None])[:count]
        sharpness = np.maximum(np.vecdot(steering[:, :places], weights).real, 1e-4 * alone)
        own, kept = weights[:count], (sharpness / alone)[:count, middle]
        heard[kept > 0.5] = (own / sharpness[:count, :, None])[kept > 0.5]
        levels = np.maximum(np.vecdot(own, own @ self._newest).real / sharpness[:count], 1e-30)
        # A slope in the sea's noise would draw a weak source up it.
        noise = np.exp(self.grid.interpolate(self._background, positions)) * (np.vecdot(own, own).real + leak)
        noise /= sharpness[:count]
        snapshots = line_snapshots(self._frames, source.line_bins).transpose(2, 1, 0)
        lines = power_of(weights[count:] @ snapshots).mean(axis=2) / sharpness[count:] - levels[cells]
        excess = np.vstack([(levels - noise) / noise[:, middle, None], lines / levels[cells, middle, None]])
        return Aim(
            excess.T,
            self._placing(source, others, kept),
            lambda at: (
                _by_bin(heard[:, at, None] @ self._snapshots)[:, 0],
                1 / np.vecdot(heard[:, at], heard[:, at]).real,
            ),
        )

    def _placing(self, source: KnownSource, others: Sequence[KnownSource], kept: Floats) -> Floats:
        """A neighbour's size, motion and echoes leave some of its sound beside it, and above and below it.

        Where that may rival what is `kept` of a source, the source would be drawn onto it.
        """
        left = np.zeros_like(kept)
        for other in others:
            if other.origin != source.origin:
                level = np.r_[source.position[0], other.position[1:]]
                filled = np.maximum(other.spectrum, ndimage.uniform_filter1d(other.spectrum, 9))
                left += filled * (1 - self.pattern(other, level[None])[1][:, 0] / SPILL).clip(0) ** 3
        return np.asarray(kept * (1 - UNMODELLED * left / (kept * source.spectrum + 1e-9)).clip(0, 1))

    def residual(self, sources: Sequence[KnownSource], clipping: Mask) -> Residual:
        log_level = np.log(self._densities)
        weight, doubt, explained = np.ones_like(log_level), *np.zeros((2, *log_level.shape), np.float32)
        duct = self._response.duct
        for source in sources:
            overlap, distance2 = self.pattern(source)
            strength, near = source.spectrum[:, None].astype(np.float32), 1 / (1 + distance2)
            passed = 1 / np.square(
                1 + strength / (1 + self._loading[:, None])
            )  # of its power, by the weights
            if duct is not None:  # its plain beams pass a source that is outside it
                passed = np.where(duct > duct[:, self.grid.nearest(source.position), None], 1, passed)
            null = 1 - np.minimum(overlap, 0.9) * (1 - passed)
            log_level -= np.log1p(overlap * strength * passed / null)
            # Its motion and its echoes spread it further than any pattern foresees.
            loudness = strength / (3 + strength)
            explained += strength * (2 * overlap + 0.3 * near**2 + 0.01)
            doubt += loudness * (0.2 * overlap + 0.9 * near**1.5)
            doubt += 0.04 * np.log1p(strength * (10 * LEAST_LOADING + source.blur**2 / 50))
            weight *= clearance(source, overlap, distance2)
            if strength[-1 - len(strength) // 8 :].max() > 3:
                aliased = self._response.aliased(source.position, self.band.sample_rate_hz)
                weight[len(weight) - len(aliased) :] *= aliased < 0.1
                doubt[len(weight) - len(aliased) :] += aliased
        if sources:  # their nulls also change the shape of the sea's noise
            loudest = max(float(one.spectrum.mean()) for one in sources)
            doubt += loudest / (3 + loudest) * self._weather_reach
        self._restore_cancelled(log_level, weight, explained)
        weight = np.maximum(weight, BLIND)
        if duct is None:
            self._background = self._sea.background(log_level, weight / (1 + np.square(10 * doubt)))
        else:
            third = duct.shape[1] // 3
            flat = np.sort(log_level[:, third:-third])[:, 2 * third // 3, None]
            # The duct's noise spills over its edges. A distant source fills it, as a hump in frequency.
            doubt += 0.15 * np.maximum(flat - np.sort(log_level)[:, duct.shape[1] // 8, None], 0) * ~duct
            near = np.abs(self.band.cell_hz / self.band.cell_hz[:, None] - 1) < HUMP_WIDTH
            around = np.sort(np.where(near, flat.T, np.inf))
            hump = flat - np.take_along_axis(around, near.sum(axis=1, keepdims=True) // 2, axis=1)
            steep = self._sea.background(log_level, np.where(duct, np.float32(1e-6), weight))
            self._background = np.where(duct, flat - hump * (hump > HUMP), steep)
        return Residual(log_level, self._background, weight, doubt)

    def _restore_cancelled(self, log_level: Floats, weight: Floats, explained: Floats) -> None:
        """Weights that do not quite fit a new, loud source cancel it, and give it away by growing large.

        They also grow where a fast ship has just been, so plain beams must bear them out.
        """
        cells = np.flatnonzero((self._white_gains * weight > CANCELLING).any(axis=1))
        steering = self._response.grid_steering[cells]
        plain = np.vecdot(steering, steering @ self._newest[cells]).real / self._live.sum()
        unexplained = plain / (self._densities[cells] + self._noise[cells, None] * explained[cells])
        log_level[cells] += np.log(np.minimum(self._white_gains[cells] / CANCELLING, unexplained).clip(1))

    def beams(self, aimed: Sequence[tuple[KnownSource, Complexes]]) -> tuple[Complexes, Floats, Mask]:
        for source, frames in aimed:
            if source.spectrum.max() > SHOWN_AIMED:
                self._deepen_null(source, frames)
        beams = _by_bin(self._beams)
        for source, frames in sorted(aimed, key=lambda pair: pair[0].spectrum.sum()):
            if source.spectrum.max() > SHOWN_AIMED:
                beams[:, self.grid.axis.nearest(source.position[0])] = frames * self._live.sum() ** 0.5
        self._line_beams = beams
        return beams, power_of(beams), np.ones(self.grid.axis.count, bool)

    def _deepen_null(self, source: KnownSource, frames: Complexes) -> None:
        """Beside a loud source a null holds only in the middle of a cell, and its edges pass for lines.

        What leaks is the source's own signal times the offset from the middle, so regression takes it out.
        """
        offsets = np.tile(np.linspace(-1, 1, CELL_BINS, dtype=np.float32), len(frames))
        leak = _by_cell(frames[:, None]) * offsets
        weighted = leak * self._averaging
        shares = np.vecdot(weighted, self._beams) / (np.vecdot(weighted, leak) + np.float32(1e-30))
        shares *= self.pattern(source)[1][:, self.grid.beams] < 2 * SPILL
        self._beams -= shares[..., None] * leak

    def pattern(self, source: KnownSource, positions: Floats | None = None) -> tuple[Floats, Floats]:
        return self._response.pattern(source.position, positions, source.blur)

    def lobes(self, source: KnownSource) -> tuple[Floats, Floats]:
        return self._frequencies_hz(source) ** 2, self._response.metric(source.position)

    def locate(
        self, line: LineCandidate, beams: SpectrumHistory, second: WhitenedBeams
    ) -> list[tuple[Fix, float]]:
        seconds, cell, elements = line.placing_s, int(line.bin) // CELL_BINS, len(self._live)
        channels = np.arange(elements, dtype=float)[:, None]
        bins = (line.bin + _BESIDE_BINS).clip(EDGE_BINS, self.band.bins - EDGE_BINS - 1)
        cuts = self._history.cut(bins, channels.repeat(len(bins), axis=1), np.zeros(len(bins)), seconds)
        # The seconds of a close pass must not outweigh the rest.
        power = ndimage.uniform_filter1d(power_of(cuts[:, 1:]).mean(axis=(0, 1)), 4 * CUT_BINS)
        cuts *= self._history.overlapped(seconds) / np.sqrt(
            np.maximum(power, 2 * np.quantile(power, 0.25)) + 1e-30
        )
        signals, beside = cuts[:, 0], cuts[:, 1:].reshape(elements, 2, -1, CUT_BINS // 2).sum(axis=3)
        coherent = seconds == line.test.window_s and not line.test.wanders and not line.rate
        snapshots = signals.reshape(elements, line.test.stretches if coherent else seconds, -1)
        heard = self._line_beams[:, self.grid.axis.nearest(line.beam), round(line.bin)]
        loading = self._noise[cell] + power_of(heard).mean()
        identity = np.eye(elements, dtype=np.complex64)[None]
        spectrum = LineSpectrum(
            self._response,
            float(self.band.frequency_hz(np.array(line.bin))),
            self._weights(self._covariance[cell, None], loading[None], identity)[0],
            snapshots.sum(axis=2) / np.float32(snapshots.shape[2] ** 0.5),
            beside.swapaxes(0, 1) / np.float32((CUT_BINS // 2) ** 0.5),
        )
        found, axis = spectrum.sources(0.6 * min(line.strength, 8), seconds), self.grid.axis
        if not found:
            return []
        # Adaptive beams are rough near a loud source, and a weak line has no sidelobes to be found by.
        fix, strength = found[0]
        near = np.r_[axis.around(line.beam), axis.around(fix.positions[0, 0])]
        apart = min(axis.distance(line.beam, beam) for beam in fix.positions[:, 0])
        doubtful = (
            second.floor[near, cell].max() > SHOWN_AIMED or apart > 2 + fix.lobe + abs(line.rate) * seconds
        )
        return [] if doubtful and strength < 3 + 16 / seconds else found

    def shared(self, bands: Floats) -> Floats:
        return np.ones((len(self.grid.positions), bands.shape[1]), np.float32)

    def bias_variance(self, position: Floats, lobe: float) -> float:
        return self._response.bias_variance(position, lobe)

    def in_duct(self, position: Floats, lobe: float = 0.0) -> bool:
        return self._response.in_duct(position, lobe)

    def _frequencies_hz(self, source: KnownSource) -> Floats:
        return np.concatenate([self.band.cell_hz, self.band.frequency_hz(source.line_bins)])


def _reject(weights: Complexes, steering: Complexes, powers: Floats) -> tuple[Complexes, Complexes]:
    """Adds neighbours of these powers to the covariance behind `weights`, whose last rows are aimed at them.

    Returns the other rows, and their gains towards each neighbour. This is Woodbury's identity.
    """
    count = steering.shape[1]
    gains = weights @ steering.conj().swapaxes(1, 2)
    coupling = np.eye(count, dtype=np.float32) + powers[..., None] * gains[:, -count:]
    left = gains[:, :-count] @ np.linalg.inv(coupling)
    return weights[:, :-count] - (left * powers[:, None]) @ weights[:, -count:], left


def _by_cell(frames: Complexes) -> Complexes:
    count, rows, _ = frames.shape
    return (
        frames.reshape(count, rows, -1, CELL_BINS).transpose(2, 1, 0, 3).reshape(-1, rows, count * CELL_BINS)
    )


def _by_bin(snapshots: Complexes) -> Complexes:
    cells, rows, _ = snapshots.shape
    return (
        snapshots.reshape(cells, rows, -1, CELL_BINS)
        .transpose(2, 1, 0, 3)
        .reshape(-1, rows, cells * CELL_BINS)
    )
