"""The array checks its wiring and its stated geometry against the sound that it hears.

Neighbouring hydrophones hear a broadband sound a moment apart, so their cross-correlation has one main peak.
The peak is negative if one of the two is wired backwards. Its lag cannot exceed their distance over the sound
speed, and the lags of all pairs must fit one source. Tonals and independent noise decide nothing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from halocline.arrays import Complexes, Floats, Mask
from halocline.packing import State
from halocline.sonar.array.geometry import Geometry

NEIGHBOURS = 5
LOOKS_S = (1, 2, 4, 8)  # the first looks come early, before a wrong bearing can be reported
SEGMENT_S, MIN_SEGMENT = 1 / 8, 128
MIN_SEGMENTS = 7
SMOOTHING_BINS = 9  # a median over these passes broadband sound and drops a line, which is four bins wide
OVERSAMPLING = 4
SIGMAS = 5.0  # the largest of a few thousand lags of noise reaches four
WINDOW_GAIN = 35 / 18  # a Hann window ties each bin to its neighbours, which gathers the noise at short lags
MEDIAN_SIGMAS = 0.6745  # of a Gaussian's size
# A peak is the main one if its rivals stay under this share. Sound over an octave and a half achieves that.
RIVAL_SHARE = 0.7
AGREEING_SHARE = 0.9  # of the pairs, for a verdict on the wiring
SURVEY_ERROR = 0.25  # of a pair's distance: more than errors of position and sound speed explain


@dataclass(frozen=True, eq=False)
class _Peaks:
    """The main peak of each pair that has one."""

    pairs: Floats
    """(pairs, elements): +1 at the pair's first element and −1 at its second."""
    signs: Floats
    paths_m: Floats
    """How much further the sound travelled to the first element."""
    too_late: Mask
    resolution_m: float


class SelfCheck:
    """Takes a second at a time, as wired. A verdict stands until the sound contradicts it."""

    def __init__(self, geometry: Geometry, sample_rate_hz: float, sound_speed_m_s: float) -> None:
        self._geometry, self._sample_m = geometry, sound_speed_m_s / sample_rate_hz
        apart_m = np.linalg.norm(geometry.centred_m[:, None] - geometry.centred_m, axis=-1)
        count = len(apart_m)
        near = np.zeros((count, count), bool)
        np.put_along_axis(near, apart_m.argsort(axis=1, kind="stable")[:, : NEIGHBOURS + 1], True, axis=1)
        self._first, self._second = np.nonzero(np.triu(near | near.T, 1))
        self._apart_m = apart_m[self._first, self._second]
        wanted = max(SEGMENT_S * sample_rate_hz, MIN_SEGMENT, 4 * self._apart_m.max() / self._sample_m)
        self._segment = int(min(wanted, sample_rate_hz)) // 2 * 2
        self._window = np.hanning(self._segment).astype(np.float32)
        self._cross = np.zeros((len(self._first), self._segment // 2 + 1), complex)
        self._power = np.zeros((count, self._segment // 2 + 1))
        self._segments = self._seconds = self._doubt = 0
        self.reversed: Mask = np.zeros(count, bool)
        """The fewest hydrophones whose reversal explains the sound."""

    @property
    def mismatch(self) -> bool:
        """The sound cannot have come to hydrophones in these places."""
        return self._doubt > 0

    def push(self, hydrophones: Floats) -> None:
        """(elements, samples) of one second. Unusable rows must be zero."""
        count = hydrophones.shape[1] // self._segment
        segments = hydrophones[:, : count * self._segment].reshape(len(hydrophones), count, -1)
        spectra = fft.rfft(segments * self._window)
        self._cross += (spectra[self._first] * spectra.conj()[self._second]).sum(axis=1)
        self._power += (spectra.real**2 + spectra.imag**2).sum(axis=1)
        self._segments += count
        self._seconds += 1
        ends_look = self._seconds % LOOKS_S[-1] == 0
        if (ends_look or self._seconds in LOOKS_S) and self._segments >= MIN_SEGMENTS:
            peaks = self._peaks()
            if len(peaks.signs):
                self._judge_wiring(peaks)
                self._judge_geometry(peaks)
        if ends_look:
            self._cross[:], self._power[:], self._segments = 0, 0, 0

    def state(self) -> State:
        """The verdicts. After a restart the listening begins again."""
        return {"reversed": self.reversed.copy(), "doubt": self._doubt}

    def restore(self, state: State) -> None:
        self.reversed, self._doubt = np.array(state["reversed"]), state["doubt"]

    def _peaks(self) -> _Peaks:
        coherence, weights = self._broadband_coherence()
        lags = OVERSAMPLING * self._segment
        correlation = fft.irfft((coherence * weights).astype(np.complex64), lags) * (lags / 2)
        # Gusts and the remains of lines add to what steady noise gives, and most short lags show by how much.
        short = np.arange(-lags // 8, lags // 8, OVERSAMPLING)
        typical = np.median(np.abs(correlation[:, short]), axis=1) / MEDIAN_SIGMAS
        noise = np.maximum(typical, np.sqrt(WINDOW_GAIN * weights @ weights / (2 * self._segments)))
        signs = np.where(correlation.max(axis=1) >= -correlation.min(axis=1), 1.0, -1.0)
        correlation *= signs[:, None]
        peak = correlation.max(axis=1)
        main = (peak > SIGMAS * noise) & (-correlation.min(axis=1) < RIVAL_SHARE * peak)

        paths_m = fft.fftfreq(lags) * self._segment * self._sample_m
        cycles_per_m = fft.rfftfreq(self._segment, self._sample_m)
        mean_square = np.average(cycles_per_m**2, weights=weights**2 + np.finfo(float).tiny)
        resolution_m = float(mean_square**-0.5 / 4)  # a quarter of the typical wavelength
        possible = np.abs(paths_m) <= (1 + SURVEY_ERROR) * self._apart_m[:, None] + resolution_m
        too_late = (correlation * possible).max(axis=1) < RIVAL_SHARE * peak - SIGMAS / 2 * noise
        elements = np.eye(len(self.reversed))
        pairs = elements[self._first[main]] - elements[self._second[main]]
        return _Peaks(
            pairs, signs[main], paths_m[correlation.argmax(axis=1)[main]], too_late[main], resolution_m
        )

    def _broadband_coherence(self) -> tuple[Complexes, Floats]:
        """Each pair's coherence with its lines cut down, and the matched weight of each frequency."""
        scale = np.sqrt(self._power[self._first] * self._power[self._second])
        coherence = np.divide(self._cross, scale, out=np.zeros_like(self._cross), where=scale > 0)
        size = np.abs(coherence)
        pooled = (size**2).sum(axis=0) / max(scale.any(axis=1).sum(), 1)
        around = sliding_window_view(np.pad(pooled, SMOOTHING_BINS // 2, "reflect"), SMOOTHING_BINS)
        typical = np.median(around, axis=1)
        coherence *= np.minimum(1, 2 * np.sqrt(typical) / np.maximum(size, np.finfo(np.float32).tiny))
        weights = np.sqrt(np.maximum(typical - 1 / self._segments, 0))
        weights[:2] = 0  # a converter's offset is no sound
        return coherence, weights

    def _judge_wiring(self, peaks: _Peaks) -> None:
        ends = np.abs(peaks.pairs)
        votes = ends.T @ (peaks.signs[:, None] * ends)
        np.fill_diagonal(votes, 0)
        # Signs spread by majority from the best-joined element. Those that they never reach stay zero.
        polarity = np.sign(votes[np.abs(votes).sum(axis=1).argmax()])
        for _ in range(len(votes)):
            before, polarity = polarity, np.sign(votes @ polarity + polarity / 2)
            if (before == polarity).all():
                break
        judged = votes @ polarity * polarity >= min(
            2, len(votes) - 1
        )  # one pair alone can be fooled by an echo
        agreeing = (np.abs(ends @ polarity) == 2) == (peaks.signs > 0)
        if 2 * judged.sum() > self._power.any(axis=1).sum() and agreeing.mean() >= AGREEING_SHARE:
            polarity *= np.sign(polarity[judged].sum()) or polarity[judged][0]
            self.reversed = np.where(judged, polarity < 0, self.reversed)

    def _judge_geometry(self, peaks: _Peaks) -> None:
        contradicted = peaks.too_late.sum() >= min(2, len(self._first))
        # What reaches all elements at once may be electrical, and would fit them in any order.
        one_wavefront = np.abs(peaks.paths_m).max() > peaks.resolution_m and _is_one_wavefront(peaks)
        if not contradicted and one_wavefront:
            contradicted = not _fits_a_source(peaks, self._geometry)
        if contradicted or one_wavefront:
            # An array that has proved itself, or failed twice, takes two looks to be judged otherwise.
            self._doubt = int(np.clip(self._doubt + (1 if contradicted else -1), -1, 2))


def _is_one_wavefront(peaks: _Peaks) -> bool:
    """Whether one arrival time at each element gives all the lags, of pairs enough to show otherwise."""
    arrivals_m, _, rank, _ = np.linalg.lstsq(peaks.pairs, peaks.paths_m)
    elements = peaks.pairs.shape[1]
    enough = len(peaks.pairs) >= min(2 * rank, elements * (elements - 1) // 2) and 2 * (rank + 1) > elements
    return bool(enough and np.abs(peaks.pairs @ arrivals_m - peaks.paths_m).max() < peaks.resolution_m / 2)


def _fits_a_source(peaks: _Peaks, geometry: Geometry) -> bool:
    """Whether some point, far or near, lies at those differences of distance."""
    baselines_m = peaks.pairs @ geometry.centred_m
    tolerance_m = SURVEY_ERROR * np.linalg.norm(baselines_m, axis=1) + peaks.resolution_m

    def misfit(source_m: Floats) -> Floats:
        distances_m = np.linalg.norm(geometry.centred_m - source_m, axis=1)
        return np.asarray((peaks.pairs @ distances_m - peaks.paths_m) / tolerance_m)

    seen, unseen = geometry.axes[: geometry.rank], geometry.axes[geometry.rank :][:1]
    cosines = np.linalg.lstsq(-baselines_m @ seen.T, peaks.paths_m)[0]
    direction = cosines @ seen + np.sqrt(max(1 - float(cosines @ cosines), 0.01)) * unseen.sum(axis=0)
    if np.abs(misfit(1000 * geometry.length_m * direction)).max() < 1:
        return True
    from scipy.optimize import least_squares  # slow to import, and a far source never needs it

    starts_m = [lengths * geometry.length_m * direction for lengths in (0.3, 3)]
    return any(np.abs(least_squares(misfit, start_m, max_nfev=30).fun).max() < 1 for start_m in starts_m)
