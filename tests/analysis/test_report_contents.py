"""What a report holds for each of its alarms."""

import pytest

from halocline_simulators.em.recording import write_recording
from halocline_simulators.em.scene import EmScene, MovingBody
from tests.analysis.test_deployment import seconds, stored
from tests.cli.test_analyze import analyze


def test_like_bodies_keep_their_own_numbers_and_one_that_has_passed_has_its_picture(tmp_path):
    like = {"width_m": 6, "height_m": 8, "resistivity_ohm_m": 0.066, "depth_m": 20}
    bodies = [MovingBody(x_m=35, **like), MovingBody(x_m=-25, x_speed_m_s=-12, **like)]
    write_recording(tmp_path / "line.csv", EmScene(bodies=bodies), seed=0, duration_s=6)
    analyze(tmp_path / "line.csv", "--start", "2024-05-01T00:00:00Z", "--report", tmp_path / "report.html")
    page = stored(tmp_path / "report.html")
    passed, staying = sorted(
        (one for one in page["/api/alarms"] if "x_m" in one), key=lambda alarm: alarm["x_m"]
    )
    assert seconds(passed["clearest_time"]) < 5  # before the end, since it is leaving the line
    assert passed["x_m"] == pytest.approx(-25 - 12 * seconds(passed["clearest_time"]), abs=2)
    for alarm in passed, staying:
        section = page[f"/api/alarms/{alarm['id']}/pictures"]["/api/sensors/line/maps/bodies"]["data"]
        (drawn,) = (body for body in section["bodies"] if body["alarm_id"] == alarm["id"])
        assert drawn["x_m"] == pytest.approx(alarm["x_m"], abs=0.5)
