"""A real broker, gateway and alarm service. The test itself speaks for the sensors' stages."""

import itertools
import json
import time
from contextlib import suppress

import msgpack
from websockets.sync.client import connect

from halocline.wire.findings import Confirmation, Finding, Findings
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
        self._receipts = rig.subscribe("halocline/stage/+/confirmation")
        self._client = self._receipts.client
        wait_until(lambda: rig.get("/api/health")["broker_problem"] is None)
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
        """That many contacts come and go, two events each. Like a detector, it repeats until confirmed."""
        contacts = [contact(ended=time.time()) for _ in range(count)]

        def confirmed():
            receipts = [Confirmation.decode(message.payload) for message in list(self._receipts.messages)]
            return any(contacts[0].key in receipt.ended for receipt in receipts)

        def tell():
            self.report(sensor, *contacts)
            with suppress(TimeoutError):
                return wait_until(confirmed, 5)

        wait_until(tell)

    def ask(self, method, path, **options):
        """The first answer but 503, which a service that is slow to answer would cause."""

        def answers():
            return [one for one in [self.http.request(method, path, **options)] if one.status_code != 503]

        return wait_until(answers, what=path)[0]

    def listen(self, *paths, query="", **options):
        url = f"{self.rig.url.replace('http', 'ws')}/ws{query}"
        socket = connect(url, proxy=None, open_timeout=60, **options)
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
    frame = socket.recv(timeout=60)
    return json.loads(frame) if isinstance(frame, str) else msgpack.unpackb(frame)


def receive_answer(socket):
    return receive_until(socket, lambda message: message.get("status") != 503)


def receive_until(socket, condition):
    deadline = time.monotonic() + 60
    while not condition(message := receive(socket)):
        assert time.monotonic() < deadline, message
    return message
