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
from halocline.sonar.array.response import ArrayResponse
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
LEAST_LOADING = 0.003  # of a hydrophone's power; with less, errors of calibration would decide the weights
LOUD_LINE = 12.0  # times the bins around it, at one hydrophone; noise gets there in one bin in 300
SAMPLING_GAIN = 1.3  # how much larger ‖w‖² is than that of plain weights in noise alone, at most
MAX_NEIGHBOURS = 3  # that are modelled while a source is placed; the data's own nulls reject the rest
UNMODELLED = 0.1  # of a source's strength, at most, is not a plane wave from its direction
HUMP = 0.7  # 3 dB, as a log level
SHOWN_AIMED = 3.0  # a stronger source's own lines would be nulled with it
_BESIDE_BINS = np.array([0, -6.5, -4, 4, 6.5])


class Hydrophones(Receiver):
    SAVED = ("_seconds", "_live", "_covariance", "_noise", "_background", "_history")
    has_gains = False

    def __init__(self, band: SearchBand, response: ArrayResponse) -> None:
        super().__init__(band)
        self._response, self.grid = response, response.grid
        self.gain, self.source_width = response.gain, response.source_width
        self.contrast, self.weather = response.contrast, response.weather
        # Where it resolves little, the sea's own noise makes the weights grow.
        self._usual_gain = SAMPLING_GAIN + 2 * (1 - self.contrast[0][:, None]) ** 4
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
        weights = self._weights(self._covariance, self._noise, steering)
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
        if self._seconds == 1:
            self._background[:] = np.log(self._noise)[:, None]

    def _weights(self, covariance: Complexes, loading: Floats, steering: Complexes) -> Complexes:
        """Rows of aᴴ(R + δI)⁻¹."""
        loaded, weights = covariance.copy(), steering.copy() if self._live.all() else steering * self._live
        diagonal = np.einsum("cii->ci", loaded)
        diagonal += (loading + LEAST_LOADING * diagonal.real.mean(axis=1) + 1e-12)[:, None]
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
            self._noise * (1 + source.spectrum * np.minimum(source.spectrum / 2, 4)),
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
            scale = (loading + self._noise + LEAST_LOADING * total / elements)[features, None]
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
                left += filled * np.exp(-self.pattern(other, level[None])[1][:, 0] / 4)
        return np.asarray(kept * (1 - UNMODELLED * left / (kept * source.spectrum + 1e-9)).clip(0, 1))

    def residual(self, sources: Sequence[KnownSource], clipping: Mask) -> Residual:
        log_level, unexplained = np.log(self._densities), np.log(self._white_gains / self._usual_gain)
        weight, doubt = np.ones_like(log_level), np.zeros_like(log_level)
        duct = self._response.duct
        for source in sources:
            overlap, distance2 = self.pattern(source)
            strength, near = source.spectrum[:, None].astype(np.float32), 1 / (1 + distance2)
            passed = 1 / np.square(1 + strength / 2)  # of its power, by weights loaded with the noise's
            if duct is not None:
                passed = np.where(duct, np.float32(1), passed)
            null = 1 - np.minimum(overlap, 0.9) * (1 - passed)
            log_level -= np.log1p(overlap * strength * passed / null)
            # Its motion and its echoes spread it further than any pattern foresees.
            loudness = strength / (3 + strength)
            unexplained += 1.5 * np.log(null) - 3 * loudness * near
            doubt += loudness * (0.2 * overlap + 0.9 * near**1.5)
            weight *= clearance(source, overlap, distance2)
            if strength[-1 - len(strength) // 8 :].max() > 3:
                aliased = self._response.aliased(source.position, self.band.sample_rate_hz)
                weight[len(weight) - len(aliased) :] *= aliased < 0.1
                doubt[len(weight) - len(aliased) :] += aliased
        if sources:  # their nulls also change the shape of the sea's noise, and a fast source's nulls move
            change = max(
                one.spectrum.mean() / (3 + one.spectrum.mean()) * (1 + 2 * min(one.blur, 1))
                for one in sources
            )
            doubt += np.float32(change) * self._weather_reach
        # Weights that do not quite fit a new, loud source cancel it, and give it away by growing large.
        log_level += np.maximum(unexplained, 0)
        weight = np.maximum(weight, BLIND)
        if duct is None:
            self._background = self._response.background(log_level, weight, doubt)
        else:
            third = duct.shape[1] // 3
            flat = np.sort(log_level[:, third:-third])[:, 2 * third // 3, None]
            # The duct's noise spills over its edges. A distant source fills it, as a hump in frequency.
            doubt += 0.15 * np.maximum(flat - np.sort(log_level)[:, duct.shape[1] // 8, None], 0) * ~duct
            hump = flat - ndimage.median_filter(flat, (5, 1), mode="nearest")
            steep = self._response.background(log_level, np.where(duct, np.float32(1e-6), weight))
            self._background = np.where(duct, flat - hump * (hump > HUMP), steep)
        # At a line's ends the background is extrapolated, and so is noisier.
        return Residual(
            log_level, self._background, weight * (0.4 + 0.6 * self._response.inland**0.25), doubt
        )

    def beams(self, aimed: Sequence[tuple[KnownSource, Complexes]]) -> tuple[Complexes, Floats, Mask]:
        beams = _by_bin(self._beams)
        for source, frames in sorted(aimed, key=lambda pair: pair[0].spectrum.sum()):
            if source.spectrum.max() > SHOWN_AIMED:
                beams[:, self.grid.axis.nearest(source.position[0])] = frames * self._live.sum() ** 0.5
        self._line_beams = beams
        return beams, power_of(beams), np.ones(self.grid.axis.count, bool)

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
        cuts *= self._history.overlapped(seconds)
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
        # Adaptive beams are rough near a loud source. It is known already, so more is asked of its lines.
        rough = second.floor[self.grid.axis.around(line.beam), cell].max() > SHOWN_AIMED
        return spectrum.sources(3 + 16 / seconds if rough else 0.6 * min(line.strength, 8), seconds)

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
