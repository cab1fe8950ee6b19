"""Writes what a release stores into an archive for test_upgrade.py.

Copy this folder into a checkout of the release, and run `python -m tests.upgrade.store VERSION.tar.xz` there.
"""

import hashlib
import json
import shutil
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

from halocline.maps import NeuroScale, SelfOrganizingMap
from halocline_simulators.em import scene as em
from halocline_simulators.sonar import scene as sonar
from tests.rig import Rig, wait_until
from tests.upgrade import feeds

POINTS = np.random.default_rng(0).standard_normal((200, 5))


def store_data_folder(rig):
    up, client = rig.up("--no-simulators"), rig.subscribe().client
    recorder = rig.halocline("record", "--sensor", "lone", "--out", rig.folder / "recordings")
    time.sleep(3)
    for second in range(feeds.HEARD_S):
        feeds.send(client, second)
        time.sleep(0.3)
    wait_until(lambda: {alarm["sensor"] for alarm in rig.get("/api/alarms")} == set(feeds.SENSORS))
    (alarm,) = rig.get("/api/alarms?sensor=beams")
    rig.http.post(f"/api/alarms/{alarm['id']}/acknowledge")
    rig.http.post(f"/api/alarms/{alarm['id']}/note", json={"text": "the pilot boat"})
    clips = {
        alarm["id"]: hashlib.sha256(
            rig.http.get(f"/api/alarms/{alarm['id']}/evidence.wav").content
        ).hexdigest()
        for alarm in rig.get("/api/alarms/history?kind=sonar_contact")
    }
    paths = ["/api/alarms", "/api/sensors/beams/filter", "/api/sensors/line/maps/som"]
    served = {path: rig.get(path) for path in paths} | {"events": rig.history(), "clips": clips}
    recorder.stop()
    up.stop()
    return served


def store_maps(folder):
    placed = {}
    for model in SelfOrganizingMap(), NeuroScale():
        name = type(model).__name__
        model.fit(POINTS).save(folder / f"{name}.map")
        placed[name] = model.transform(POINTS[:5]).tolist()
    return placed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, Rig(name) as rig:
        folder = Path(name)
        expected = store_data_folder(rig) | store_maps(folder)
        rig.halocline("fit-filter", folder / "recordings", "--out", folder / "filter.json").process.wait()
        shutil.copy(sonar.PAPER_SCENE, folder / "sonar.toml")
        shutil.copy(em.PAPER_SCENE, folder / "em.toml")
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            for path in folder.iterdir():
                if path.suffix != ".log":
                    archive.add(path, path.name, filter=lambda one: None if "reserve" in one.name else one)
