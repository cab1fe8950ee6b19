"""`docker compose up` on a real engine."""

import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from halocline_services.credentials.folder import secure
from tests.rig import Subscriber, free_port, wait_until

pytestmark = [pytest.mark.docker, pytest.mark.xdist_group("compose"), pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[2]
NO_SIMULATORS = "--scale sonar-simulator=0 --scale em-simulator=0"


class Compose:
    def __init__(self):
        self.mqtt_port, self.http_port = free_port(), free_port()
        self.variables = {
            "HALOCLINE_MQTT_PORT": str(self.mqtt_port),
            "HALOCLINE_HTTP_PORT": str(self.http_port),
        }

    def __call__(self, arguments):
        command = [
            "docker",
            "compose",
            "--project-name",
            f"halocline-test-{self.http_port}",
            *arguments.split(),
        ]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | self.variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr + ("" if "logs" in arguments else self("logs --tail 20"))
        return done.stdout


@pytest.fixture
def compose():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        pytest.skip("no Docker engine is running")
    compose = Compose()
    yield compose
    compose("down --volumes --timeout 1")


def test_the_demo_alarms_from_healthy_unprivileged_containers_on_loopback_and_outlives_a_kill(compose):
    subprocess.run(["docker", "image", "rm", "--force", "--no-prune", "halocline:local"], capture_output=True)
    assert "FROM python" in compose("up --wait")
    heard = Subscriber(compose.mqtt_port, "halocline/alarms/#")
    wait_until(lambda: len({event["id"] for event in heard.events(kind="sonar_contact")}) == 3, 120)
    contacts = {event["id"]: event["beam"] for event in reversed(heard.events(kind="sonar_contact"))}
    # The targets move by up to a beam a minute while the containers start.
    assert sorted(contacts.values()) == pytest.approx([0.5, 31.5, 53.5], abs=4)
    assert heard.wait_for(kind="em_body")["source"] == "simulated"
    with httpx.Client(base_url=f"http://localhost:{compose.http_port}", trust_env=False) as http:
        for path in ("em-sim/maps/som", "sonar-sim/maps/neuroscale", "sonar-sim/maps/dissimilarity"):
            wait_until(lambda: http.get(f"/api/sensors/{path}").is_success)  # noqa: B023

    containers = json.loads(subprocess.check_output(["docker", "inspect", *compose("ps --quiet").split()]))
    assert len(containers) == 11
    for container in containers:
        assert container["Config"]["User"].partition(":")[0] in ("10001", "1883")
        assert container["State"]["Health"]["Status"] == "healthy"
        assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
        for bindings in (container["HostConfig"]["PortBindings"] or {}).values():
            assert {binding["HostIp"] for binding in bindings} == {"127.0.0.1"}

    compose("kill detect alarms")
    compose("start detect alarms")
    heard.messages.clear()
    wait_until(lambda: len({event["id"] for event in heard.events(kind="sonar_contact", stale=False)}) >= 3)
    assert {event["id"] for event in heard.events(kind="sonar_contact")} == set(contacts)
    heard.close()


def test_the_harbour_demo_tracks_a_ferry_with_ais_and_a_dark_boat(compose):
    compose("--file docker-compose.yml --file deploy/harbour.yml up --wait")
    heard = Subscriber(compose.mqtt_port, "halocline/alarms/system")
    heard.wait_for(180, kind="track", name="HAVTERNEN")
    heard.wait_for(180, kind="track", dark=True, depth_m=None)
    heard.close()
    layers = httpx.get(f"http://localhost:{compose.http_port}/api/site/layers", trust_env=False).json()
    assert [zone["name"] for zone in layers["zones"]] == ["Fuel pier", "Fairway"]


def test_an_address_beyond_loopback_demands_credentials_and_works_with_them(compose, tmp_path):
    # Only the variable inside the containers says 0.0.0.0: `run` publishes no port.
    for service in ("mosquitto", "gateway"):
        with pytest.raises(AssertionError, match="needs credentials"):
            compose(f"run --rm --no-deps --env HALOCLINE_PUBLISHED_ADDRESS=0.0.0.0 {service}")

    secrets = tmp_path / "secrets"
    known = secure(secrets, ["localhost"], ["bow"], "127.0.0.1")
    started = compose(f"--env-file {secrets}/services.env up --wait {NO_SIMULATORS}")
    assert "FROM python" not in started  # a build would ask the registry, and so fail offline
    trust = ssl.create_default_context(cafile=secrets / "mosquitto" / "ca.pem")
    with httpx.Client(
        base_url=f"https://localhost:{compose.http_port}", verify=trust, trust_env=False
    ) as http:
        assert http.get("/api/sensors").status_code == 401
        assert (
            http.get("/api/sensors", headers={"Authorization": f"Bearer {known.viewer_token}"}).json() == []
        )
    assert known.services_password not in compose("logs")
