"""Real brokers, real Halocline processes and a real subscriber, for tests and benchmarks."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import httpx
import paho.mqtt.client as mqtt
import psutil

from halocline.wire.status import ServiceStatus

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
HALOCLINE = [sys.executable, "-m", "halocline_services"]
_EMBEDDED_BROKER = """
import sys
from halocline_services.broker.embedded import serve
from halocline_services.host.process import run_services
from halocline_services.settings import Settings
run_services(Settings(mqtt_port=int(sys.argv[1])), [serve])
"""
_MOSQUITTO_SETTINGS = files("halocline_services.credentials").joinpath("mosquitto.conf").read_text()
# As docs/operations.md advises.
_MOSQUITTO_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": "16777216", "MALLOC_TRIM_THRESHOLD_": "33554432"}
_ports_given = set()
# Each pytest worker has ports of its own, since a port is still free between being chosen and being served.
_LANES = 16
_LANE = int(os.environ.get("PYTEST_XDIST_WORKER", f"gw{_LANES - 1}").removeprefix("gw")) % _LANES


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        # Below the range of outgoing connections, one of which might take it while its server is down.
        port = 10_000 + (port + os.getpid()) % (22_000 // _LANES) * _LANES + _LANE
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def wait_until(condition, timeout_s=60, what=None):
    """The first true value of `condition()`; a refused connection counts as false."""
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(ConnectionError, httpx.TransportError):
            if value := condition():
                return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what or condition}")
        time.sleep(0.05)


def working(heartbeats):
    """The services that have said, to this subscriber, that they have no problem."""
    statuses = [ServiceStatus.decode(one.payload) for one in list(heartbeats.messages) if not one.retain]
    return {status.service for status in statuses if not status.problem}


class Program:
    """A process in a group of its own, which can be started again after it is killed."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = [str(part) for part in command], Path(log), env or {}
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self.env,
                start_new_session=True,
            )

    def signal(self, number):
        """To the whole group, as a terminal or a container runtime would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def output(self):
        return self.log.read_text()


class Subscriber:
    """Keeps every message on its topics, and reconnects by itself."""

    def __init__(self, port, *topics):
        self.messages, self.subscribed = [], False
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe([(topic, 1) for topic in topics])
        self.client.on_subscribe = lambda *_: setattr(self, "subscribed", True)
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.reconnect_delay_set(0.1, 0.1)
        wait_until(lambda: self.client.connect("127.0.0.1", port) == 0, what="the broker")
        self.client.loop_start()
        wait_until(lambda: self.subscribed, what="the subscription")

    def events(self, **wanted):
        events = [json.loads(message.payload) for message in list(self.messages)]
        return [event for event in events if wanted.items() <= event.items()]

    def wait_for(self, timeout_s=60, **wanted):
        """The first alarm event with these values."""
        return wait_until(lambda: self.events(**wanted), timeout_s, f"an event with {wanted}")[0]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Rig:
    """One installation on free ports. `broker` is "embedded" or "mosquitto". Use it in a `with`."""

    def __init__(self, folder, broker="embedded"):
        self.folder, self.broker_kind = Path(folder), broker
        self.data_dir = self.folder / "data"
        self.mqtt_port, self.http_port = free_port(), free_port()
        self.broker_url = f"mqtt://127.0.0.1:{self.mqtt_port}"
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(base_url=self.url, timeout=15, trust_env=False)
        self.broker, self.broker_listens_on = None, "127.0.0.1"
        self.programs, self._subscribers = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        for subscriber in self._subscribers:
            subscriber.close()
        for program in self.programs:
            program.kill()

    def start(self, name, command, env=None):
        self.programs.append(Program(command, self.folder / f"{len(self.programs)}-{name}.log", env))
        return self.programs[-1]

    def halocline(self, *arguments, env=None):
        """Any command, pointed at this rig's broker, port and folder."""
        ours = {
            "HALOCLINE_DATA_DIR": str(self.data_dir),
            "HALOCLINE_HTTP_PORT": str(self.http_port),
            "HALOCLINE_MQTT_PORT": str(self.mqtt_port),
        }
        return self.start(arguments[0], [*HALOCLINE, *arguments], ours | (env or {}))

    def start_broker(self):
        if self.broker_kind == "mosquitto":
            config = self.folder / "mosquitto.conf"
            config.write_text(
                f"listener {self.mqtt_port} {self.broker_listens_on}\nallow_anonymous true\n"
                + _MOSQUITTO_SETTINGS
            )
            self.broker = self.start("mosquitto", [MOSQUITTO, "-c", config], _MOSQUITTO_ENVIRONMENT)
        else:
            self.broker = self.start("broker", [sys.executable, "-c", _EMBEDDED_BROKER, self.mqtt_port])
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.mqtt_port)).close() is None)
        return self.broker

    def up(self, *arguments, env=None):
        """`halocline up`, once it is healthy."""
        if self.broker_kind == "mosquitto" and self.broker is None:
            self.start_broker()
        program = self.halocline(
            "up", *arguments, *(["--broker", self.broker_url] if self.broker else []), env=env
        )
        wait_until(lambda: program.process.poll() is not None or self.healthy(), what="a healthy pipeline")
        assert program.process.poll() is None, program.output()
        return program

    def run(self, *arguments, env=None):
        return self.halocline("run", *arguments, "--broker", self.broker_url, env=env)

    def subscribe(self, *topics):
        self._subscribers.append(Subscriber(self.mqtt_port, *(topics or ["halocline/alarms/#"])))
        return self._subscribers[-1]

    def healthy(self):
        return self.http.get("/healthz").status_code == 200

    def get(self, path, timeout_s=60):
        """The JSON of a path, once it answers 200."""
        answers = wait_until(
            lambda: [answer for answer in [self.http.get(path)] if answer.status_code == 200], timeout_s, path
        )
        return answers[0].json()

    def history(self):
        events = []
        while page := self.get(f"/api/alarms/events?after={events[-1]['sequence'] if events else 0}"):
            events += page
        return events
