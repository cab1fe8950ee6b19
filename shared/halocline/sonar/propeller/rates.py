"""Shaft and blade rates, estimated over a contact's life and withheld until they are sure.

A propeller with Z blades puts lines in the DEMON spectrum at multiples of its blade rate, and weaker
ones at the other multiples of its shaft rate. The strongest line could be any of these. Each reading of it
predicts the other lines, and the averaged spectrum gives each reading its probability.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from halocline.arrays import Floats, Mask
from halocline.packing import State
from halocline.sonar.propeller.demon import SEGMENT_S, envelope, envelope_spectrum

HOP_S = SEGMENT_S // 2
MEMORY = 12  # spectra: a vessel holds its speed for about a minute
BLADES = range(3, 8)  # two blades cannot be told from a second harmonic
BLADE_HARMONICS, SHAFT_HARMONICS = 6, 9
STRAY_CHANCE = 0.005  # of a line at a given frequency from something else: an engine, or another ship
LOWEST_BLADE_HZ = 3.0  # three blades at 60 turns a minute
BLADE_LINE_ODDS = 4  # that the strongest line is the blade rate itself, against each other reading
SURE = 0.95
OVERTURNED = 1e-3  # a rate that was sure stands until its probability is this low
NOISE_ODDS = 1e6  # against a rhythm at one given frequency: about 400 are tried, again and again
SAME_RATE = 0.04  # readings of one line differ by an eighth or more
STEADINESS = 0.003  # of a rate, within the memory
LINE_REACH_HZ = 2 / SEGMENT_S  # the main lobe
FLOOR_BINS = 97  # 6 Hz

# What propellers are like, in dB. Each line scatters about the level that its place in the comb predicts.
_LEVELS_DB = np.arange(-30.0, 41, 2)
_SCATTER_DB = 3.5
_BLADE_LINE_DB = np.arange(-2.0, 33, 2)
_BLADE_FALL_DB = np.array([2.0, 4, 8, 16, 30])  # from one harmonic to the next
_SHAFT_LINE_DB, _SHAFT_LINE_PRIOR = np.array([(6, 0.02), (0, 0.18), (-6, 0.3), (-12, 0.2), (-30, 0.3)]).T
_SHAFT_FALL_DB = np.array([0.5, 3, 20])
_LOG_SCATTER = -0.5 * ((_LEVELS_DB[:, None] - _LEVELS_DB) / _SCATTER_DB) ** 2
_SCATTER = np.exp(_LOG_SCATTER) / np.exp(_LOG_SCATTER).sum(axis=0)


def _comb(levels_db: Floats) -> Floats:
    """From the levels of (…, lines), to the (lines × levels, …) matrix that sums their evidence."""
    steps = np.interp(levels_db, _LEVELS_DB, np.arange(len(_LEVELS_DB))).round()
    chosen = steps[..., None] == np.arange(len(_LEVELS_DB))
    return np.ascontiguousarray(np.moveaxis(chosen.reshape(*steps.shape[:-1], -1), -1, 0), float)


# A reading is a number of blades, and the multiple of the shaft rate that the strongest line is.
_HARMONICS = np.arange(1, BLADE_HARMONICS + 1)
_BLADES, _MULTIPLE = np.array([(z, m) for z in BLADES for m in [*range(1, z), *z * _HARMONICS[:4]]]).T
_TURNS = np.arange(1, SHAFT_HARMONICS + 1)
_LINES = np.hstack([_BLADES[:, None] * _HARMONICS, np.where(_TURNS % _BLADES[:, None], _TURNS, 0)])
"""(readings, lines), as multiples of the shaft rate: those of the blades, then those of the shaft alone."""
_RATIOS, _LINE_OF = np.unique(_LINES / _MULTIPLE[:, None], return_inverse=True)
_BLADE_COMB = _comb(_BLADE_LINE_DB[:, None] - _BLADE_FALL_DB[:, None, None] * (_HARMONICS - 1))
_SHAFT_COMB = _comb(
    (_SHAFT_LINE_DB[:, None] + _BLADE_LINE_DB)[..., None] - _SHAFT_FALL_DB[:, None, None, None] * (_TURNS - 1)
)


class PropellerRates:
    """Takes one contact's sound, a second at a time. The first answer can come after eight.

    >>> time_s = np.arange(16_000) / 1000
    >>> swing = 1 + 0.3 * np.sin(2 * np.pi * 3 * time_s) + 0.5 * np.sin(2 * np.pi * 12 * time_s)
    >>> propeller = PropellerRates(1000)
    >>> for second in (swing * np.random.default_rng(0).normal(size=16_000)).reshape(16, -1):
    ...     propeller.push(second)
    >>> [round(rate_hz, 1) for rate_hz in propeller.rates()]
    [3.0, 12.0]
    """

    def __init__(self, sample_rate_hz: float) -> None:
        self._highest_hz = sample_rate_hz / 4  # sound cannot carry a rhythm as fast as itself
        self._seconds: list[Floats] = []
        self._swing: Floats | None = None
        self._power: Floats | None = None
        self._spectra = 0
        self._blade_hz: float | None = None
        self._blades: int | None = None

    def push(self, second: Floats) -> None:
        self._seconds.append(np.array(second, np.float32))
        if len(self._seconds) == HOP_S:
            self.push_envelope(envelope(np.array(self._seconds)))
            self._seconds = []

    def push_envelope(self, swing: Floats, ignoring_hz: Iterable[float] = ()) -> None:
        """In place of `push`: the `envelope` of each four seconds, and other vessels' lines in it."""
        earlier, self._swing = self._swing, swing
        if earlier is None or not (earlier.any() and self._swing.any()):
            return
        frequency_hz, level_db = envelope_spectrum(np.concatenate([earlier, self._swing]))
        heard = frequency_hz <= self._highest_hz
        power = 10 ** (level_db[heard] / 10) * np.log(2)  # the floor is a median
        for line_hz in ignoring_hz:
            power[np.abs(frequency_hz[heard] - line_hz) < LINE_REACH_HZ + STEADINESS * line_hz] = 1
        self._spectra = min(self._spectra + 1, MEMORY)
        self._power = power if self._power is None else self._power + (power - self._power) / self._spectra
        self._judge(frequency_hz[heard], self._power)

    def skip(self) -> None:
        """The next second will not follow on from the last. What was learned stays."""
        self._seconds, self._swing = [], None

    def rates(self) -> tuple[float | None, float | None]:
        """(shaft rate, blade rate) in hertz. The shaft rate needs the number of blades to be sure too."""
        return self._blade_hz / self._blades if self._blade_hz and self._blades else None, self._blade_hz

    def state(self) -> State:
        return {
            "seconds": list(self._seconds),
            "swing": self._swing,
            "power": self._power,
            "spectra": self._spectra,
            "blade_hz": self._blade_hz,
            "blades": self._blades,
        }

    def restore(self, state: State) -> None:
        self._seconds, self._swing, self._power = list(state["seconds"]), state["swing"], state["power"]
        self._spectra, self._blade_hz, self._blades = state["spectra"], state["blade_hz"], state["blades"]

    def _judge(self, frequency_hz: Floats, power: Floats) -> None:
        # Spectra that overlap by half are worth three quarters each.
        blade_hz, probability = _readings(frequency_hz, power, (1 + 3 * self._spectra) / 4)
        if probability.sum() < SURE:
            return
        if self._blade_hz and probability[_same(blade_hz, self._blade_hz)].sum() < OVERTURNED:
            self._blade_hz = self._blades = None
        chosen = _same(blade_hz, self._blade_hz or blade_hz[probability.argmax()])
        if probability[chosen].sum() < (0.5 if self._blade_hz else SURE):
            return
        self._blade_hz = float(blade_hz[(probability * chosen).argmax()])
        by_blades = np.bincount(_BLADES, probability * chosen) / probability[chosen].sum()
        if self._blades is None or by_blades[self._blades] < OVERTURNED:
            self._blades = int(by_blades.argmax()) if by_blades.max() >= SURE else None


def _same(rates_hz: Floats, rate_hz: float) -> Mask:
    return np.asarray(np.abs(rates_hz / rate_hz - 1) < SAME_RATE)


def _readings(frequency_hz: Floats, power: Floats, spectra: float) -> tuple[Floats, Floats]:
    """Each reading's blade rate and probability. What is left of 1 is the probability of no rhythm."""
    median = ndimage.median_filter(power, FLOOR_BINS, mode="mirror")
    median_over_mean = (1 - 1 / (9 * spectra)) ** 3  # of a gamma distribution, after Wilson and Hilferty
    power = power / np.maximum(median / median_over_mean, 1)
    peak = int(power.argmax())
    near = slice(max(peak - 2, 0), peak + 3)  # its main lobe
    line_hz = frequency_hz[near] @ power[near] / power[near].sum()
    blade_hz = line_hz / _MULTIPLE * _BLADES

    evidence = _line_evidence(line_hz * _RATIOS, frequency_hz[peak], frequency_hz, power, spectra)
    # A line that may be a stray says only so much for a reading, however strong it is.
    stray = np.log(STRAY_CHANCE) + _log_mean_exp(evidence[_LEVELS_DB > 0])
    stray[_RATIOS == 1] = -np.inf  # the strongest is the one being read
    unexplained = np.logaddexp(0, stray)
    evidence = (_log_sum_exp(np.array(np.broadcast_arrays(evidence, stray))) - unexplained).T[_LINE_OF]

    blades = _comb_evidence(evidence[:, :BLADE_HARMONICS], _BLADE_COMB)
    shafts = _comb_evidence(evidence[:, BLADE_HARMONICS:], _SHAFT_COMB)
    shafts = _log_sum_exp(shafts + np.log(_SHAFT_LINE_PRIOR)[:, None, None])
    log_odds = _log_mean_exp(blades + shafts) - np.log(NOISE_ODDS * len(BLADES))
    log_odds[_MULTIPLE != _BLADES] -= np.log(BLADE_LINE_ODDS)
    log_odds[(blade_hz < LOWEST_BLADE_HZ) | (blade_hz > frequency_hz[-1])] -= 1000
    rhythm = _log_sum_exp(log_odds + unexplained[_LINE_OF].sum(axis=1))
    return blade_hz, np.exp(log_odds - _log_sum_exp(log_odds) - np.logaddexp(0, -rhythm))


def _line_evidence(
    lines_hz: Floats, peak_hz: float, frequency_hz: Floats, power: Floats, spectra: float
) -> Floats:
    """(levels, lines): the log likelihood ratio of a line of about each level. Zero beyond the spectrum."""
    bin_hz = frequency_hz[1] - frequency_hz[0]
    reach_hz = bin_hz / 2 * np.maximum(lines_hz / peak_hz, 1.01) + STEADINESS * lines_hz
    lows = np.searchsorted(frequency_hz, lines_hz - reach_hz)
    bins = np.searchsorted(frequency_hz, lines_hz + reach_hz, "right") - lows
    seen, lows, bins = bins > 0, lows[bins > 0], bins[bins > 0]
    firsts = np.cumsum(bins) - bins
    within = spectra * power[np.arange(bins.sum()) + (lows - firsts).repeat(bins)]
    highest = np.maximum.reduceat(within, firsts)
    snr = 10 ** (_LEVELS_DB[:, None] / 10)
    in_each_bin = _exp((within - highest.repeat(bins)) * (snr / (1 + snr)))
    exact = np.log(np.add.reduceat(in_each_bin, firsts, axis=1) / bins)
    exact += highest * (snr / (1 + snr)) - spectra * np.log1p(snr)
    best = exact.max(axis=0)
    evidence = np.zeros((len(_LEVELS_DB), len(lines_hz)))
    evidence[:, seen] = best + np.log(_SCATTER.T @ _exp(exact - best))
    return evidence


def _comb_evidence(evidence: Floats, comb: Floats) -> Floats:
    """From (readings, lines, levels) and a `_comb` of (falls, …) to (…, readings), as a mean over falls."""
    sums = comb.reshape(len(comb), -1).T @ evidence.reshape(len(evidence), -1).T
    return _log_mean_exp(sums.reshape(*comb.shape[1:], -1))


def _log_mean_exp(logs: Floats) -> Floats:
    return np.asarray(_log_sum_exp(logs) - np.log(len(logs)))


def _log_sum_exp(logs: Floats) -> Floats:
    largest = logs.max(axis=0)
    return np.asarray(largest + np.log(_exp(logs - largest).sum(axis=0)))


def _exp(logs: Floats) -> Floats:
    """Of values up to 0. Those that would underflow take numpy many times as long."""
    return np.asarray(np.exp(logs.clip(-300.0, 0.0)))
