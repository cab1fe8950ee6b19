import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from halocline.sonar.spectra.harmonics import harmonic_families


@given(
    st.floats(20, 300), st.sets(st.integers(1, 6), min_size=3).filter(lambda ns: np.gcd.reduce([*ns]) == 1)
)
@example(20.0, {1, 3, 6})
def test_a_family_is_found_even_without_its_fundamental(fundamental_hz, harmonics):
    tonals_hz = fundamental_hz * np.array(sorted(harmonics))
    assert harmonic_families(tonals_hz) == [(pytest.approx(fundamental_hz), tonals_hz.tolist())]


def test_two_engines_are_two_families_and_a_stray_line_is_in_neither():
    families = harmonic_families(np.array([61.3, 122.7, 183.8, 87.1, 174.2, 261.4, 533.3]))
    assert [members for _, members in families] == [[61.3, 122.7, 183.8], [87.1, 174.2, 261.4]]
