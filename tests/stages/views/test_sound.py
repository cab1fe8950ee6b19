import numpy as np
import pytest
from scipy import signal

from halocline_services.stages.views.sound import SoundRing


@pytest.mark.parametrize("samples", [4096, 3001])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_large_feeds_rounding_stays_far_under_its_sound_however_steep_the_spectrum(samples, scale):
    white = np.random.default_rng(0).normal(size=(64, 4 * samples))
    sound = (scale * signal.lfilter([1], [1, -1.9, 0.9025], white)).astype(np.float32)  # it falls by 64 dB
    sound[7] = 0
    ring = SoundRing(64, samples)
    for number, second in enumerate(np.split(sound, 4, axis=1)):
        ring.add(second, number, joined=True)
    error = ring.read(ring.stretches()[0], 3).ravel() - sound[3]
    share = signal.welch(error, nperseg=128)[1] / signal.welch(sound[3], nperseg=128)[1]
    assert 10 * np.log10(share[1:10].max()) < -32
    assert 10 * np.log10(share[1:].max()) < -22
    assert np.flatnonzero(~ring.live).tolist() == [7]
