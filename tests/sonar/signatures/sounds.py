"""Sounds for the tests of recognition, made from formulas that the library does not share."""

import numpy as np
from scipy import signal

RATE_HZ = 2000
FERRY = (47.3, 83.1, 131.9, 197.4, 263.8, 431.2)
TUG = (38.2, 71.6, 114.5, 172.9, 311.7, 389.3)


def sea(seconds, seed=0, rate_hz=RATE_HZ):
    return np.random.default_rng(seed).standard_normal(seconds * rate_hz, np.float32)


def tones(lines_hz, seconds, snr_db=18, rate_hz=RATE_HZ):
    """Each this far over `sea` in 1 Hz."""
    time_s = np.arange(seconds * rate_hz) / rate_hz
    height = np.sqrt(4 * 10 ** (snr_db / 10) / rate_hz)
    return sum(height * np.sin(2 * np.pi * hz * time_s + hz) for hz in lines_hz).astype(np.float32)


def ship(lines_hz, seconds, seed=0, speed=1.0, rate_hz=RATE_HZ):
    """Machinery, and cavitation that swells with each blade. The sea is not in it."""
    time_s = np.arange(seconds * rate_hz) / rate_hz
    swell = 1 + 0.5 * np.sin(2 * np.pi * speed * lines_hz[0] / 4 * time_s)
    lines = tones(speed * np.array(lines_hz), seconds, 26, rate_hz)
    return (lines + 2 * swell * sea(seconds, 1000 + seed, rate_hz)).astype(np.float32)


def calls(seconds, rate_hz=RATE_HZ):
    """A loud upsweep of two seconds, every four."""
    time_s = np.arange(2 * rate_hz) / rate_hz
    call = 25 * signal.chirp(time_s, 180, 2, 420) * signal.windows.tukey(2 * rate_hz)
    return np.resize(np.pad(call, (0, 2 * rate_hz)), seconds * rate_hz).astype(np.float32)


def rain(seconds, rate_hz, seed=0):
    hiss = signal.butter(2, 2500, "high", fs=rate_hz, output="sos")
    return (6 * signal.sosfilt(hiss, sea(seconds, 2000 + seed, rate_hz))).astype(np.float32)


def drumming(seconds, rate_hz=RATE_HZ):
    """A fish that knocks nine times a second, as regularly as a propeller."""
    time_s = np.arange(seconds * rate_hz) / rate_hz
    return (20 * np.exp(-(time_s * 9 % 1) / 0.08) * sea(seconds, 3000, rate_hz)).astype(np.float32)
