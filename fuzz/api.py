"""Fuzzes the gateway of each demo, which it starts and throws away: `python -m fuzz.api --max-examples 50`.

The arguments go to `schemathesis run`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

from tests.rig import Rig

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
SETTINGS = Path(__file__).with_name("schemathesis.toml")


def fuzz(demo: str) -> None:
    """The papers' demo has an EM sensor, and the harbour has a site."""
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        up = rig.up("--demo", demo)
        alarm = rig.subscribe().wait_for(kind="sonar_contact", timeout_s=180)
        settings = Template(SETTINGS.read_text()).substitute(ALARM_ID=alarm["id"], SONAR_ID=alarm["sensor"])
        Path(folder, SETTINGS.name).write_text(settings)
        done = subprocess.run([SCHEMATHESIS, "run", f"{rig.url}/openapi.json", *sys.argv[1:]], cwd=folder)
        if "Traceback" in up.output():
            sys.exit(up.output())
        if done.returncode:
            sys.exit(done.returncode)


if __name__ == "__main__":
    fuzz("papers")
    fuzz("harbour")
