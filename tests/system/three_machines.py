"""Three workers in network namespaces, round a broker in a fourth: this process's own, which must be new."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from halocline_simulators.sonar import frames
from tests.rig import HALOCLINE, Rig, wait_until
from tests.system.feeds import playing, small_scene, vessel

SENSORS = {f"array-{number}": 4 + 4 * number for number in range(6)}
STAGES = ["ingest", "detect", "locate", "views", "neuroscale", "som"]


def ip(command, pid=None):
    subprocess.run([*([] if pid is None else inside(pid)), "ip", *command.split()], check=True)


def inside(pid):
    return ["nsenter", f"--net=/proc/{pid}/ns/net"]


def machine(rig, number):
    """The id of a process that holds a namespace, joined to this one by a link of its own."""
    pid = rig.start("machine", ["unshare", "--net", "sleep", "600"]).process.pid
    wait_until(lambda: Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
    ip(f"link add link{number} up type veth peer name eth0 netns {pid}")
    ip(f"address add 10.77.{number}.1/24 dev link{number}")
    ip(f"address add 10.77.{number}.2/24 dev eth0", pid)
    ip("link set eth0 up", pid)
    return pid


def bytes_received(pid):
    [line] = [line for line in Path(f"/proc/{pid}/net/dev").read_text().splitlines() if "eth0" in line]
    return int(line.split()[1])


def run(rig, feeds):
    config = rig.folder / "halocline.toml"
    config.write_text("workers = 1\n" + "".join(f"[sensors.{sensor}]\n" for sensor in SENSORS))
    machines = [machine(rig, number) for number in range(3)]

    def worker(number, count):
        options = (
            f"--shard {number}/{count} --broker mqtt://10.77.{number}.1:{rig.mqtt_port} --config {config}"
        )
        folder = ["--data-dir", rig.folder / f"worker-{number}"]
        return rig.start(
            "worker", [*inside(machines[number]), *HALOCLINE, "run", *STAGES, *options.split(), *folder]
        )

    def all_heard_again():
        heard.messages.clear()
        wait_until(
            lambda: (
                {
                    event["sensor"]
                    for event in heard.events(kind="sonar_contact", stale=False, event="updated")
                }
                == set(SENSORS)
            )
        )
        wait_until(rig.healthy)

    def each_received_a_third():
        """The count of frames is behind by what the workers still have queued."""
        count = sum(sensor["frames_received"] for sensor in rig.get("/api/sensors"))
        total = count * len(next(frames(small_scene())).data)
        return all(0.25 * total < bytes_received(pid) < 0.5 * total for pid in machines)

    rig.broker_listens_on = "0.0.0.0"
    rig.start_broker()
    heard = rig.subscribe()
    rig.run("alarms", "gateway", "--config", config)
    workers = [worker(number, 3) for number in range(3)]
    wait_until(rig.healthy)
    for sensor, beam in SENSORS.items():
        feeds.enter_context(playing(rig, small_scene(vessel(beam)), sensor, speed=2))
    all_heard_again()
    wait_until(each_received_a_third)

    workers[1].kill()
    ip("link set link2 down")
    for shard in ("1/3", "2/3"):
        heard.wait_for(kind="service_fault", fault=f"detect {shard}")
    for number in (1, 2, 4, 5):
        heard.wait_for(sensor=f"array-{number}", kind="sonar_contact", event="stale")
    heard.messages.clear()
    for number in (0, 3):
        heard.wait_for(sensor=f"array-{number}", kind="sonar_contact", stale=False)
    workers[1].start()
    ip("link set link2 up")
    all_heard_again()

    for old in workers:
        old.stop()
    workers = [worker(number, 2) for number in range(2)]
    all_heard_again()

    history = rig.history()
    assert [event["sequence"] for event in history] == list(range(1, len(history) + 1))
    lives = [
        event
        for event in history
        if event["kind"] == "sonar_contact" and event["event"] in ("raised", "cleared")
    ]
    assert sorted((event["sensor"], round(event["beam"])) for event in lives) == sorted(SENSORS.items()), (
        lives
    )


if __name__ == "__main__":
    if subprocess.check_output(["ip", "-oneline", "address"]).strip():
        sys.exit("run this under `unshare --net`")
    ip("link set lo up")
    with tempfile.TemporaryDirectory() as folder, Rig(folder, "mosquitto") as rig, ExitStack() as feeds:
        run(rig, feeds)
