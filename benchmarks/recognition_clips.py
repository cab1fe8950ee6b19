"""The real clips on which recognition is fitted and measured. They are no part of the project."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

from halocline.arrays import Floats

DATA = Path(os.environ.get("HALOCLINE_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
RATE_HZ = 16_000  # as ingest hands a recorder's sound on
LONGEST_S = 60
SNR_BAND_HZ = (32, 1900)


@dataclass(frozen=True, eq=False)
class LabelledClip:
    name: str
    label: str
    """vessel, animal, weather, other or hum: model-labelled, from the publisher's label."""
    site: str
    """What is left out together. All of DeepShip is one site."""
    samples: Floats
    rate_hz: int

    @property
    def seconds(self) -> int:
        return len(self.samples) // self.rate_hz

    @property
    def source(self) -> str:
        """Tankers 33 and 35 are one ship."""
        return self.name.replace("tanker_35", "tanker_33")


@cache
def clips() -> list[LabelledClip]:
    patterns = ("labelled/*/*", "ships/*", "ambient/*", "long/pibuoy*")
    found = [_read(path) for pattern in patterns for path in sorted(DATA.glob(pattern))]
    if not found:
        raise SystemExit(f"no clips in {DATA}: set HALOCLINE_TEST_DATA")
    return found


def mixed(sound: Floats, noise: Floats, snr_db: float) -> Floats:
    """`sound` in `noise`, which must be at least as long."""
    noise = noise[: len(sound)]
    band = signal.butter(4, SNR_BAND_HZ, "band", fs=RATE_HZ, output="sos")
    ratio = signal.sosfilt(band, sound).std() / signal.sosfilt(band, noise).std()
    return np.asarray(sound + noise * (ratio / 10 ** (snr_db / 20)), np.float32)


def _read(path: Path) -> LabelledClip:
    with soundfile.SoundFile(path) as file:
        samples, rate_hz = file.read(LONGEST_S * file.samplerate, "float32"), file.samplerate
    if rate_hz > RATE_HZ:
        samples, rate_hz = soxr.resample(samples, rate_hz, RATE_HZ), RATE_HZ
    label = {"ships": "vessel", "long": "hum"}.get(path.parent.name, path.parent.name)
    if label == "ambient":
        label = "weather" if re.search("wind|rain", path.name) else "animal"
    name = re.sub(r"SanctSound_|_ffmpeg-clean", "", path.stem)
    return LabelledClip(name, label, re.split("[_-]", name)[0], samples, rate_hz)
