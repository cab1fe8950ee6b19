import re
import sys
from pathlib import Path

import pytest


def test_the_publisher_in_the_manual_gets_its_alarm_and_its_map(embedded_rig):
    page = (Path(__file__).parents[2] / "docs" / "feeds.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    embedded_rig.up("--no-simulators")
    alarms = embedded_rig.subscribe()
    embedded_rig.start("publisher", [sys.executable, "-c", example, embedded_rig.mqtt_port])
    assert alarms.wait_for(sensor="pier", kind="sonar_contact")["beam"] == pytest.approx(20, abs=0.5)
    assert embedded_rig.get("/api/sensors/harbour/maps/som")["units"]
    sensors = embedded_rig.get("/api/sensors")
    assert {sensor["id"]: sensor["frames_rejected"] for sensor in sensors} == {"pier": 0, "harbour": 0}
