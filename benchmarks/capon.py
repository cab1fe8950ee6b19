"""The Capon spectrum beside Acoular's, in one run: python -m benchmarks.capon

Both take each second of sound to a new spectrum over 64 directions and 32 Hz cells. It needs `acoular`.
"""

import itertools
import time
import warnings

import acoular
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import array_scenes as scenes
from benchmarks.detection_trials import seconds
from halocline.arrays import Floats
from halocline.sonar.array.beamformer import formed_layout, look_directions
from halocline.sonar.array.response import response_of
from halocline.sonar.detection.hydrophones import Hydrophones
from halocline.sonar.spectra.band import CELL_BINS, SearchBand
from halocline.sonar.spectra.frames import Framer

RATE_HZ, SECONDS = 4096, 12


class OurCapon:
    def __init__(self, points_m: Floats) -> None:
        self._band = band = SearchBand(RATE_HZ)
        self._framer = Framer(band, hydrophones=True)
        self._receiver = Hydrophones(band, response_of(formed_layout(points_m), tuple(band.cell_hz.tolist())))

    def __call__(self, second: Floats) -> Floats:
        frames, live = self._framer.push(second)
        self._receiver.push(frames, live, self._band.in_band, np.empty(0))
        return self._receiver.residual([], ~live).log_level


class AcoularCapon:
    def __init__(self, points_m: Floats) -> None:
        acoular.config.global_caching = "none"
        grid = acoular.ImportGrid(pos=1e5 * look_directions(formed_layout(points_m)).T)
        microphones, water = acoular.MicGeom(pos_total=points_m.T), acoular.Environment(c=1500)
        self._steer = acoular.SteeringVector(grid=grid, mics=microphones, env=water)

    def __call__(self, second: Floats) -> Floats:
        samples = acoular.TimeSamples(data=second.T, sample_freq=RATE_HZ)
        spectra = acoular.PowerSpectra(
            source=samples, block_size=RATE_HZ // CELL_BINS, window="Hanning", overlap="50%"
        )
        spectra.ind_low, spectra.ind_high = 1, RATE_HZ // CELL_BINS // 2
        levels = acoular.BeamformerCapon(freq_data=spectra, steer=self._steer).result[1 : spectra.ind_high]
        return np.log(np.abs(levels) + 1e-30)


def main() -> None:
    warnings.simplefilter("ignore")  # one second gives Acoular too few snapshots for 64 hydrophones
    for points_m in (scenes.LINE, scenes.LONG_LINE):
        scene = scenes.at_sea(points_m, [scenes.boat(20, -10, 0)], np.random.default_rng(0))
        blocks = list(itertools.islice(seconds(scene, 0), SECONDS))
        spectra = {"ours": OurCapon(points_m), "Acoular's": AcoularCapon(points_m)}
        costs_ms, peaks = {name: [] for name in spectra}, {}
        for block, (name, spectrum) in itertools.product(blocks, spectra.items()):
            started = time.process_time()
            peaks[name] = int(spectrum(block)[16:56].mean(axis=0).argmax())
            costs_ms[name].append(1e3 * (time.process_time() - started))
        for name, costs in costs_ms.items():
            print(f"{len(points_m)} hydrophones, {name:10}{np.median(costs):6.1f} ms, peak at {peaks[name]}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
