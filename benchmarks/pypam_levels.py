"""PyPAM's hybrid millidecade levels for each minute of a folder. It runs in PyPAM's own environment.

    python benchmarks/pypam_levels.py FOLDER [LEVELS.npz]

prints the processor seconds that the levels took, without imports and compiling.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyhydrophone
import soundfile
from pypam.acoustic_survey import ASA


def levels_s(folder: Path, out: Path | None = None) -> float:
    rate_hz = soundfile.info(next(folder.glob("*.wav"))).samplerate
    recorder = pyhydrophone.SoundTrap("SoundTrap", "ST300", 7001, sensitivity=-170, gain_type="High")
    began_s = time.process_time()
    survey = ASA(recorder, str(folder), binsize=60, nfft=rate_hz, fft_overlap=0.5)
    levels = survey.hybrid_millidecade_bands(method="density", band=[0, rate_hz / 2])
    took_s, bands = time.process_time() - began_s, levels["millidecade_bands"]
    assert bands.size
    if out:
        np.savez(out, hz=bands["frequency_bins"].values, psd_db=bands.values)
    return took_s


def main(folder: Path, out: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as warm_up:
        shutil.copy(next(folder.glob("*.wav")), warm_up)
        levels_s(Path(warm_up))
    print(levels_s(folder, out))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
