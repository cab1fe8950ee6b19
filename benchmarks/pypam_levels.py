"""PyPAM's hybrid millidecade levels for each minute of a folder. It runs in PyPAM's own environment.

    python benchmarks/pypam_levels.py FOLDER

prints the processor seconds that the levels took, without the imports.
"""

import sys
import time
from pathlib import Path

import pyhydrophone
import soundfile
from pypam.acoustic_survey import ASA


def main(folder: Path) -> None:
    rate_hz = soundfile.info(next(folder.glob("*.wav"))).samplerate
    recorder = pyhydrophone.SoundTrap("SoundTrap", "ST300", 7001, sensitivity=-170, gain_type="High")
    began_s = time.process_time()
    survey = ASA(recorder, str(folder), binsize=60, nfft=rate_hz, fft_overlap=0.5)
    levels = survey.hybrid_millidecade_bands(method="density", band=[0, rate_hz / 2])
    assert levels["millidecade_bands"].size
    print(time.process_time() - began_s)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
