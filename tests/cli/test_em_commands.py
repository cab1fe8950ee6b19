import csv
import json
import subprocess

from halocline.wire.feeds import EmFrame
from tests.files.edi_files import write_profile
from tests.rig import HALOCLINE, wait_until


def test_the_simulator_publishes_its_snapshots_and_ends(rig):
    rig.start_broker()
    subscriber = rig.subscribe("halocline/em/em-sim/raw")
    program = rig.halocline("simulate", "em", "--duration", "3", "--speed", "50", "--broker", rig.broker_url)
    assert program.process.wait(60) == 0, program.output()
    wait_until(lambda: len(subscriber.messages) >= 3, what="three snapshots")
    frames = [EmFrame.decode(message.payload) for message in subscriber.messages[:3]]
    assert [frame.seq for frame in frames] == [0, 1, 2]
    assert frames[2].snapshot.phase_deg.shape == (11, 101)


def test_a_land_profile_gets_its_map_and_no_bodies(tmp_path):
    command = [*HALOCLINE, "analyze", *write_profile(tmp_path), "--json", "--out", tmp_path / "out"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "em_body" not in {json.loads(line)["kind"] for line in output.splitlines()}
    [table] = (tmp_path / "out").glob("*.som-units.csv")
    units = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
    assert len(units) == 100
    assert all(49.9 < float(unit["apparent_resistivity_ohm_m"]) < 90.1 for unit in units)
