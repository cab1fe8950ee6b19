import json

import numpy as np
import pytest

from halocline.em import Layer, forward
from halocline.errors import InputError
from halocline.files.soundings import read_soundings
from halocline.maps.sounding_features import sensed_depth_m
from halocline.wire.feeds import EmFrame
from halocline_simulators.em import Scene, frames, load_scene, snapshots
from halocline_simulators.em.recording import write_recording
from tests.em.references import differences, paper_snapshots

BODY = "[[bodies]]\nwidth_m = 4\nheight_m = 4\nresistivity_ohm_m = 1\n"


def test_the_written_default_scene_is_the_papers_with_its_truth(tmp_path):
    scene = load_scene().changed(noise=0, interval_s=20)
    table, truth = write_recording(tmp_path / "scene.csv", scene, 0, scene.passage_s)
    for (time_s, snapshot), (paper_s, paper) in zip(read_soundings([table]), paper_snapshots(), strict=True):
        assert time_s == paper_s
        assert np.less(differences(snapshot, paper), (1e-3, 0.03)).all()
    assert json.loads(truth.read_text())["bodies"][1]["depth_m"] == list(range(180, 0, -20))


def test_the_scene_repeats_with_no_jump_in_place_or_speed():
    scene = load_scene()
    depths_m = [[body.depth_m for body in scene.bodies_at(time_s)] for time_s in range(801)]
    assert depths_m[:401] == depths_m[400:]
    assert abs(np.diff(depths_m, 2, axis=0)).max() < 0.051


def test_noise_has_its_stated_size_on_each_part_of_ln_z():
    readings = [snapshot for _, snapshot in snapshots(Scene(), duration_s=10)]
    assert np.std([np.log(one.apparent_resistivity_ohm_m) / 2 for one in readings]) == pytest.approx(
        1e-3, 0.03
    )
    assert np.std([np.radians(one.phase_deg) for one in readings]) == pytest.approx(1e-3, 0.03)


def test_gains_stay_fixed_while_the_sea_over_a_seabed_drifts():
    seabed = [Layer(50, 1)]
    scene = Scene(noise=0, layers=seabed, gain_error=0.02, salinity_drift=0.1, salinity_period_s=4)
    gains = [
        np.sqrt(
            snapshot.apparent_resistivity_ohm_m / forward([], sea, layers=seabed).apparent_resistivity_ohm_m
        )
        for (_, snapshot), sea in zip(snapshots(scene, 3, 2), (0.196, 0.196 * 1.1), strict=True)
    ]
    np.testing.assert_allclose(gains, np.broadcast_to(gains[0][:, :1], (2, 11, 101)))
    assert 0.005 < abs(gains[0] - 1).max() < 0.02


def test_frames_are_seeded_numbered_and_marked_as_simulated():
    one, again, other = (list(frames(None, seed, 100.0, duration_s=2)) for seed in (1, 1, 2))
    decoded = [EmFrame.decode(frame.encode()) for frame in one]
    assert [(frame.seq, frame.time, frame.source) for frame in decoded] == [
        (0, 100, "simulated"),
        (1, 101, "simulated"),
    ]
    assert one[1].phase_deg == again[1].phase_deg != other[1].phase_deg


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{BODY}x_m = 0\ndepth_m = 50\ndepth_speed_m_s = -1", "after 160 s .* above the surface"),
        (
            f"{BODY}x_m = 0\ndepth_m = 50\n{BODY}x_m = -70\ndepth_m = 51\nx_speed_m_s = 1",
            "after 70 s .* overlap",
        ),
        ("[[layers]]\ntop_m = -5\nresistivity_ohm_m = 1", "top_m"),
        ("nosie = 0.1", "nosie"),
        ("noise = ", "cannot read"),
    ],
)
def test_a_scene_that_would_fail_on_the_way_is_refused_at_once(tmp_path, text, cause):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scene(tmp_path / "scene.toml")


def test_seabed_receivers_on_a_grid_reach_the_frames_and_the_map():
    scene = Scene(
        bodies=[
            {
                "x_m": 0,
                "depth_m": 30,
                "width_m": 6,
                "height_m": 6,
                "resistivity_ohm_m": 10,
                "length_m": 6,
                "y_m": 20,
            }
        ],
        layers=[{"top_m": 40, "resistivity_ohm_m": 1}],
        receiver_x_m=(0, 0),
        receiver_y_m=(-20, 20),
        receiver_depth_m=40,
        noise=0,
    )
    snapshot = EmFrame.decode(next(frames(scene)).encode()).snapshot
    far, near = abs(snapshot.apparent_resistivity_ohm_m[:, 0] - 1)
    assert snapshot.receivers_m.tolist() == [[0, -20, 40], [0, 20, 40]]
    assert near > 10 * far
    assert sensed_depth_m(snapshot)[0, -1] == pytest.approx(40 + 5.03, abs=0.01)
