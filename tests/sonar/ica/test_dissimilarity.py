import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.spatial.distance import cdist

from halocline.errors import InputError
from halocline.sonar.ica.dissimilarity import (
    choose_prototypes,
    dissimilarity_points,
    paper_alarm_statistic,
    seek_modes,
    spectral_distances,
    welch_spectra,
)


def test_welch_spectra_agree_with_scipy():
    beams = np.random.default_rng(0).normal(size=(3, 8 * 1024))
    _, density = signal.welch(beams, fs=2, nperseg=1024, detrend=False)
    np.testing.assert_allclose(welch_spectra(beams, 1024)[:, 1:-1], density[:, 1:-1], rtol=0.02)


def test_a_recording_shorter_than_a_segment_is_refused():
    with pytest.raises(InputError, match="needs 64 samples"):
        welch_spectra(np.zeros((2, 63)), 64)


def test_distances_are_root_mean_square_differences():
    spectra = np.random.default_rng(1).random((5, 100))
    np.testing.assert_allclose(
        spectral_distances(spectra, spectra[:2]), cdist(spectra, spectra[:2]) / 10, atol=1e-7
    )


def test_mode_seeking_takes_one_prototype_from_each_cluster():
    rng = np.random.default_rng(2)
    points = np.concatenate([rng.normal(centre, 1, (20, 2)) for centre in (0, 30, 60)])
    assert sorted(seek_modes(cdist(points, points)) // 20) == [0, 1, 2]


@given(beams=st.integers(1, 40), identical=st.booleans())
def test_prototypes_are_distinct_and_lie_on_their_axes(beams, identical):
    spectra = np.ones((beams, 30)) if identical else np.random.default_rng(beams).random((beams, 30))
    prototypes = choose_prototypes(spectra)
    assert len(set(prototypes)) == min(beams, 3)
    assert not dissimilarity_points(spectra, prototypes)[prototypes].diagonal().any()


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_the_papers_alarm_singles_out_target_beams_in_any_units(scale):
    beams = np.random.default_rng(3).normal(size=(32, 8 * 512))
    for beam, cycles in ((4, 50.3), (20, 121.6)):
        beams[beam] += 0.6 * np.sin(2 * np.pi * cycles * np.arange(8 * 512) / 512)
    statistic = paper_alarm_statistic(welch_spectra((scale * beams).astype(np.float32), 512))
    assert set(np.flatnonzero(statistic > 1)) == {4, 20}
