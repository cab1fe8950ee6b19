"""Adaptive beams from hydrophones.

Each cell has a cross-spectral matrix R over the last seconds. Capon's weights, w ∝ (R + δI)⁻¹a, pass the
direction a and put nulls on every loud source elsewhere, known or not. A direction's level is the power of
their output over ‖w‖². That is the noise's own density wherever no source is, however near a null.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from halocline.arrays import Complexes, Floats, Mask
from halocline.sonar.array.directions import BeamAxis
from halocline.sonar.array.response import ALIASED_SHARE, ArrayResponse
from halocline.sonar.array.sea_noise import sea_noise_of
from halocline.sonar.detection.aimed_weights import SPILL, aim_at
from halocline.sonar.detection.cross_spectra import LEAST_LOADING, CrossSpectra, by_bin, by_cell
from halocline.sonar.detection.detections import Fix, KnownSource
from halocline.sonar.detection.line_bearings import LineSpectrum
from halocline.sonar.detection.receiver import (
    BLIND,
    Aim,
    LineCandidate,
    Receiver,
    Residual,
    clearance,
    near_lines,
)
from halocline.sonar.spectra.band import CELL_BINS, EDGE_BINS, SearchBand
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.spectra.history import CUT_BINS, SpectrumHistory
from halocline.sonar.spectra.whitening import INDEPENDENT_BEAMS, WhitenedBeams

LOUD_LINE = 12.0  # times the bins around it, at one hydrophone; noise gets there in one bin in 300
CANCELLING = 2.0  # ‖w‖² over that of plain weights; the sea's noise alone does not get there
WORTH_A_NULL = 3.0  # times the noise; the sea's own unevenness stays under two thirds of it
PITCH_ERROR_HZ = 4.0  # from a cell's middle, where it is steered, to that of a sloping spectrum in it
SHOWN_AIMED = 3.0  # a stronger source's own lines would be nulled with it
_CELL_OFFSETS = np.linspace(-1, 1, CELL_BINS, dtype=np.float32)
_BESIDE_BINS = np.array([0, -6.5, -4, 4, 6.5])


class Hydrophones(Receiver):
    SAVED = ("_spectra", "_quiet", "_background", "_history")
    has_gains = False

    def __init__(self, band: SearchBand, response: ArrayResponse) -> None:
        super().__init__(band)
        self._response, self.grid = response, response.grid
        self._sea, self.source_width = sea_noise_of(response), response.source_width
        self.contrast, self.weather = self._sea.contrast, self._sea.weather
        aliased = band.cell_hz > ALIASED_SHARE * band.sample_rate_hz  # some of its sound comes from elsewhere
        self.gain = self._sea.gain * np.where(aliased, np.float32(0.6), 1)
        self._weather_reach = np.abs(self.weather).max(axis=0)
        self.tells_hum = response.elements > INDEPENDENT_BEAMS
        self.restart()

    def restart(self) -> None:
        band, response = self.band, self._response
        self._history = SpectrumHistory(band, BeamAxis(response.elements, circular=False))
        self._spectra = CrossSpectra(band.cells, response.elements)
        self._quiet: Floats = np.ones(band.cells, np.float32)
        self._background: Floats = np.zeros((band.cells, len(self.grid.positions)), np.float32)

    def push(self, frames: Complexes, live: Mask, kept: Mask, log_gains: Floats) -> None:
        self._history.push(frames)
        self.keep(kept & ~near_lines(power_of(frames).mean(axis=(0, 1)), LOUD_LINE), frames)
        self._spectra.push(frames, live, self._shares)
        if self._spectra.seconds == 1:  # the loading is the noise's level, which takes the weights to measure
            self._quiet[:] = 1
            for _ in range(2):
                self._adapt()
            self._background[:] = np.log(self._spectra.noise)[:, None]
        self._adapt()

    def _adapt(self) -> None:
        spectra, steering = self._spectra, self._response.grid_steering
        # Where there is nothing to null, the weights would only follow the scatter of too few snapshots.
        self._loading = 1 + self._quiet * np.float32(len(spectra.live) ** 2 / spectra.snapshots_remembered)
        weights = spectra.weights(np.arange(self.band.cells), spectra.noise * self._loading, steering)
        if (duct := self._response.duct) is not None:  # its coherent arrivals would cancel each other
            weights[duct] = steering[duct] * spectra.live
        weights.view(np.float32)[:] *= (1 / np.sqrt(np.vecdot(weights, weights).real))[..., None]
        if len(self.grid.beams) == weights.shape[1]:
            self._beams = weights @ spectra.snapshots
            densities = np.vecdot(power_of(self._beams), spectra.averaging)
        else:
            self._beams = weights[:, self.grid.beams] @ spectra.snapshots
            densities = np.vecdot(weights, weights @ spectra.newest).real
        self._densities = densities = np.maximum(densities, 1e-30)
        self._white_gains = np.float32(spectra.live.sum()) / np.square(np.vecdot(steering, weights).real)
        spectra.noise = np.sort(densities)[:, densities.shape[1] * 2 // 5]
        peaks = (densities * self._white_gains).max(axis=1) / spectra.noise
        self._quiet = (WORTH_A_NULL - ndimage.uniform_filter1d(peaks, 5)).clip(0, 1)

    def aim(self, source: KnownSource, positions: Floats, others: Sequence[KnownSource]) -> Aim:
        return aim_at(
            self._response,
            self._spectra,
            source,
            others,
            positions,
            frequency_hz=self._frequencies_hz(source),
            loading=self._loading,
            # A slope in the sea's noise would draw a weak source up it.
            sea=np.exp(self.grid.interpolate(self._background, positions)),
        )

    def residual(self, sources: Sequence[KnownSource], clipping: Mask) -> Residual:
        log_level, duct = np.log(self._densities), self._response.duct
        weight, doubt, explained = np.ones_like(log_level), *np.zeros((2, *log_level.shape), np.float32)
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
            # Its motion and its echoes spread it further than any pattern foresees, and no null is perfect.
            explained += strength * (2 * overlap + 0.3 * near**2 + 0.01)
            doubt += strength / (3 + strength) * (0.2 * overlap + 0.9 * near * np.sqrt(near))
            doubt += 0.04 * np.log1p(strength * (10 * LEAST_LOADING + source.blur**2 / 50))
            weight *= clearance(source, overlap, distance2)
            if strength[-1 - len(strength) // 8 :].max() > 3:
                aliased = self._response.aliased(source.position, self.band.sample_rate_hz)
                weight[len(weight) - len(aliased) :] *= aliased < 0.1
                doubt[len(weight) - len(aliased) :] += aliased
        loudest = max((float(one.spectrum.mean()) for one in sources), default=0)
        doubt += loudest / (3 + loudest) * self._weather_reach  # nulls change the shape of the sea's noise
        self._restore_cancelled(log_level, weight, explained)
        weight = np.maximum(weight, BLIND)
        if duct is None:
            self._background = self._sea.background(log_level, weight / (1 + np.square(10 * doubt)))
        else:
            self._background, spilt = self._sea.ducted(log_level, weight, duct)
            doubt += spilt
        return Residual(log_level, self._background, weight, doubt)

    def _restore_cancelled(self, log_level: Floats, weight: Floats, explained: Floats) -> None:
        """Weights that do not quite fit a new, loud source cancel it, and give it away by growing large.

        They also grow where a fast ship has just been, so plain beams must bear them out.
        """
        cells = np.flatnonzero((self._white_gains * weight > CANCELLING).any(axis=1))
        spectra, steering = self._spectra, self._response.grid_steering[cells]
        plain = np.vecdot(steering, steering @ spectra.newest[cells]).real / spectra.live.sum()
        unexplained = plain / (self._densities[cells] + spectra.noise[cells, None] * explained[cells])
        log_level[cells] += np.log(np.minimum(self._white_gains[cells] / CANCELLING, unexplained).clip(1))

    def beams(self, aimed: Sequence[tuple[KnownSource, Complexes]]) -> tuple[Complexes, Floats, Mask]:
        loud = [(source, frames) for source, frames in aimed if source.spectrum.max() > SHOWN_AIMED]
        loud.sort(key=lambda pair: pair[0].spectrum.sum())
        for source, frames in loud:
            self._deepen_null(source, frames)
        self._line_beams = beams = by_bin(self._beams)
        for source, frames in loud:
            beams[:, self.grid.axis.nearest(source.position[0])] = frames * self._spectra.live.sum() ** 0.5
        return beams, power_of(beams), np.ones(self.grid.axis.count, bool)

    def _deepen_null(self, source: KnownSource, frames: Complexes) -> None:
        """Beside a loud source a null holds only in the middle of a cell, and its edges pass for lines.

        What leaks is the source's own signal times the offset from the middle, so regression takes it out.
        """
        near = self._response.distance2(source.position, None, source.blur)[:, self.grid.beams] < 2 * SPILL
        cells, beams = np.nonzero(near & (source.spectrum > SHOWN_AIMED)[:, None])
        leak = by_cell(frames[:, None]) * np.tile(_CELL_OFFSETS, len(frames))
        weighted = leak * self._spectra.averaging
        shares = np.vecdot(weighted, self._beams) / (np.vecdot(weighted, leak) + np.float32(1e-30))
        self._beams[cells, beams] -= shares[cells, beams, None] * leak[cells, 0]

    def pattern(self, source: KnownSource, positions: Floats | None = None) -> tuple[Floats, Floats]:
        return self._response.pattern(source.position, positions, source.blur)

    def lobes(self, source: KnownSource) -> tuple[Floats, Floats]:
        return self._frequencies_hz(source) ** 2, self._response.metric(source.position)

    def locate(
        self, line: LineCandidate, beams: SpectrumHistory, second: WhitenedBeams
    ) -> list[tuple[Fix, float]]:
        seconds, cell, elements = line.placing_s, int(line.bin) // CELL_BINS, self._response.elements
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
        loading = self._spectra.noise[cell] + power_of(heard).mean()
        spectrum = LineSpectrum(
            self._response,
            float(self.band.frequency_hz(np.array(line.bin))),
            self._spectra.inverse(np.array([cell]), loading[None])[0],
            snapshots.sum(axis=2) / np.float32(snapshots.shape[2] ** 0.5),
            beside.swapaxes(0, 1) / np.float32((CUT_BINS // 2) ** 0.5),
        )
        found, axis = spectrum.sources(0.6 * min(line.strength, 8), seconds), self.grid.axis
        if not found:
            return []
        # Adaptive beams are rough near a loud source, and a weak line has no sidelobes to be found by.
        (fix, strength), then = found[0], line.beam - line.rate * seconds / 2
        near = axis.within(line.beam, 2.5) | axis.within(fix.positions[0, 0], 1.5)
        apart = min(axis.distance(then, beam) for beam in fix.positions[fix.log_odds > -1.5, 0])
        doubtful = second.floor[near, cell].max() > SHOWN_AIMED or apart > 2 + fix.lobe
        # So are those at a line's ends, where the sea's noise stops and their level slopes across each cell.
        doubtful |= not axis.circular and min(then, axis.count - 1 - then) < (1 + fix.lobe) / 2
        return [] if doubtful and strength < 3 + 16 / seconds else found

    def shared(self, bands: Floats) -> Floats:
        return np.ones((len(self.grid.positions), bands.shape[1]), np.float32)

    def bias_variance(self, position: Floats, lobe: float) -> float:
        return self._response.bias_variance(position, lobe)

    def pitch_variance(self, position: Floats, information: Floats) -> float:
        errors = information * PITCH_ERROR_HZ / self.band.cell_hz * self._response.off_broadside(position)
        return float(errors @ errors)

    def in_duct(self, position: Floats, lobe: float = 0.0) -> bool:
        return self._response.in_duct(position, lobe)

    def _frequencies_hz(self, source: KnownSource) -> Floats:
        return np.concatenate([self.band.cell_hz, self.band.frequency_hz(source.line_bins)])
