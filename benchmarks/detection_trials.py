"""Runs scenes through our detector and through the paper's alarm, and turns hits into curves."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, special, stats

from benchmarks.detection_scenes import (
    FIRST_SEED,
    GAIN_SPREAD,
    Conditions,
    DetectionCase,
    background,
    trial_scene,
)
from halocline.arrays import Floats
from halocline.sonar.array.geometry import as_positions
from halocline.sonar.array.layout import Layout
from halocline.sonar.detector import Detector
from halocline.sonar.ica.dissimilarity import paper_alarm_statistic, welch_spectra
from halocline.sonar.tracking.contact import Contact
from halocline_simulators.sonar import Scene, Simulator

HIT_BEAMS = 1.5
CELLS_AN_HOUR = 3600 * 64 * 2048

Listener = Callable[[DetectionCase, Conditions, Scene, int], list[bool]]


def seconds(scene: Scene, seed: int) -> Iterator[Floats]:
    """As ingest hands them on: a channel with a NaN is zero for that second."""
    simulator = Simulator(scene, seed)
    while True:
        samples = simulator.read(round(scene.sample_rate_hz)).T.copy()
        samples[np.isnan(samples.sum(axis=1))] = 0
        yield samples


def layout_of(scene: Scene) -> Layout:
    if scene.elements is None:
        return Layout("beams", scene.channels)
    positions_m = as_positions(scene.elements.nominal_m) if scene.elements.surveyed else None
    return Layout("hydrophones", scene.channels, element_xyz_m=positions_m)


def contacts(scene: Scene, seed: int, duration_s: int) -> Iterator[list[Contact]]:
    detector = Detector(scene.sample_rate_hz, layout_of(scene))
    for second, samples in enumerate(itertools.islice(seconds(scene, seed), duration_s)):
        heading_deg = None if scene.heading_deg is None else float(scene.heading_at(second + 0.5))
        yield detector.push(samples, heading_deg=heading_deg)


def false_contacts(scene: Scene, seed: int, duration_s: int) -> int:
    """Every contact beyond one a target."""
    numbers = {contact.number for found in contacts(scene, seed, duration_s) for contact in found}
    return max(len(numbers) - len(scene.targets), 0)


def ours(case: DetectionCase, conditions: Conditions, scene: Scene, seed: int) -> list[bool]:
    targets = scene.targets[: case.targets]
    hits = np.zeros(len(targets), bool)
    for time_s, found in enumerate(contacts(scene, seed, case.onset_s + case.within_s), 1):
        truth = np.array([scene.beam_of(target, time_s) for target in targets])
        for contact in found * (time_s > case.onset_s):
            hits |= np.abs(truth - contact.beam) <= HIT_BEAMS
        if hits.all():
            break
    return hits.tolist()


def papers(case: DetectionCase, conditions: Conditions, scene: Scene, seed: int) -> list[bool]:
    statistic = _paper_statistic(scene, seed, case.onset_s, case.within_s)
    threshold = _paper_threshold(conditions is GAIN_SPREAD, scene.noise.clip, case.within_s)
    return [bool(statistic[round(target.beam)] > threshold) for target in scene.targets]


def _paper_statistic(scene: Scene, seed: int, start_s: int, window_s: int) -> Floats:
    samples = np.hstack(list(itertools.islice(seconds(scene, seed), start_s, start_s + window_s)))
    return paper_alarm_statistic(welch_spectra(samples, 4096))


@cache
def _paper_threshold(unequal_gains: bool, clip: object, window_s: int) -> float:
    """For one false alarm an hour, from a Gumbel fit to the largest statistic in windows of noise."""
    scene = background(GAIN_SPREAD if unequal_gains else Conditions(), clip=clip)
    windows = 6 if clip else 600 // window_s
    largest = [
        _paper_statistic(scene, FIRST_SEED - 1 - run, 10 * bool(clip), window_s).max()
        for run in range(windows)
    ]
    return float(stats.gumbel_r.isf(window_s / 3600, *stats.gumbel_r.fit(largest)))


@dataclass(frozen=True)
class Curve:
    snr_db: Floats
    hits: Floats
    """One of each per trial."""

    def at(self, snr_db: float) -> str:
        hits = self.hits[self.snr_db == snr_db]
        return f"{int(hits.sum())}/{len(hits)}"

    def fit(self) -> tuple[float, float]:
        """The middle and the width of the likeliest Gaussian step."""

        def cost(step: Floats) -> float:
            score = (self.snr_db - step[0]) / np.exp(step[1])
            return float(0.5 * step[1] ** 2 - special.log_ndtr(np.where(self.hits, score, -score)).sum())

        middle, log_width = optimize.minimize(cost, [self.snr_db.mean(), 0]).x
        return float(middle), float(np.exp(log_width))

    @property
    def needed_db(self) -> float:
        """For a detection probability of 0.9."""
        if self.hits.all():  # there is no step to fit, and it needs this much at most
            return float(self.snr_db.min())
        middle, width = self.fit()
        return middle + width * special.ndtri(0.9)


def measure(
    listener: Listener, case: DetectionCase, conditions: Conditions, ladder_db: list[float], trials: int
) -> Curve:
    """The same seeds under all conditions, so that a difference is not one of luck."""
    snrs_db = np.resize(ladder_db, -(-trials // case.targets) * case.targets).reshape(-1, case.targets)
    hits = []
    for seed, row in enumerate(snrs_db, FIRST_SEED):
        row[:] = np.random.default_rng(seed).permutation(row)
        hits += listener(case, conditions, trial_scene(case, conditions, row.tolist(), seed), seed)
    return Curve(snrs_db.ravel(), np.array(hits))


def tonal_limit_db(window_s: int, coherent: bool) -> float:
    """Marcum's Q: the SNR for a detection probability of 0.9 at one false alarm an hour."""
    looks = 1 if coherent else window_s
    threshold = stats.chi2.isf(looks / CELLS_AN_HOUR, 2 * looks)

    def missed(snr_db: float) -> float:
        return float(stats.ncx2.cdf(threshold, 2 * looks, 2 * window_s * 10 ** (snr_db / 10)) - 0.1)

    return float(optimize.brentq(missed, -20, 30))


def energy_limit_db(window_s: int, band_hz: float = 1868) -> float:
    """The same for a target of the noise's colour, in noise of a known level."""
    sigmas = special.ndtri(0.9) - special.ndtri(window_s / (3600 * 64))
    return float(10 * np.log10(sigmas / np.sqrt(window_s * band_hz)))
