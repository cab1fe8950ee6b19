"""A real broker, gateway and alarm service. The test itself speaks for the sensors' stages."""

import itertools
import json
import time

import msgpack
from websockets.sync.client import connect

from halocline.wire.findings import Finding, Findings
from halocline.wire.ingested import SensorStatus
from halocline.wire.sonar_contact import SonarContact
from halocline.wire.status import ServiceStatus
from tests.rig import wait_until

VIEWER, OPERATOR = "viewer-token-0123456789", "operator-token-0123456789"
TOKENS = {"HALOCLINE_VIEWER_TOKEN": VIEWER, "HALOCLINE_OPERATOR_TOKEN": OPERATOR}
_keys = itertools.count()


class Site:
    def __init__(self, rig, env=None):
        self.rig, self.http = rig, rig.http
        rig.start_broker()
        self.gateway, self.alarms = rig.run("gateway", env=env), rig.run("alarms")
        self._client = rig.subscribe("nothing").client
        rig.get("/api/alarms")

    def publish(self, message):
        self.publish_bytes(message.topic, message.encode(), message.RETAINED)

    def publish_bytes(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(30)

    def beat(self, *services, **fields):
        for service in services:
            self.publish(ServiceStatus(service=service, time=time.time(), **fields))

    def add_sensor(self, sensor, **fields):
        """Returns its entry, once the gateway has heard this status."""
        status = sensor_status(sensor, **{"time": time.time()} | fields)
        self.publish(status)
        wait_until(lambda: self.http.get(f"/api/sensors/{sensor}").json().get("time") == status.time)
        return self.http.get(f"/api/sensors/{sensor}").json()

    def report(self, sensor, *findings, **fields):
        stamp = {"sensor": sensor, "service": "detect", "time": time.time(), "source": "simulated"}
        self.publish(Findings(**stamp, findings=list(findings), **fields))

    def raise_alarm(self, sensor, finding=None):
        self.report(sensor, finding or contact())
        return wait_until(lambda: self.rig.get(f"/api/alarms?sensor={sensor}"))[0]

    def pass_by(self, sensor, count):
        """That many contacts come and go, two events each."""
        self.report(sensor, *(contact(ended=time.time()) for _ in range(count)))

    def listen(self, *paths, query="", **options):
        socket = connect(f"{self.rig.url.replace('http', 'ws')}/ws{query}", proxy=None, **options)
        socket.send(json.dumps({"subscribe": paths}))
        return socket


def sensor_status(sensor, **fields):
    counters = dict.fromkeys(("frames_lost", "frames_rejected", "frames_repeated", "frames_reordered"), 0)
    upsets = {"restarts": 0, "clock_jumps": 0, "format_changes": 0, "last_rejection": None}
    flow = {"frames_received": 8, "lag_s": 0.01, "idle_s": 0.1, "silent": False, "ended": False}
    feed = {"sensor": sensor, "kind": "sonar", "source": "simulated", "time": time.time()}
    return SensorStatus(**counters | upsets | flow | feed | fields)


def contact(ended=None):
    details = SonarContact(beam=7.2, beams=[7], bearing_deg=None, tonals_hz=[90], snr_db=12, band_hz=(5, 250))
    return Finding(key=f"contact-{next(_keys)}", since=time.time(), ended=ended, details=details)


def receive(socket):
    frame = socket.recv(timeout=30)
    return json.loads(frame) if isinstance(frame, str) else msgpack.unpackb(frame)


def receive_until(socket, condition):
    deadline = time.monotonic() + 60
    while not condition(message := receive(socket)):
        assert time.monotonic() < deadline, message
    return message
