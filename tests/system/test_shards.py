import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import MOSQUITTO


def test_three_workers_lose_no_alarm_to_a_kill_a_cut_link_or_a_new_shard_count():
    if not (MOSQUITTO and shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("Mosquitto, iproute2 or util-linux is not installed")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("network namespaces need root")
    command = ["unshare", "--net", sys.executable, "-m", "tests.system.three_machines"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
