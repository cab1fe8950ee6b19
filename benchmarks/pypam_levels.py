"""PyPAM's hybrid millidecade levels for each minute of a folder. It runs in PyPAM's own environment.

    python benchmarks/pypam_levels.py FOLDER

prints the processor seconds that the levels took, without imports and compiling.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import pyhydrophone
import soundfile
from pypam.acoustic_survey import ASA


def levels_s(folder: Path) -> float:
    rate_hz = soundfile.info(next(folder.glob("*.wav"))).samplerate
    recorder = pyhydrophone.SoundTrap("SoundTrap", "ST300", 7001, sensitivity=-170, gain_type="High")
    began_s = time.process_time()
    survey = ASA(recorder, str(folder), binsize=60, nfft=rate_hz, fft_overlap=0.5)
    levels = survey.hybrid_millidecade_bands(method="density", band=[0, rate_hz / 2])
    assert levels["millidecade_bands"].size
    return time.process_time() - began_s


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as warm_up:
        shutil.copy(next(folder.glob("*.wav")), warm_up)
        levels_s(Path(warm_up))
    print(levels_s(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
