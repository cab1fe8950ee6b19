"""Packages installed away from the checkout. Their dependencies are borrowed, so no network is needed."""

import subprocess
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def new_environment(folder):
    venv.create(folder, symlinks=True)
    (site_packages(folder) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def site_packages(folder):
    return next(folder.glob("lib/*/site-packages"))


def install(folder, *sources):
    """From a folder, pip builds a wheel and installs that."""
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", *offline, *sources], check=True)
