"""Beams that were formed elsewhere, whose response has to be measured from the data.

Beams are linear in the hydrophones, so a loud source's own beams predict its sidelobes in all the others.
Regression on them measures that response afresh in every cell and second, and takes the source out.
"""

from collections.abc import Sequence

import numpy as np

from halocline.arrays import Complexes, Floats, Integers, Mask
from halocline.sonar.array.directions import BeamAxis, DirectionGrid
from halocline.sonar.detection.background import median
from halocline.sonar.detection.beam_profiles import BIAS, NARROWEST_LOBE, OVERLAPPING, line_sources
from halocline.sonar.detection.detections import Fix, KnownSource
from halocline.sonar.detection.receiver import (
    BLIND,
    Aim,
    LineCandidate,
    Receiver,
    Residual,
    clear_of,
    clearance,
    line_power,
)
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.frames import power_of
from halocline.sonar.spectra.history import SpectrumHistory
from halocline.sonar.spectra.whitening import WhitenedBeams

CANCELLED = 2.0  # the strength from which a source's sidelobes could pass for another source
CANCELLED_WITH_NEIGHBOURS = 15.0  # and from which its motion within one second could
MAX_REFERENCES = 8  # each uses up one of a cell's 32 degrees of freedom
FEWEST_LOBES = 3.0  # that are clear of sources, in a cell that is searched
COHERENCE_MEMORY_S = 4
CLEAR = 15.0  # d² from which no source masks or bends another, however loud it is
END_DOUBT = 0.25  # of a log level
WIDE = 0.7  # d² between beams


class SuppliedBeams(Receiver):
    SAVED = ("_seconds", "_coherence")
    has_gains = tells_hum = True

    def __init__(self, band: SearchBand, axis: BeamAxis) -> None:
        super().__init__(band)
        self._axis, self.grid = axis, DirectionGrid(axis)
        self.gain = np.ones(band.cells, np.float32)
        self.contrast = self.gain, self.gain
        self.weather = np.zeros((1, band.cells, axis.count), np.float32)
        self.restart()

    def restart(self) -> None:
        self._seconds = 0
        self._coherence: Complexes = np.zeros((self._axis.count, self.band.cells), np.complex64)
        """Between each beam and the next."""
        self._bases: dict[bytes, tuple[Complexes, Complexes, Floats]] = {}

    def push(self, frames: Complexes, live: Mask, kept: Mask, log_gains: Floats) -> None:
        self.keep(kept, frames)
        self._frames, self._live, self._gains = frames, live, np.exp(log_gains)[:, None]
        self._power = power = power_of(frames)
        self._levels = self.level_of(power[0] + power[-1]) / 2
        self._noise = median(self._levels[live] / self._gains[live])
        self._seconds += 1
        # As pairs of reals: numpy would make the shares complex first, and take three times as long.
        weighted = (frames[-1, :-1].view(np.float32) * self._shares.repeat(2)).view(np.complex64)
        shape, scales = (len(live) - 1, -1, CELL_BINS), 1 / np.sqrt(self._levels)
        shared = np.vecdot(weighted.reshape(shape), frames[-1, 1:].reshape(shape)) * scales[:-1] * scales[1:]
        self._coherence[:-1] += (shared - self._coherence[:-1]) / np.float32(
            min(self._seconds, COHERENCE_MEMORY_S)
        )
        # Noise that neighbouring beams share shows how wide they are: its correlation is exp(−d²/2).
        self._noise_sharpness = -2 * np.log(median(np.abs(self._coherence[:-1])).clip(0.01, 0.998))
        self._bluntest = float(self._noise_sharpness.min())

    def aim(self, source: KnownSource, positions: Floats, others: Sequence[KnownSource]) -> Aim:
        lobe = max(source.lobe, NARROWEST_LOBE)
        reach = positions[-1, 0] - positions[len(positions) // 2, 0] + 2.5 * lobe
        beams = (self._axis.within(source.position[0], reach) & self._live).nonzero()[0]
        beams = beams if beams.size else np.flatnonzero(self._live)
        offsets = self._axis.offsets(beams, positions)
        loudness = source.spectrum.sum()
        references = self._references([one for one in others if one.spectrum.sum() > loudness])
        if references.size:
            references = references[np.abs(self._axis.offsets(references, source.position[0])) > lobe + 1]
        frames, levels = np.ascontiguousarray(self._frames[:, beams]), self._levels[beams]
        if references.size:
            basis, projector, _ = self._basis(references)
            cells = _by_cell(frames)  # a view of them
            cells -= _response(frames, projector) @ basis
            levels = self.level_of(power_of(frames).mean(axis=0)) * self._unbiased(len(references))
        nearest = np.abs(offsets).argmin(axis=1)
        frames = frames.transpose(1, 0, 2)
        gains, under = self._gains[beams], levels[:, source.line_bins.astype(np.intp) // CELL_BINS]
        lines = (line_power(frames, source.line_bins) - under) / gains
        middle = nearest[len(nearest) // 2]
        excess = np.concatenate(
            [levels / gains / self._noise - 1, lines * (gains[middle] / under[middle])], 1
        )
        # A matched filter, which is as fair to a direction between beams, or at an edge, as to any other.
        kernel = np.exp(np.maximum(offsets * offsets / -(lobe**2), -36))
        kernel /= np.sqrt(np.vecdot(kernel, kernel) * (lobe * (np.pi / 2) ** 0.5))[:, None]
        placing = clear_of(self, source, others, 2.5)  # a ship that closes in bends a track before masking it
        return Aim(
            kernel @ excess, placing, lambda at: (frames[nearest[at]].copy(), self._unbiased(len(references)))
        )

    def residual(self, sources: Sequence[KnownSource], clipping: Mask) -> Residual:
        levels: Floats = self._levels.T
        references = self._references(sources)
        # A beam that clips may be faulty. A ship that is loud enough to do it is on its neighbours too.
        trusted = self._live & ~(clipping & (clipping.sum() < len(clipping) / 4))
        weight, leak, doubt = np.zeros((3, *levels.shape), np.float32)
        weight[:] = trusted
        if self._bluntest < WIDE and not self._axis.circular:  # a line's ends hear more of the sea
            beams, wide = np.arange(self._axis.count), self._noise_sharpness[:, None]
            doubt += END_DOUBT * (wide < WIDE) / (1 + wide * np.minimum(beams, beams[::-1]) ** 2)
        if references.size:
            _, projector, powers = self._basis(references)
            # Where beams share the sea's noise, what a reference holds of it must stay in the others.
            coherence = np.sort(np.abs(self._coherence[:-1]), axis=0)[len(self._live) // 8]
            shared = np.minimum(coherence / OVERLAPPING, 1)[:, None] ** 2
            shares = np.maximum(1 - shared * self._noise[:, None] / powers, 0)
            amounts = power_of(_response(self._frames, projector))
            predicted = (amounts @ shares[..., None])[..., 0]
            left = np.maximum(levels - predicted, 1e-6 * levels) * self._unbiased(shares.sum(axis=1))[:, None]
            by_chance = left * len(references) / np.maximum(self.counts, 1)[:, None]
            response = np.maximum(amounts.sum(axis=2) - by_chance, 0)
            response /= self._levels[references].max(axis=0)[:, None]
            levels = left
            # The references bring their own noise along, or take some out if the beams share it.
            doubt += 0.3 * response
            doubt += 0.6 * (amounts.sum(axis=2) - predicted) / levels  # what stayed may be the source's
            weight *= response < 0.5
            weight[:, references] = 0
        for source in sources:
            overlap, distance2 = self.pattern(source)
            strength = np.minimum(source.spectrum[:, None], CANCELLED).astype(np.float32)
            if self._axis.nearest(source.position[0]) not in references:
                leak += overlap * strength
            doubt += strength * (0.2 * overlap + 0.04 / (1 + distance2))
            weight *= clearance(source, overlap, distance2)
        log_level = np.log(levels / (1 + leak))
        clear = np.count_nonzero(quiet := weight > 0.5, axis=1)
        lobes = clear * np.sqrt(self._noise_sharpness)
        filled = (clear < 3) | ((clear < np.count_nonzero(trusted) / 2) & (lobes < FEWEST_LOBES))
        weight[filled], quiet[filled], clear[filled] = 0, self._live, np.count_nonzero(self._live)
        ordered = np.sort(np.where(quiet, log_level - np.log(self._gains.T), np.inf))
        cells = np.arange(len(clear))
        background = (ordered[cells, clear // 2] + ordered[cells, (clear - 1) // 2]) / 2
        background -= 1 / (6 * np.maximum(self.counts, 4))  # from a log level's median to its mean
        return Residual(
            np.where(weight > 0, log_level, background[:, None]),
            background[:, None].repeat(levels.shape[1], axis=1),
            np.maximum(weight, BLIND),
            doubt,
        )

    def beams(self, aimed: Sequence[tuple[KnownSource, Complexes]]) -> tuple[Complexes, Floats, Mask]:
        beams = self._frames, self._power, self._live
        self._bases = {}
        del self._frames, self._power  # or they would be held until the next second
        return beams

    def pattern(self, source: KnownSource, positions: Floats | None = None) -> tuple[Floats, Floats]:
        beams = (self.grid.positions if positions is None else positions)[:, 0]
        sharpness = self._sharpness(source)
        apart = np.maximum(np.abs(self._axis.offsets(beams, source.position[0])) - source.blur, 0)
        distance2 = sharpness[:, None] * np.square(apart, dtype=np.float32)
        return np.exp((-distance2).clip(np.float32(-30), np.float32(0))), distance2

    def may_mask(self, source: KnownSource, position: Floats) -> bool:
        apart = max(self._axis.distance(source.position.item(), position.item()) - source.blur, 0)
        return apart**2 * min(self._bluntest, max(source.lobe, NARROWEST_LOBE) ** -2) < CLEAR

    def lobes(self, source: KnownSource) -> tuple[Floats, Floats]:
        sharpness = self._sharpness(source)
        return np.concatenate([sharpness, sharpness[source.line_bins.astype(np.intp) // CELL_BINS]]), np.ones(
            1
        )

    def bias_variance(self, position: Floats, lobe: float) -> float:
        return (BIAS * lobe) ** 2

    def locate(
        self, line: LineCandidate, beams: SpectrumHistory, second: WhitenedBeams
    ) -> list[tuple[Fix, float]]:
        return line_sources(self._axis, line, beams, second)

    def shared(self, bands: Floats) -> Floats:
        pairs = np.abs(self._coherence @ bands) / bands.sum(axis=0)
        shared: Floats = pairs.copy()
        np.maximum(pairs[1:], pairs[:-1], out=shared[1:])
        return shared

    def _sharpness(self, source: KnownSource) -> Floats:
        return np.asarray(np.minimum(self._noise_sharpness, max(float(source.lobe), NARROWEST_LOBE) ** -2))

    def _references(self, sources: Sequence[KnownSource]) -> Integers:
        beams: list[int] = []
        loud = [(strength, one) for one in sources if (strength := one.spectrum.max()) > CANCELLED]
        for strength, source in sorted(loud, key=lambda pair: -pair[0]):
            step = max(1, round(0.7 * source.lobe))
            steps = [0, -step, step] if strength > CANCELLED_WITH_NEIGHBOURS else [0]
            beams += [self._axis.nearest(source.position[0] + one) for one in steps]
        return np.array([beam for beam in dict.fromkeys(beams) if self._live[beam]][:MAX_REFERENCES], np.intp)

    def _basis(self, references: Integers) -> tuple[Complexes, Complexes, Floats]:
        """(frames, cells, references, bins): their sound, made orthonormal on the bins that are kept.

        Then its transpose, weighted to measure how much of each is in a beam; and (cells, references), the
        power that each adds to those before it.
        """
        if (key := references.tobytes()) not in self._bases:
            known = _by_cell(self._frames[:, references]).astype(complex, order="C")
            weighted = known.conj() * (self._shares[:, None] / len(known))
            gram = (known @ weighted.swapaxes(2, 3)).sum(axis=0)
            gram += (1e-7 * np.einsum("cii->c", gram) + 1e-12)[:, None, None] * np.eye(len(references))
            factor = np.linalg.cholesky(gram)
            basis = (np.linalg.inv(factor) @ known).astype(np.complex64)
            shares = self._shares[..., None] / len(known)
            projector = np.multiply(basis.conj().swapaxes(2, 3), shares, order="C")
            self._bases[key] = basis, projector, np.einsum("cii->ci", factor).real.astype(np.float32) ** 2
        return self._bases[key]

    def _unbiased(self, references: Floats | int) -> Floats:
        return np.asarray(1 / (1 - references / np.maximum(1.1 * self.counts, references + 2)))


def _response(frames: Complexes, projector: Complexes) -> Complexes:
    """(cells, beams, references): how much of each is in each of these beams."""
    return np.asarray((_by_cell(frames) @ projector).sum(axis=0))


def _by_cell(frames: Complexes) -> Complexes:
    return frames.reshape(*frames.shape[:2], -1, CELL_BINS).swapaxes(1, 2)
