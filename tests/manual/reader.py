"""Follows a guide as its reader would."""

import os
import re
import subprocess

from tests.manual.pages import FENCE, text_of
from tests.rig import wait_until


def follow(guide, rig, programs):
    """Yields each command of the guide's `sh` blocks with what it printed, once it has run.

    They run in the rig's folder and on its ports, with the folder `programs` first on the PATH. A `toml`
    block that opens with a file's name is saved as that file, and `halocline up` is left running.
    """
    ours = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.devnull,
        "HALOCLINE_HTTP_PORT": str(rig.http_port),
        "HALOCLINE_MQTT_PORT": str(rig.mqtt_port),
    }
    for language, block in FENCE.findall(text_of(f"guides/{guide}.md")):
        if language == "toml" and (named := re.match(r"# (\S+\.toml)\n", block)):
            (rig.folder / named[1]).write_text(block, encoding="utf-8")
        for command in block.splitlines() if language == "sh" else ():
            if command.startswith("halocline up"):
                service = rig.start("up", ["sh", "-c", f'cd "$0" && exec {command}', rig.folder], ours)
                wait_until(rig.healthy)
                yield command, service.output()
            else:
                done = subprocess.run(
                    command, shell=True, cwd=rig.folder, env=os.environ | ours, capture_output=True, text=True
                )
                assert done.returncode == 0, f"{command}: {done.stderr}"
                assert "halocline: " not in done.stderr, f"{command} warns: {done.stderr}"
                yield command, done.stdout
