"""`halocline levels` beside PyPAM: python -m benchmarks.levels --pypam PYTHON [--quick]

PYTHON is that of an environment with lifewatch-pypam, which needs other versions of our dependencies.
"""

import argparse
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h5netcdf
import numpy as np
import soundfile
from typer.testing import CliRunner

from benchmarks.passages import DATA
from halocline.files.opening import ReadOptions, open_feeds
from halocline_services.cli.commands.levels import app

FULL_SCALE_DB = 170  # as in pypam_levels.py
REAL = ("long/MARS*", "long/pibuoy*", "ships/*UnknownAnthro*", "labelled/weather/*HI03_02_Rain*")


def as_soundtrap(pattern: str, folder: Path, copies: int = 1) -> float:
    """Whole minutes of a recording, under names that PyPAM can read. Returns the seconds written."""
    frames = list(open_feeds([next(DATA.glob(pattern))], ReadOptions())[0].frames())
    rate_hz = round(frames[0].sample_rate_hz)
    sound = np.concatenate([frame.samples[:, 0] for frame in frames])
    sound = sound[: len(sound) // (60 * rate_hz) * 60 * rate_hz]
    folder.mkdir()
    for copy in range(copies):
        start = datetime(2021, 3, 4, tzinfo=UTC) + timedelta(seconds=copy * len(sound) / rate_hz)
        soundfile.write(folder / f"7001.{start:%y%m%d%H%M%S}.wav", sound, rate_hz, "PCM_24")
    return copies * len(sound) / rate_hz


def both(folder: Path, pypam: str) -> tuple[float, float]:
    """Processor seconds, ours and theirs, after imports. The levels are left beside the folder."""
    script, theirs = Path(__file__).with_name("pypam_levels.py"), folder.with_suffix(".npz")
    said = subprocess.run([pypam, script, folder, theirs], check=True, capture_output=True, text=True)
    began_s = time.process_time()
    options = ["--out", f"{folder}-levels", "--full-scale-db", str(FULL_SCALE_DB)]
    assert CliRunner().invoke(app, ["levels", str(folder), *options]).exit_code == 0
    return time.process_time() - began_s, float(said.stdout.split()[-1])


def differences_db(folder: Path) -> np.ndarray:
    """(minutes, bands), in every band from 10 Hz that both give."""
    theirs = np.load(folder.with_suffix(".npz"))
    with h5netcdf.File(next(Path(f"{folder}-levels").glob("*.nc"))) as ours:
        hz, psd_db = ours["frequency"][:], ours["psd"][:]
    nearest = np.abs(theirs["hz"] - hz[:, None]).argmin(axis=1)
    assert np.allclose(theirs["hz"][nearest][hz >= 10], hz[hz >= 10], rtol=1e-4)
    return (psd_db - theirs["psd_db"][:, nearest])[:, hz >= 10]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pypam", metavar="PYTHON", required=True)
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, pattern in enumerate(REAL):
            folder = Path(scratch, f"real{number}")
            as_soundtrap(pattern, folder)
            both(folder, given.pypam)
            off_db = np.abs(differences_db(folder))
            print(f"{pattern:34} {off_db.size:6} levels, at most {off_db.max():.3f} dB apart; must reach 0.1")
        for name, pattern, copies in (("48 kHz", REAL[2], 15), ("2 kHz", REAL[0], 36)):
            folder = Path(scratch, name)
            seconds = as_soundtrap(pattern, folder, copies // 3 if given.quick else copies)
            ours_s, theirs_s = both(folder, given.pypam)
            print(
                f"{seconds / 3600:.1f} h at {name}: ours {seconds / ours_s:.0f} × real time, "
                f"PyPAM {seconds / theirs_s:.0f} ×; {theirs_s / ours_s:.1f} times as fast; must reach 2"
            )


if __name__ == "__main__":
    main()
