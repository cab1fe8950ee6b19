import json
import shutil
import subprocess
from itertools import islice

from halocline.wire.alarm_client import AlarmClient
from halocline_services.alarms.history import History
from tests.gateway.site import Site, receive_answer, receive_until
from tests.rig import HALOCLINE, free_port, wait_until


def test_followers_miss_nothing_across_a_dead_gateway_and_a_wiped_history(rig):
    site = Site(rig)
    follower = rig.halocline("alarms", "--follow", "--after", "0")

    def printed():
        return [json.loads(line) for line in follower.output().split("\n")[:-1] if line.startswith("{")]

    site.pass_by("before", 2)
    wait_until(lambda: len(printed()) >= 4)
    site.gateway.kill()
    site.pass_by("during", 3)
    wait_until(lambda: "still trying" in follower.output())
    site.gateway.start()
    wait_until(lambda: sum(event["sensor"] == "during" for event in printed()) == 6)
    sequences = [event["sequence"] for event in printed()]
    assert sequences == list(range(1, len(sequences) + 1))

    with site.listen("/api/alarms/events") as socket:
        assert receive_answer(socket)["data"] == []
        site.alarms.kill()
        receive_until(socket, lambda message: message.get("status") == 503)
        site.alarms.start()
        receive_until(socket, lambda message: "status" not in message)
        site.alarms.kill()
        shutil.rmtree(rig.data_dir)
        site.alarms.start()
        receive_until(socket, lambda message: message.get("status") == 410)
        site.pass_by("after", 1)
        first = receive_until(socket, lambda message: message["data"])["data"][0]
    assert first["sequence"] == 1
    wait_until(lambda: first in printed())
    assert "wiped" in follower.output()


def test_a_follower_past_retention_is_told_and_goes_on_from_the_oldest_event(embedded_rig, caplog):
    site = Site(embedded_rig)
    site.pass_by("old", 5)
    site.alarms.stop()
    history = History(embedded_rig.data_dir / "alarms.sqlite")
    history.prune(float("inf"), up_to_sequence=6, quota_bytes=1e9)
    history.commit()
    history.close()
    site.alarms.start()

    with AlarmClient(embedded_rig.url) as client:
        assert [event["sequence"] for event in islice(client.follow(after=2), 3)] == [7, 8, 9]
    assert "past retention" in caplog.text
    assert site.ask("GET", "/api/alarms/events?after=2").status_code == 410
    with site.listen("/api/alarms/events?after=2") as socket:
        assert receive_answer(socket)["detail"] == "events 3 to 6 are past retention"
        assert receive_answer(socket)["data"][0]["sequence"] == 7


def test_the_command_prints_the_active_alarms_or_says_that_nobody_answers(site):
    alarm = site.raise_alarm("printed")
    found, absent = (
        subprocess.run([*HALOCLINE, "alarms", "--url", url], capture_output=True, text=True)
        for url in (site.rig.url, f"http://127.0.0.1:{free_port()}")
    )
    assert alarm["id"] in [json.loads(line)["id"] for line in found.stdout.splitlines()]
    assert (absent.returncode, absent.stderr.count("\n")) == (2, 1)
    assert "no gateway answers" in absent.stderr
