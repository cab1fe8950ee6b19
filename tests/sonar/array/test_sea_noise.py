import numpy as np
import pytest

from benchmarks.array_scenes import LINE
from halocline.sonar.array.beamformer import formed_layout
from halocline.sonar.array.response import response_of
from halocline.sonar.array.sea_noise import sea_noise_of
from halocline_simulators.sonar import Noise, NoiseLobe
from halocline_simulators.sonar.noise_field import coherence
from halocline_simulators.sonar.propagation import TrueArray


@pytest.mark.parametrize("seed", range(4))
def test_the_background_takes_in_noise_from_any_sector_and_leaves_a_faint_source(seed):
    rng, response = np.random.default_rng(seed), response_of(formed_layout(LINE), (1000.0, 1400.0, 1800.0))
    lobe = NoiseLobe(share=0.3, bearing_deg=rng.uniform(0, 360), spread_deg=rng.uniform(25, 45))
    noise = Noise(isotropic_share=rng.uniform(0.3, 0.7), lobes=[lobe])
    covariance = coherence(noise, TrueArray(LINE, np.zeros(32), 1500), response.cell_hz)
    rows, beam = response.grid_steering, rng.integers(12, 52)
    sea = np.log(np.vecdot(rows, rows @ covariance).real).astype(np.float32)
    source = 0.1 * response.pattern(response.grid.positions[beam])[0]
    empty, heard = (
        one - sea_noise_of(response).background(one, np.ones_like(one)) for one in (sea, sea + source)
    )
    assert np.abs(empty[:, 4:-4]).max() < 0.02 < np.ptp(sea[:, 4:-4]) / 5
    assert heard[:, beam].mean() > 0.07
