import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.sonar.array.beamformer import Beamformer, closes_circle, formed_layout

RATE = 4096
LINE = np.column_stack([0.375 * np.arange(16), np.zeros(16)])
RING = np.column_stack([np.sin(np.arange(16) * np.pi / 8), np.cos(np.arange(16) * np.pi / 8)])
SCATTER = np.random.default_rng(0).uniform(-20, 20, (9, 2)) + np.array([500_000, 6_000_000])


def plane_wave(xy_m, bearing_deg, frequency_hz, samples=1500):
    """An element that lies towards the source hears it early. The centroid hears a plain sine."""
    towards = [np.sin(np.radians(bearing_deg)), np.cos(np.radians(bearing_deg))]
    early_s = (xy_m - xy_m.mean(axis=0)) @ towards / 1500
    return np.sin(2 * np.pi * frequency_hz * (np.arange(samples) / RATE + early_s[:, None])).astype("f4")


@pytest.mark.parametrize("xy_m", [LINE, RING, SCATTER], ids=["line", "ring", "scatter"])
@pytest.mark.parametrize("skip", [(), (0, 5)])
def test_a_plane_wave_comes_out_of_its_own_beam_unchanged(xy_m, skip):
    former = Beamformer(xy_m, RATE)
    for beam, frequency_hz in (7, 333.3), (40, 1800.0):
        elements = plane_wave(xy_m, former.layout.bearings_deg[beam], frequency_hz)
        elements[list(skip)] = 99
        beams = former.form(elements, skip)
        expected = np.sin(2 * np.pi * frequency_hz * np.arange(former.margin, 1500 - former.margin) / RATE)
        np.testing.assert_allclose(beams[beam], expected, atol=1e-3)


@given(cut=st.integers(1, 900))
def test_overlapping_windows_join_without_a_seam(cut):
    former = Beamformer(RING[::4], RATE)
    elements = np.random.default_rng(0).standard_normal((4, 1000), np.float32)
    elements.flags.writeable = False
    parts = former.form(elements[:, : cut + 2 * former.margin]), former.form(elements[:, cut:])
    np.testing.assert_allclose(np.hstack(parts), former.form(elements), atol=1e-5)


def test_shading_holds_the_sidelobes_of_a_line_down():
    power = Beamformer(LINE, RATE).form(plane_wave(LINE, 0, 1900)).var(axis=1)
    assert 10 * np.log10(np.delete(power, range(23, 41)).max() / power.max()) < -28


@pytest.mark.parametrize(
    ("step", "axis_deg", "ends_deg"),
    [((1, 0), 90, (270, 90)), ((0, -1), 0, (0, 180)), ((-1, 1), 135, (315, 135))],
)
def test_a_line_covers_one_side_and_states_its_axis(step, axis_deg, ends_deg):
    layout = formed_layout(np.outer(range(8), step))
    assert (layout.line_axis_deg, layout.circular) == (axis_deg, False)
    assert layout.bearings_deg[::63] == pytest.approx(ends_deg)


def test_a_ring_looks_all_round():
    layout = formed_layout(RING)
    assert (layout.line_axis_deg, layout.circular, layout.bearings_deg[16]) == (None, True, 90)


@pytest.mark.parametrize(
    ("bearings_deg", "closed"),
    [
        (range(0, 360, 10), True),
        (range(170, -190, -10), True),
        (range(0, 361, 10), True),
        (range(0, 181, 10), False),
        (range(0, 340, 10), False),
        ([0, 180], False),
        ([5], False),
    ],
)
def test_given_bearings_close_the_circle_only_without_a_hole(bearings_deg, closed):
    assert closes_circle(list(bearings_deg)) is closed


@pytest.mark.parametrize(("xy_m", "cause"), [([(1, 1), (1, 1)], "different places"), (1000 * LINE, "metres")])
def test_an_impossible_array_is_refused_with_its_cause(xy_m, cause):
    with pytest.raises(InputError, match=cause):
        Beamformer(xy_m, RATE)


def test_a_recorded_talker_towards_minus_x_is_at_270_degrees(shared_data):
    sound, rate = soundfile.read(next((shared_data / "array").glob("*.wav")), dtype="float32")
    former = Beamformer(0.02285 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]), rate, 343)
    power = former.form(np.diff(sound.T)).var(axis=1)
    assert former.layout.bearings_deg[power.argmax()] == pytest.approx(270, abs=6)
