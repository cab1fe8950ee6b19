import numpy as np
import pytest

from halocline.sonar.array.aiming import MEMORY_S, aim, directions_at
from halocline.sonar.array.beamformer import formed_layout
from halocline.sonar.array.geometry import towards

RATE, SECONDS = 2048, 8
LINE = np.c_[0.7 * np.arange(32), np.zeros((32, 2))]
TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 8**0.5


def plane_wave(positions, direction, seed, rate=RATE):
    """Noise from 200 Hz up, at the array's centre and at each hydrophone."""
    hz = np.fft.rfftfreq(SECONDS * rate, 1 / rate)
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=SECONDS * rate)) * (hz > 200) * (hz < 1000)
    lead_s = (positions - positions.mean(axis=0)) @ direction / 1500
    return np.fft.irfft(spectrum), np.fft.irfft(spectrum * np.exp(2j * np.pi * np.outer(lead_s, hz)))


def heard(sound, positions, direction, rate=RATE):
    seconds = sound.reshape(len(sound), -1, rate).swapaxes(0, 1).astype(np.float32)
    return aim(seconds, formed_layout(positions), rate, np.tile(direction, (len(seconds), 1)))


def error_db(aimed, source):
    return 10 * np.log10(np.var((aimed - source.reshape(aimed.shape))[1:-1]) / np.var(source))


def test_a_boat_is_heard_beside_a_merchant_that_is_thirty_decibels_louder():
    rng = np.random.default_rng(0)
    true = LINE + rng.normal(0, 0.01, LINE.shape)
    boat, on_array = plane_wave(true, towards(10), 1)
    on_array += 10**1.5 * plane_wave(true, towards(40), 2)[1] + 0.3 * rng.normal(size=on_array.shape)
    on_array *= rng.normal(1, 0.05, (32, 1))
    on_array[5] = 0
    assert error_db(heard(on_array, LINE, towards(10)), boat) < -15


@pytest.mark.parametrize("rate", [2048, 2047])
def test_a_boat_above_a_tetrahedron_is_heard_unchanged(rate):
    boat, on_array = plane_wave(TETRAHEDRON, towards(135, 55), 1, rate)
    (direction,) = directions_at(formed_layout(TETRAHEDRON), np.array([24.0]), 55)
    assert error_db(heard(on_array, TETRAHEDRON, direction, rate), boat) < -40


def test_calls_that_overlap_give_the_same_sound():
    sound = np.random.default_rng(0).normal(size=(4, SECONDS * RATE))
    whole, later = (heard(part, TETRAHEDRON, towards(0)) for part in (sound, sound[:, 2 * RATE :]))
    np.testing.assert_allclose(later[MEMORY_S:], whole[2 + MEMORY_S :], atol=1e-5)


def test_dead_hydrophones_give_silence():
    assert not heard(np.zeros((4, 2 * RATE)), TETRAHEDRON, towards(0)).any()
