import numpy as np
import pytest

from halocline.sonar.array.beamformer import Beamformer
from halocline.sonar.array.geometry import Geometry
from halocline_simulators.sonar import Broadband, Elements, Scene, Simulator, Target

TETRAHEDRON = [(0, 0, 0), (1, 0, 0), (0.5, 0.87, 0), (0.5, 0.29, 0.82)]


@pytest.mark.parametrize(
    ("points_m", "rank", "vertical", "axis_deg"),
    [
        ([(0, 0), (1, 1), (3, 3)], 1, False, 45),
        ([(0, 0, -5), (0.1, 0, -7), (0.2, 0, -9)], 1, True, None),
        ([(0, 0, 0), (1, 0, -1), (2, 0, -2)], 1, False, 90),
        ([(0, 0, 0), (0, 1, 0), (0, 0, 1)], 2, False, 0),
        ([(5e6, 0), (5e6 + 1, 0), (5e6, 1)], 2, False, None),
        (TETRAHEDRON, 3, False, None),
    ],
    ids=["line", "mooring", "slope", "wall", "map coordinates", "tetrahedron"],
)
def test_the_shape_says_what_an_array_can_tell(points_m, rank, vertical, axis_deg):
    geometry = Geometry(points_m)
    assert (geometry.rank, geometry.is_vertical_line, geometry.line_axis_deg) == (rank, vertical, axis_deg)


def loudest_beam(points_m, **direction):
    scene = Scene(
        elements=Elements(xyz_m=points_m), targets=[Target(**direction, broadband=Broadband(snr_db=20))]
    )
    former = Beamformer(points_m, 4096)
    return former.layout, np.argmax(former.form(Simulator(scene).read(4096).T).var(axis=1))


@pytest.mark.parametrize("step_m", [0.4, -0.4])
def test_a_vertical_lines_beams_have_elevations_and_no_bearings(step_m):
    layout, beam = loudest_beam([(0, 0, step_m * n) for n in range(16)], bearing_deg=123, elevation_deg=25)
    assert (layout.channels, layout.bearings_deg) == (64, None)
    assert layout.elevations_deg[beam] == pytest.approx(25, abs=1.1)


def test_a_volumes_beams_go_round_the_horizon():
    layout, beam = loudest_beam(TETRAHEDRON, bearing_deg=225)
    assert (layout.circular, layout.bearings_deg[beam]) == (True, 225)
