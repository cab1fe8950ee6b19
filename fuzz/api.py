"""Fuzzes the gateway of a demo that it starts and throws away: `python -m fuzz.api --max-examples 50`.

The arguments go to `schemathesis run`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rig import Rig

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
SETTINGS = Path(__file__).with_name("schemathesis.toml")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        up = rig.up()
        alarm = rig.subscribe().wait_for(kind="sonar_contact")
        command = [SCHEMATHESIS, "--config-file", SETTINGS, "run", f"{rig.url}/openapi.json", *sys.argv[1:]]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"ALARM_ID": alarm["id"]})
        sys.exit(up.output() if "Traceback" in up.output() else done.returncode)


if __name__ == "__main__":
    main()
