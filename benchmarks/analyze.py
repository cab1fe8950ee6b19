"""The memory of `halocline analyze` against a file's length: python -m benchmarks.analyze [--quick]"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from tests.rig import HALOCLINE

RATE_HZ, BEAMS = 4096, 64


def main() -> None:
    random = np.random.default_rng(90210)
    print(f"{'seconds of 64 beams':>20}{'peak MB':>10}   target: flat")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sea.wav")
        for length_s in (60, 300) if "--quick" in sys.argv else (120, 1200):
            with soundfile.SoundFile(path, "w", RATE_HZ, BEAMS, "PCM_16") as file:
                for _ in range(length_s):
                    file.write(random.normal(0, 0.02, (RATE_HZ, BEAMS)))
            subprocess.run([*HALOCLINE, "analyze", path], check=True, capture_output=True)
            # The most that any child has used so far.
            print(f"{length_s:20}{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:10.0f}")


if __name__ == "__main__":
    main()
