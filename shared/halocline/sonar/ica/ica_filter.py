"""The fixed single-channel ICA filter: learned once, then one FIR for every channel.

Delay vectors x of length L are unmixed into sources s = Wx, the sources that hold lines are mixed back,
and the diagonals are averaged. Tap k of the result is the sum of the k-th diagonal of A·W over L.
It removes any tonal that it was not trained on, so it serves the maps and no alarm may depend on it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, linalg, special

from halocline.arrays import Floats, Integers, Mask
from halocline.sonar.ica.fast_ica import fast_ica

EMBEDDING_S = 0.2  # passbands about 5 Hz wide
MAX_EMBEDDING = 1024  # the eigenvectors cost L³
MAX_TRAINING_CHANNELS = 16  # about one a target
LOUDEST_RATIO = 30.0  # a line is capped here, or its skirts would fill the subspace
MAX_SOURCES = 96  # two a line
ICA_VECTORS = 3000  # thirty a source at the least
ICA_ITERATIONS = 20  # fixed: a line's sine and cosine can turn into each other for ever, which changes no tap
FLOOR_BAND_HZ = 32  # several times a line's width, and narrow enough to follow the sea's colour
FALSE_CHANNEL_CHANCE = 1e-3  # that noise alone shows a line anywhere
FALSE_LINE_CHANCE = 0.05  # that noise adds a line to a channel that has one
MIN_LINE_RATIO = 2.0  # over long training, the floor's own error is larger than the noise
DYNAMIC_RANGE = 1e-10  # below this share of the strongest bin there is only rounding
PASSING_GAIN = 0.1
LINE_SHARE = 0.25  # of a source's power, within the passband of a line, makes it a signal


@dataclass(frozen=True, eq=False)
class IcaFilter:
    sample_rate_hz: float
    taps: Floats
    """Symmetric and odd in length."""
    lines_hz: tuple[float, ...]

    @property
    def delay_s(self) -> float:
        return (len(self.taps) // 2) / self.sample_rate_hz

    def passbands_hz(self) -> list[tuple[float, float]]:
        """Where it takes off less than 20 dB. These can be more than the lines that it was trained on."""
        size = max(round(self.sample_rate_hz), len(self.taps))
        passed = np.abs(fft.rfft(self.taps, size)) > PASSING_GAIN
        edges = np.flatnonzero(np.diff(passed, prepend=False, append=False)).reshape(-1, 2) - np.array([0, 1])
        return [(low, high) for low, high in (edges * self.sample_rate_hz / size).round(1).tolist()]


class FilterTraining:
    """Gathers what learning needs from any number of seconds: mean spectra, and one second of sound."""

    def __init__(self, sample_rate_hz: float) -> None:
        self.sample_rate_hz = sample_rate_hz
        self.seconds = 0
        self._length = round(sample_rate_hz)
        self._window = (np.sin(np.pi * (np.arange(self._length) + 0.5) / self._length) ** 2).astype("f4")
        self._power: Floats = np.zeros((1, 1))
        self._counts: Integers = np.zeros(1, dtype=int)
        self._sound: Floats = np.zeros((1, self._length), "f4")

    def add(self, second: Floats) -> None:
        """`second` is (channels, round(sample_rate_hz)). Seconds need not join; zero rows are left out."""
        centred = second - second.mean(axis=1, keepdims=True)
        power = np.square(np.abs(fft.rfft(centred * self._window)), dtype=float)
        alive = power.any(axis=1)
        self._power = self._power + power
        self._counts = self._counts + alive
        self._sound = np.where(alive[:, None], centred, self._sound)
        self.seconds += 1

    def learn(self) -> IcaFilter:
        """With no lines to learn from, the filter passes everything."""
        passing = IcaFilter(self.sample_rate_hz, np.ones(1), ())
        usable = self._counts > self.seconds / 2
        if not usable.any():
            return passing
        power, seconds = self._power[usable], int(self._counts[usable].min())
        floor = _noise_floor(power)
        ratio = power / floor
        channels, lines = _channels_with_lines(ratio, seconds)
        if not lines.any():
            return passing
        length = min(round(EMBEDDING_S * self.sample_rate_hz), MAX_EMBEDDING)
        basis = _signal_subspace(ratio[channels], lines, length, seconds, self._length)
        if not basis.size:
            return passing
        white = fft.irfft(fft.rfft(self._sound[usable][channels]) / np.sqrt(floor[channels]), self._length)
        mixing, unmixing = _separate(white / white.std(), basis)
        signal = _hold_lines(mixing, lines, self._length)
        if not signal.any():
            return passing
        # Whitening commutes with the filter, so the same taps serve the unwhitened sound.
        projection = mixing[:, signal] @ unmixing[signal]
        taps = np.array([projection.trace(lag) for lag in range(1 - length, length)]) / length
        taps = (taps + taps[::-1]) / 2
        passed = lines & (np.abs(fft.rfft(taps, self._length)) > 0.25)
        lines_hz = np.flatnonzero(passed) * self.sample_rate_hz / self._length
        return IcaFilter(self.sample_rate_hz, taps, tuple(lines_hz.tolist()))


def _noise_floor(power: Floats) -> Floats:
    """Each channel's median over bands of frequency, joined by straight lines in log-log."""
    bins = np.arange(power.shape[1])
    # The sea's spectrum is steepest at the bottom, so the first bands are narrower.
    edges = [0, 3, 9, 19, *range(FLOOR_BAND_HZ + 3, len(bins) - FLOOR_BAND_HZ // 2, FLOOR_BAND_HZ)]
    bands = np.split(bins, edges[1:])
    medians = np.array([np.median(power[:, band], axis=1) for band in bands]).T
    medians = np.maximum(medians, DYNAMIC_RANGE * power.max(axis=1, keepdims=True))
    centres = np.log1p([band.mean() for band in bands])
    return np.exp([np.interp(np.log1p(bins), centres, row) for row in np.log(medians)])


def _channels_with_lines(ratio: Floats, seconds: int) -> tuple[list[int], Mask]:
    """The few channels that between them show the lines best, and the bins of those lines."""
    peaks = np.zeros_like(ratio)
    inner = ratio[:, 3:-2]
    is_line = inner > _threshold(FALSE_LINE_CHANCE / ratio.shape[1], seconds)
    peaks[:, 3:-2] = np.where(is_line & (inner >= ratio[:, 2:-3]) & (inner > ratio[:, 4:-1]), inner, 0)
    certain = _threshold(FALSE_CHANNEL_CHANCE / ratio.size, seconds)
    channels: list[int] = []
    lines = np.zeros(ratio.shape[1], dtype=bool)
    while peaks.max() > certain and len(channels) < MAX_TRAINING_CHANNELS:
        channels.append(int((np.log1p(peaks).sum(axis=1) * (peaks.max(axis=1) > certain)).argmax()))
        found = peaks[channels[-1]] > 0
        lines |= found
        peaks[:, _widened(found, 2)] = 0
    return channels, lines


def _threshold(chance: float, seconds: int) -> float:
    """A mean of periodograms is gamma-distributed; a fifth more allows for the error of the floor."""
    ratio = 1.2 * special.gammainccinv(seconds, chance) / special.gammainccinv(seconds, 0.5)
    return max(float(ratio), MIN_LINE_RATIO)


def _signal_subspace(ratio: Floats, lines: Mask, length: int, seconds: int, fft_length: int) -> Floats:
    """Eigenvectors of the whitened delay vectors' covariance that stand above the spread of noise."""
    # Each line comes from the channel that hears it best, since a mean would dilute it.
    spectrum = np.minimum(np.where(_widened(lines, 1), ratio.max(axis=0), ratio.mean(axis=0)), LOUDEST_RATIO)
    values, vectors = _toeplitz_eigenvectors(fft.irfft(spectrum, fft_length)[:length])
    least = np.median(values) * (1 + 5 * np.sqrt(length / (seconds * fft_length * len(ratio))))
    largest = np.argsort(values)[-MAX_SOURCES:]
    return vectors[:, largest[values[largest] > least]]


def _toeplitz_eigenvectors(first_row: Floats) -> tuple[Floats, Floats]:
    """Each is even or odd about its middle, so two problems of half the size give them all.

    >>> for row in ([3.0, 1, 2, 0.5], [3.0, 1, 2, 0.5, -1]):
    ...     values, vectors = _toeplitz_eigenvectors(np.array(row))
    ...     print(np.allclose(vectors * values @ vectors.T, linalg.toeplitz(row), atol=1e-5))
    True
    True
    """
    matrix, length = linalg.toeplitz(first_row.astype(np.float32)), len(first_row)
    values, vectors = [], []
    for sign, size in (1, length - length // 2), (-1, length // 2):
        weights = np.where(2 * np.arange(size) + 1 == length, np.float32(0.5**0.5), np.float32(1))[:, None]
        folded = weights * (matrix + sign * matrix[:, ::-1])[:size, :size] * weights.T
        own, halves = linalg.eigh(folded, driver="evd")
        halves = np.pad(halves * weights / np.sqrt(2), [(0, length - size), (0, 0)])
        values.append(own)
        vectors.append(halves + sign * halves[::-1])
    return np.concatenate(values), np.hstack(vectors)


def _separate(white: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """FastICA inside the subspace: the mixing matrix (L, sources) and the unmixing matrix (sources, L)."""
    random = np.random.default_rng(0)
    vectors = sliding_window_view(white, len(basis), axis=1)
    chosen = vectors[tuple(random.integers(count, size=ICA_VECTORS) for count in vectors.shape[:2])]
    # A trace of noise keeps the covariance invertible when the input has none.
    reduced = chosen @ basis + 1e-3 * random.standard_normal((ICA_VECTORS, basis.shape[1]))
    unmixing = fast_ica(reduced, ICA_ITERATIONS, random)
    return basis @ np.linalg.inv(unmixing), unmixing @ basis.T


def _hold_lines(mixing: Floats, lines: Mask, fft_length: int) -> Mask:
    """Judged by what each source adds to the sound; its unmixing row is ruled by the weakest directions."""
    response = np.abs(fft.rfft(mixing.T, fft_length)) ** 2
    near_line = _widened(lines, round(fft_length / len(mixing)))
    holding: Mask = response[:, near_line].sum(axis=1) > LINE_SHARE * response.sum(axis=1)
    return holding


def _widened(bins: Mask, reach: int) -> Mask:
    return np.convolve(bins, np.ones(2 * reach + 1), "same") > 0
