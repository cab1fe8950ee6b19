"""What a user's clone does before Halocline runs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_a_windows_clone_gets_scripts_and_settings_that_a_container_can_read(tmp_path):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    mounted = ["deploy/mosquitto/start.sh", "services/halocline_services/credentials/mosquitto.conf"]
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/", *mounted]
    subprocess.run(checkout, cwd=ROOT, check=True)
    assert not any(b"\r" in (tmp_path / name).read_bytes() for name in mounted)


def test_compose_and_kubernetes_pin_one_release_of_mosquitto():
    files = ("docker-compose.yml", "deploy/kubernetes/mosquitto.yaml")
    [tag] = {re.search(r"eclipse-mosquitto:(\S+)", (ROOT / name).read_text())[1] for name in files}
    assert re.fullmatch(r"\d+\.\d+\.\d+", tag)


@pytest.mark.parametrize("venv_status", [1, 0], ids=["no ensurepip", "the installation fails"])
def test_a_failed_make_up_leaves_no_venv_and_mends_a_broken_one(tmp_path, venv_status):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    without_pip = f"{sys.executable} -m venv --without-pip .venv"
    subprocess.run(without_pip.split(), cwd=tmp_path, check=True)
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n[ "$1" = -c ] && exit\n{without_pip} && touch made\nexit {venv_status}\n')
    python.chmod(0o755)
    assert subprocess.run(["make", "up", f"PYTHON={python}"], cwd=tmp_path, capture_output=True).returncode
    assert ((tmp_path / "made").exists(), (tmp_path / ".venv").exists()) == (True, False)
