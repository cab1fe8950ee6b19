"""Small scenes, and the detector run over them."""

import numpy as np

from halocline.sonar.array.beamformer import Beamformer
from halocline.sonar.array.layout import Layout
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
    kind = "hydrophones" if scene.elements else "beams"
    return Detector(scene.sample_rate_hz, Layout(kind, scene.channels), **settings)


def push_inspected(detector, second):
    """As ingest does, it says which channels clip."""
    return detector.push(second, clipping=np.flatnonzero(inspect_and_mend(second).clipping))


def listen(scene, duration_s, seed=101, **settings):
    """The contacts after each second."""
    detector = detector_for(scene, **settings)
    return [push_inspected(detector, second) for second in seconds(scene, duration_s, seed)]


def listen_through_beamformer(scene, duration_s, seed=101):
    beamformer = Beamformer(scene.elements.xy_m, scene.sample_rate_hz)
    margins = np.zeros((scene.channels, 2 * beamformer.margin), np.float32)
    beams = beamformer.form(np.hstack([margins, *seconds(scene, duration_s, seed)]))
    detector = Detector(scene.sample_rate_hz, beamformer.layout)
    return [detector.push(second) for second in np.hsplit(beams, duration_s)], beamformer.layout


def numbers(history):
    return {contact.number for contacts in history for contact in contacts}
