"""The built package, away from the checkout. Its dependencies are borrowed, so no network is needed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.rig import wait_until

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_package_runs_the_demo(embedded_rig, tmp_path, monkeypatch, origin):
    if origin == "git" and not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    monkeypatch.chdir(tmp_path)
    venv.create("env", symlinks=True)
    python, packages = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", *offline, ROOT], check=True)
        source = next(tmp_path.glob("*.whl"))
    subprocess.run([python, "-m", "pip", "install", "--ignore-installed", *offline, source], check=True)
    installed = {path.name for path in packages.iterdir() if path.is_dir() and "dist-info" not in path.name}
    assert installed == {"halocline", "halocline_services", "halocline_simulators"}

    rig = embedded_rig
    ports = ["--http-port", rig.http_port, "--mqtt-port", rig.mqtt_port]
    rig.start("up", [tmp_path / "env/bin/halocline", "up", *ports], {"PYTHONPATH": os.devnull})
    wait_until(rig.healthy)
    rig.subscribe().wait_for(kind="sonar_contact")
    assert all(rig.http.get(path).is_success for path in ("/", "/docs", "/console/plotly.min.js"))
