"""The built package, away from the checkout. Its dependencies are borrowed, so no network is needed."""

import os
import shutil

import pytest

from tests.deploy.installation import ROOT, install, new_environment, site_packages
from tests.rig import wait_until


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_package_runs_the_demo(embedded_rig, tmp_path, monkeypatch, origin):
    if origin == "git" and not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    monkeypatch.chdir(tmp_path)
    folder = new_environment(tmp_path / "env")
    install(folder, ROOT if origin == "wheel" else f"git+{ROOT.as_uri()}")
    packages = site_packages(folder)
    installed = {path.name for path in packages.iterdir() if path.is_dir() and "dist-info" not in path.name}
    assert installed == {"halocline", "halocline_services", "halocline_simulators"}

    rig = embedded_rig
    ports = ["--http-port", rig.http_port, "--mqtt-port", rig.mqtt_port]
    rig.start("up", [tmp_path / "env/bin/halocline", "up", *ports], {"PYTHONPATH": os.devnull})
    wait_until(rig.healthy)
    rig.subscribe().wait_for(kind="sonar_contact")
    assert all(rig.http.get(path).is_success for path in ("/", "/docs", "/console/plotly.min.js"))
