"""Sounds at one hydrophone, by formula. The sea is white, with unit power."""

import numpy as np

from halocline.sonar.passages.detector import PassageDetector

RATE_HZ = 2000


def times(duration_s, rate_hz=RATE_HZ):
    return np.arange(duration_s * rate_hz) / rate_hz


def sine(cycles):
    return np.sin(np.float32(2 * np.pi) * (cycles - np.floor(cycles)).astype(np.float32))


def sea(duration_s, seed=0, rate_hz=RATE_HZ):
    return np.random.default_rng(seed).standard_normal(duration_s * rate_hz, np.float32)


def tone(duration_s, hz, snr_db, start_s=0, end_s=np.inf):
    """`snr_db` is over the sea in 1 Hz."""
    time_s = times(duration_s)
    amplitude = np.sqrt(4 / RATE_HZ * 10 ** (snr_db / 10))
    return amplitude * sine(hz * time_s) * (time_s >= start_s) * (time_s < end_s)


def boat(duration_s, closest_s, snr_db=6, tonals_hz=(), blade_hz=0, range_m=120, speed_m_s=6, tonal_db=20):
    """On a straight course, with spherical spreading and Doppler. Both levels are at its closest."""
    time_s = times(duration_s)
    distance_m = np.sqrt(range_m**2 + (speed_m_s * (time_s - closest_s)) ** 2)
    sent_s = time_s - distance_m / 1500
    sound = 10 ** (snr_db / 20) * sea(duration_s, int(1000 + closest_s))
    sound = sound * (1 + 0.4 * sine(blade_hz * sent_s)) if blade_hz else sound
    for hz in tonals_hz:
        sound = sound + np.sqrt(4 / RATE_HZ * 10 ** (tonal_db / 10)) * sine(hz * sent_s)
    return sound * range_m / distance_m


class Listening:
    """Of each contact that a detector gave: its last passage, and the contact when it was loudest."""

    def __init__(self, sound=None, detector=None):
        self.detector = detector or PassageDetector(RATE_HZ, len(np.atleast_2d(sound)))
        self._passages, self._contacts, self.now = {}, {}, []
        if sound is not None:
            self.hear(sound)

    def hear(self, sound, after_gap_s=0):
        if after_gap_s:
            self.detector.skip(after_gap_s)
        sound = np.atleast_2d(sound)
        for second in np.hsplit(sound, sound.shape[1] // self.detector.band.samples):
            self.now = self.detector.push(second)
            self._passages |= self.detector.passages
            for one in self.now:
                if one.power >= self._contacts.get(one.number, one).power:
                    self._contacts[one.number] = one
        return self

    @property
    def passages(self):
        return list(self._passages.values())

    @property
    def contacts(self):
        return list(self._contacts.values())
