"""Small scenes, and the detector run over them."""

import numpy as np

from benchmarks.detection_trials import layout_of
from halocline.sonar.conditioning.channel_health import inspect_and_mend
from halocline.sonar.detector import Detector
from halocline_simulators.sonar import Beams, Scene, Simulator, Tonal


def small(*targets, **fields):
    """An eighth of the usual samples, for tests in which the sensitivity is not the point."""
    return Scene(sample_rate_hz=1024, beams=Beams(count=32), targets=list(targets), **fields)


def lines(fundamental_hz, snr_db, count=3):
    return [Tonal(frequency_hz=fundamental_hz * n, snr_db=snr_db) for n in range(1, count + 1)]


def seconds(scene, duration_s, seed=101):
    simulator = Simulator(scene, seed)
    for _ in range(duration_s):
        yield np.nan_to_num(simulator.read(round(scene.sample_rate_hz))).T.copy()


def detector_for(scene, **settings):
    return Detector(scene.sample_rate_hz, layout_of(scene), **settings)


def push_inspected(detector, second):
    """As ingest does, it says which channels clip."""
    return detector.push(second, clipping=np.flatnonzero(inspect_and_mend(second).clipping))


def listen(scene, duration_s, seed=101, **settings):
    """The contacts after each second."""
    detector = detector_for(scene, **settings)
    return [push_inspected(detector, second) for second in seconds(scene, duration_s, seed)]


def numbers(history):
    return {contact.number for contacts in history for contact in contacts}
