"""A small synchronous publisher for your own sensor's feed."""

import logging
import threading
import time
import uuid
from collections import deque
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.wire import topics
from halocline.wire.broker import DEFAULT_URL, NO_DELAY, Broker, LoginRefusedError
from halocline.wire.feeds import EmFrame, Frame, SonarFrame
from halocline.wire.ingested import SensorStatus
from halocline.wire.receipts import Receipts

log = logging.getLogger(__name__)

QUEUE_BYTES = 32 * 2**20  # half a minute of 64 beams at 4096 Hz
_KEEPALIVE_S = 10
_RETRY_S = 1
# Services rejoin a restarted broker within this time; frames sent before they do would reach nobody.
_REJOIN_S = 1.0
_LOGIN_REFUSALS = {134, 135}  # bad user name or password; not authorised
_now = time.time


class Publisher:
    """Numbers, stamps and sends one sensor's frames, without ever making the caller wait.

    While the broker is away or slow, frames wait in a bounded queue; past that the oldest are dropped
    and counted in `dropped`. Closing marks the feed as ended, so that its silence raises no fault.
    A broker silently drops what a login may not publish, so a feed that no Halocline confirms is logged.

        with Publisher("pier-1", "mqtt://127.0.0.1:1883") as publisher:
            for block in blocks:  # (samples, channels)
                publisher.send_samples(block, sample_rate_hz=8000)
    """

    def __init__(
        self, sensor: str, broker: Broker | str = DEFAULT_URL, *, source: topics.Source = "live"
    ) -> None:
        self.sensor = topics.check_sensor_id(sensor)
        self.broker = Broker.from_url(broker) if isinstance(broker, str) else broker
        self.dropped = 0
        self._identity = {"stream_id": uuid.uuid4().hex, "source": source}
        self._last: Frame | None = None
        self._changed = threading.Condition()
        self._queue: deque[tuple[str, bytes]] = deque()
        self._queued_bytes = 0
        self._in_flight: tuple[str, bytes] | None = None
        self._connections = 0
        self._connected = self._refused = self._closed = self._warned = False
        self._receipts = Receipts()
        self._status_topic = topics.state(self.sensor, SensorStatus.CHANNEL)

        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if self.broker.username:
            client.username_pw_set(self.broker.username, self.broker.password)
        if self.broker.tls:
            client.tls_set_context(self.broker.tls_context())
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_disconnect = client.on_connect_fail = self._on_disconnect
        client.on_socket_open, client.on_message = self._on_socket_open, self._on_status
        client.reconnect_delay_set(_RETRY_S, _RETRY_S)
        client.connect_async(self.broker.host, self.broker.port, _KEEPALIVE_S)
        client.loop_start()
        self._sender = threading.Thread(target=self._send_queued, name=f"publish {sensor}", daemon=True)
        self._sender.start()

    @property
    def connected(self) -> bool:
        return self._connected

    @property
    def waiting_bytes(self) -> int:
        """Frames that have left, and that a running Halocline has yet to work through."""
        with self._changed:
            return self._receipts.waiting_bytes(time.monotonic())

    def send_samples(
        self, samples: ArrayLike, sample_rate_hz: float, *, time: float | None = None, **fields: Any
    ) -> None:
        """`samples` is (samples, channels), or (samples,) for one hydrophone; int16 stays int16.

        `time` is the first sample's, in Unix seconds; by default a block follows on from the one before.
        `fields` are the frame's optional keys, such as `bearings_deg` or `element_xy_m`.
        """
        block = np.asarray(samples)
        block = block[:, None] if block.ndim == 1 else block
        if block.ndim != 2 or not sample_rate_hz > 0:
            raise InputError("samples must be (samples, channels), at a positive sample rate")
        if unknown := fields.keys() - SonarFrame.model_fields.keys():
            raise InputError(f"a sonar frame has no key {min(unknown)!r}")
        if time is None and isinstance(self._last, SonarFrame):
            time = self._last.time + self._last.duration_s
        elif time is None:
            time = _now() - len(block) / sample_rate_hz
        self.send(
            SonarFrame.from_samples(block, sample_rate_hz=sample_rate_hz, **self._header(time) | fields)
        )

    def send_snapshot(self, snapshot: Snapshot, *, time: float | None = None) -> None:
        """`time` is in Unix seconds, and now by default."""
        self.send(EmFrame.from_snapshot(snapshot, **self._header(_now() if time is None else time)))

    def send(self, frame: Frame) -> None:
        """Queue a frame that already has its `seq` and `time`."""
        if self._closed:
            raise InputError(f"the publisher of {self.sensor} is closed")
        self._check_login()
        payload = frame.encode()
        with self._changed:
            self._last = frame
            self._queue.append((topics.raw(frame.kind, self.sensor), payload))
            self._queued_bytes += len(payload)
            while self._queued_bytes > QUEUE_BYTES and len(self._queue) > 1:
                self._queued_bytes -= len(self._queue.popleft()[1])
                self.dropped += 1
            self._changed.notify_all()

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until the broker is there and every frame has left. False if the time ran out."""
        with self._changed:
            done = self._changed.wait_for(
                lambda: self._refused or (self._connected and not self._queue and not self._in_flight),
                timeout_s,
            )
        self._check_login()
        return done

    def close(self, timeout_s: float = 5.0, *, ended: bool = True) -> None:
        """Send what is queued, for at most `timeout_s`; what remains then counts as dropped.

        Unless the feed has `ended` on purpose, its silence raises a fault.
        """
        if self._closed:
            return
        try:
            if ended and self._last and not self._last.end:
                self.send(self._last.model_copy(update={"end": True}))
            deadline = time.monotonic() + timeout_s
            if self._last and self.flush(timeout_s):
                self._await_the_broker(deadline - time.monotonic())
            elif self._last:
                log.warning("%s: %d frames never reached %s", self.sensor, len(self._queue), self.broker)
        finally:
            with self._changed:
                self._closed = True
                self.dropped += len(self._queue)
                self._changed.notify_all()
            self._sender.join()
            self._client.disconnect()
            self._client.loop_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(ended=not isinstance(error, Exception))  # a crash must not pass for a planned end

    def _header(self, time: float) -> dict[str, Any]:
        return {"seq": self._last.seq + 1 if self._last else 0, "time": time, **self._identity}

    def _check_login(self) -> None:
        if self._refused:
            who = self.broker.username or "an anonymous client"
            raise LoginRefusedError(f"{self.broker} refused the login of {who}")

    def _await_the_broker(self, timeout_s: float) -> None:
        """Until it has read all. A status that met a closed socket would reset it, losing frames."""
        answered = threading.Event()
        self._client.on_unsubscribe = lambda *details: answered.set()
        self._client.unsubscribe(self._status_topic)
        answered.wait(timeout_s)

    def _send_queued(self) -> None:
        """paho's own queue has no bound, so it gets one frame at a time."""
        connections = 1
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or (self._connected and self._queue and not self._in_flight)
                )
                if self._closed:
                    return
                if connections != self._connections:
                    connections = self._connections
                    self._changed.wait_for(lambda: self._closed, _REJOIN_S)
                    continue
                self._in_flight = topic, payload = self._queue.popleft()
                self._queued_bytes -= len(payload)
                self._receipts.sent(len(payload), time.monotonic())
                if self._receipts.needs_warning(time.monotonic()):
                    cause = "is it running, and may this login publish this sensor id?"
                    log.warning("%s: no Halocline has received this feed: %s", self.sensor, cause)
            if self._client.publish(topic, payload).rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._on_disconnect()

    def _on_status(self, client: Client, userdata: None, message: MQTTMessage) -> None:
        try:
            status = SensorStatus.decode(bytes(message.payload))
        except InputError:  # also the empty message that retires a sensor
            return
        with self._changed:
            self._receipts.hear(status, time.monotonic(), retained=message.retain)

    def _on_socket_open(self, client: Client, userdata: None, socket: Any) -> None:
        socket.setsockopt(*NO_DELAY)

    def _on_connect(self, client: Client, userdata: None, flags: Any, reason: Any, properties: Any) -> None:
        with self._changed:
            self._connected, self._refused = not reason.is_failure, reason.value in _LOGIN_REFUSALS
            self._connections += self._connected
            self._warned = self._refused
            self._receipts.restart_watch()
            self._changed.notify_all()
        client.subscribe(self._status_topic)

    def _on_publish(self, *details: object) -> None:
        with self._changed:
            self._in_flight = None
            self._changed.notify_all()

    def _on_disconnect(self, *details: object) -> None:
        with self._changed:
            if self._in_flight:
                self._queue.appendleft(self._in_flight)
                self._queued_bytes += len(self._in_flight[1])
            if not self._warned and not self._closed:
                hint = "is `halocline up` running? Trying again each second"
                log.warning("%s: no connection to %s; %s", self.sensor, self.broker, hint)
            self._connected, self._in_flight, self._warned = False, None, True
            self._changed.notify_all()
