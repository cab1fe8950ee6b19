"""`halocline secure`, on a real Mosquitto with TLS."""

import json
import shlex
import socket
import ssl
import stat
import subprocess
from pathlib import Path

import httpx
import msgpack
import paho.mqtt.publish
import paho.mqtt.subscribe
import pytest

from halocline_services.credentials.folder import Credentials
from halocline_simulators.sonar import frames
from tests.rig import HALOCLINE, MOSQUITTO, wait_until
from tests.system.feeds import small_scene


def secure(folder, *arguments):
    return subprocess.run([*HALOCLINE, "secure", "--dir", folder, *arguments], capture_output=True, text=True)


def variables(path):
    return dict(line.split("=", 1) for line in shlex.split(path.read_text()))


def test_running_it_again_keeps_the_secrets_and_prints_none(tmp_path):
    folder = tmp_path / "secrets"
    first = secure(folder, "--host", "sea.example", "--sensor", "bow")
    before = Credentials.model_validate_json((folder / "credentials.json").read_bytes())
    assert secure(folder, "--sensor", "stern").returncode == 0
    after = Credentials.model_validate_json((folder / "credentials.json").read_bytes())
    assert after.sensor_passwords.pop("stern")
    assert after == before
    assert before.operator_token not in first.stdout + first.stderr
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_under_systemd_no_setting_names_a_file_that_the_services_user_cannot_reach(tmp_path):
    folder = tmp_path / "secrets"
    secure(folder, "--host", "sea.example")
    drop_in = [line.split("=", 1) for line in (folder / "systemd.conf").read_text().splitlines()[2:]]
    handed_over = dict(value.split(":", 1) for key, value in drop_in if key == "LoadCredential")
    environment = {}
    for name in (value for key, value in drop_in if key == "EnvironmentFile"):
        environment |= variables(Path(name))
    for name, value in variables(folder / "services.env").items():
        if name.endswith("_FILE"):
            assert (
                handed_over.pop(environment[name].removeprefix("/run/credentials/halocline.service/"))
                == value
            )
    assert handed_over == {}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--host"),
        (["--host", "a\nlistener 1"], "not a host"),
        (["--host", "a", "--sensor", "#"], "sensor id"),
    ],
)
def test_text_that_could_change_a_settings_file_is_refused(tmp_path, arguments, cause):
    done = secure(tmp_path / "secrets", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True)
    assert not (tmp_path / "secrets").exists()


@pytest.mark.skipif(MOSQUITTO is None, reason="Mosquitto is not installed")
def test_a_sensor_can_publish_its_own_feed_and_nothing_else(embedded_rig, tmp_path):
    rig, folder = embedded_rig, tmp_path / "secrets"
    secure(folder, "--host", "localhost", "--address", "127.0.0.1", "--sensor", "bow", "--sensor", "stern")
    config, ca_file = folder / "mosquitto.conf", str(folder / "mosquitto" / "ca.pem")
    config.write_text(config.read_text().replace("8883", str(rig.mqtt_port)))
    rig.start("mosquitto", [MOSQUITTO, "-c", config])
    wait_until(lambda: socket.create_connection(("127.0.0.1", rig.mqtt_port)).close() is None)
    ours = variables(folder / "services.env") | {"HALOCLINE_BROKER": f"mqtts://localhost:{rig.mqtt_port}"}
    up = rig.halocline("up", "--no-simulators", env=ours | {"HALOCLINE_SENSORS": '{"stern": {}}'})
    wrong = {"HALOCLINE_MQTT_PASSWORD": "not-the-password", "HALOCLINE_DATA_DIR": str(tmp_path / "other")}
    refused = rig.halocline("run", "alarms", env=ours | wrong)
    rig.http = httpx.Client(
        base_url=f"https://localhost:{rig.http_port}",
        verify=ssl.create_default_context(cafile=ca_file),
        headers={"Authorization": f"Bearer {ours['HALOCLINE_VIEWER_TOKEN']}"},
        trust_env=False,
    )
    wait_until(rig.healthy)

    def login_of(user):
        password = variables(folder / "logins" / f"{user}.env")["HALOCLINE_MQTT_PASSWORD"]
        return {
            "port": rig.mqtt_port,
            "auth": {"username": user, "password": password},
            "tls": {"ca_certs": ca_file},
        }

    def publish_as(user, messages):
        paho.mqtt.publish.multiple(messages, "localhost", **login_of(user))

    frame = next(frames(small_scene())).model_copy(update={"source": "live"}).encode()
    forged = msgpack.packb({"sensor": "bow", "alarms": [{"id": "forged", "sequence": 1, "raised_time": ""}]})
    publish_as("halocline.subscriber", [("halocline/sonar/stern/raw", frame, 1)])
    publish_as(
        "bow",
        [
            ("halocline/sonar/stern/raw", frame, 1),
            ("halocline/alarms/bow", b'{"id": "forged"}', 1, True),
            ("halocline/state/bow/alarms", forged, 1, True),
            ("halocline/sonar/bow/raw", frame, 1),
        ],
    )
    wait_until(lambda: rig.get("/api/sensors/bow")["frames_received"] == 1 and rig.healthy())
    stern = rig.get("/api/sensors/stern")
    assert (stern["frames_received"], "broker" in stern["reason"]) == (0, True)
    assert "forged" not in rig.http.get("/api/alarms").text
    # A retained forgery would reach a new subscriber before the real event.
    heard = paho.mqtt.subscribe.simple(
        "halocline/alarms/bow", hostname="localhost", **login_of("halocline.subscriber")
    )
    assert json.loads(heard.payload)["kind"] == "sensor_fault"

    wait_until(lambda: "refused the login of halocline.services" in refused.output())
    for secret in ("not-the-password", ours["HALOCLINE_MQTT_PASSWORD"], ours["HALOCLINE_VIEWER_TOKEN"]):
        assert secret not in up.output() + refused.output()
