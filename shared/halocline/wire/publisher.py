"""A small synchronous publisher for your own sensor's feed."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.wire import topics
from halocline.wire.broker import DEFAULT_URL, NO_DELAY, Broker, LoginRefusedError
from halocline.wire.feeds import MAX_MESSAGE_BYTES, EmFrame, Frame, SonarFrame
from halocline.wire.ingested import SensorStatus
from halocline.wire.live_clock import LiveClock
from halocline.wire.packet_limit import PacketLimit
from halocline.wire.resending import KEEP_S, LISTENING_S, Outbox, Slip

log = logging.getLogger(__name__)

# Frames are kept for a minute, and longer while they are small.
KEPT_BYTES = 32 * 2**20, 2**30
UNHEARD_S = 15.0  # Halocline sends a status each second, and restarts in five
FIRST_RECEIPT_S = 5.0  # with none by then, there may be no Halocline to wait for
_KEEPALIVE_S = 10
_RETRY_S = 1
# Services rejoin a restarted broker within this time; frames sent before they do would reach nobody.
_REJOIN_S = 0.5
_LOGIN_REFUSALS = {134, 135}  # bad user name or password; not authorised
_SLIP_BYTES = 64
_now = time.time


class Publisher:
    """Numbers, stamps and sends one sensor's frames, without ever making the caller wait.

    Frames are kept until Halocline confirms them, and sent again if they were lost. After a minute the oldest
    are given up and counted in `dropped`. Closing marks the feed as ended, so that its silence is no fault.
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
        self.ignored = False
        """Halocline follows another stream under this sensor's id."""
        self._identity = {"stream_id": uuid.uuid4().hex, "source": source}
        self._last: Frame | None = None
        self._changed = threading.Condition()
        self._outbox: Outbox[tuple[str, bytes]] = Outbox()
        self._clock: LiveClock | None = None
        self._limit = PacketLimit(self.broker)
        self._in_flight = False
        self._connections = 0
        self._connected = self._refused = self._closed = self._warned = False
        self._confirming = self._warned_unheard = False
        self._awaited_until = self._unreceived_since = math.inf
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
            outbox = self._outbox
            return outbox.bytes_from(outbox.expected) if time.monotonic() <= self._awaited_until else 0

    def is_ahead(self, lead_bytes: int, lead_s: float) -> bool:
        """Whether a running Halocline has yet to judge more than this. It confirms a few seconds late."""
        with self._changed:
            outbox = self._outbox
            far = outbox.kept_s > lead_s or (outbox.bytes_from() > lead_bytes and outbox.kept_s > lead_s / 8)
            return far and len(outbox) > 3 and time.monotonic() <= self._awaited_until

    def send_samples(
        self, samples: ArrayLike, sample_rate_hz: float, *, time: float | None = None, **fields: Any
    ) -> None:
        """`samples` is (samples, channels), or (samples,) for one hydrophone; int16 stays int16.

        `time` is the first sample's, in Unix seconds; by default a block follows on from the one before,
        and a live feed is kept in step with the machine's clock.
        `fields` are the frame's optional keys, such as `bearings_deg` or `element_xy_m`.
        """
        block = np.asarray(samples)
        block = block[:, None] if block.ndim == 1 else block
        if block.ndim != 2 or not sample_rate_hz > 0:
            raise InputError("samples must be (samples, channels), at a positive sample rate")
        if unknown := fields.keys() - SonarFrame.model_fields.keys():
            raise InputError(f"a sonar frame has no key {min(unknown)!r}")
        time = self._stamp(time, len(block) / sample_rate_hz)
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
        payload = frame.model_copy(update={"slip": None}).encode() if frame.slip else frame.encode()
        if len(payload) > MAX_MESSAGE_BYTES - _SLIP_BYTES:
            raise InputError(f"a frame of {len(payload)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
        with self._changed:
            self._last, outbox = frame, self._outbox
            seconds = frame.duration_s if isinstance(frame, SonarFrame) else 1.0
            outbox.put((topics.raw(frame.kind, self.sensor), payload), len(payload), seconds)
            while len(outbox) > 1 and outbox.bytes_from() > KEPT_BYTES[outbox.kept_s <= KEEP_S]:
                self.dropped += self._undelivered() == len(outbox)
                outbox.give_up_oldest()
            self._changed.notify_all()

    def flush(self, timeout_s: float | None = None) -> bool:
        """Wait until the broker is there and every frame has left. False if the time ran out."""
        return self._wait_for(
            lambda: self._connected and not self._outbox.unsent and not self._in_flight, timeout_s
        )

    def end(self) -> None:
        """Mark the feed as ended on purpose."""
        if self._last and not self._last.end:
            self.send(self._last.model_copy(update={"end": True}))

    def settle(self, timeout_s: float) -> bool:
        """Wait until every frame has left and, if a Halocline has been heard, has been confirmed."""
        outbox = self._outbox

        def is_settled() -> bool:
            if self._confirming and not self.ignored and time.monotonic() <= self._awaited_until:
                return not (len(outbox) if self._last and self._last.end else outbox.unreceived)
            return self._connected and not outbox.unsent and not self._in_flight

        return self._last is None or self._wait_for(is_settled, timeout_s)

    def close(self, timeout_s: float = 5.0, *, ended: bool = True) -> None:
        """Send what is kept, for at most `timeout_s`; what has not arrived by then counts as dropped.

        Unless the feed has `ended` on purpose, its silence raises a fault.
        """
        if self._closed:
            return
        try:
            if ended:
                self.end()
            deadline = time.monotonic() + timeout_s
            if self.settle(timeout_s) and self._last:
                self._await_the_broker(deadline - time.monotonic())
        finally:
            with self._changed:
                self._closed = True
                self.dropped += self._undelivered()
                self._changed.notify_all()
            if self.dropped:
                log.warning(
                    "%s: %d frames never reached Halocline at %s", self.sensor, self.dropped, self.broker
                )
            self._sender.join()
            self._client.disconnect()
            self._client.loop_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(ended=not isinstance(error, Exception))  # a crash must not pass for a planned end

    def _header(self, time: float) -> dict[str, Any]:
        return {"seq": self._last.seq + 1 if self._last else 0, "time": time, **self._identity}

    def _stamp(self, given: float | None, duration_s: float) -> float:
        """Once the caller has given a time, the clock is the caller's."""
        if given is not None:
            self._clock = None
            return given
        if isinstance(self._last, SonarFrame) and self._clock is None:
            return self._last.time + self._last.duration_s
        if self._identity["source"] != "live":
            return _now() - duration_s
        self._clock = self._clock or LiveClock(_now() - duration_s)
        return self._clock.stamp(duration_s, _now(), time.monotonic())

    def _undelivered(self) -> int:
        return self._outbox.unreceived if self._confirming else self._outbox.unsent

    def _wait_for(self, condition: Callable[[], bool], timeout_s: float | None) -> bool:
        with self._changed:
            done = self._changed.wait_for(lambda: self._refused or condition(), timeout_s)
        self._check_login()
        return done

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
                while not self._changed.wait_for(self._has_work, LISTENING_S):
                    if self._confirming:
                        self._outbox.prompt(time.monotonic())
                if self._closed:
                    return
                if connections != self._connections:
                    connections = self._connections
                    self._changed.wait_for(lambda: self._closed, _REJOIN_S)
                    continue
                if (taken := self._outbox.take(time.monotonic())) is None:
                    self._changed.wait(_RETRY_S)  # for a receipt, or until there is nobody to wait for
                    continue
                self._in_flight = True
                self._watch_for_receipts()
            (topic, payload), slip = taken
            if refusal := self._limit.refusal(topic, payload := slip.attached_to(payload)):
                self._give_up(slip, refusal)
            elif self._client.publish(topic, payload).rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._on_disconnect()

    def _has_work(self) -> bool:
        return self._closed or (self._connected and bool(self._outbox.unsent) and not self._in_flight)

    def _give_up(self, slip: Slip, cause: str) -> None:
        """On a frame that would cut the connection each time it was sent."""
        with self._changed:
            if not self.dropped:
                log.warning("%s: %s", self.sensor, cause)
            self._outbox.give_up_through(slip.serial)
            self.dropped, self._in_flight = self.dropped + 1, False
            self._changed.notify_all()

    def _watch_for_receipts(self) -> None:
        now = time.monotonic()
        if self._awaited_until == math.inf:
            self._awaited_until = now + FIRST_RECEIPT_S
        self._unreceived_since = min(self._unreceived_since, now)
        if now - self._unreceived_since > UNHEARD_S and not self._warned_unheard:
            self._warned_unheard = True
            cause = "is it running, and may this login publish this sensor id?"
            log.warning("%s: no Halocline has received this feed: %s", self.sensor, cause)

    def _on_status(self, client: Client, userdata: None, message: MQTTMessage) -> None:
        try:
            status = SensorStatus.decode(bytes(message.payload))
        except InputError:  # also the empty message that retires a sensor
            return
        with self._changed:
            now, outbox, expected = time.monotonic(), self._outbox, self._outbox.expected
            receipt = (status.receipts or {}).get(outbox.sender)
            if status.receipts is not None and not message.retain:
                outbox.hear(receipt, now)
            # A retained status may be of any age, but shows that a Halocline is to be expected.
            if (receipt and not message.retain) or (status.receipts is not None and not self._confirming):
                self._confirming, self._awaited_until = True, now + KEEP_S
            if outbox.expected > expected or (status.receipts is None and not message.retain):
                self._unreceived_since, self._warned_unheard = math.inf, False
            was_ignored, self.ignored = self.ignored, outbox.sender in status.ignored_senders
            if self.ignored and not was_ignored:
                log.warning("%s: ignored, because another stream has this id", self.sensor)
            self._changed.notify_all()

    def _on_socket_open(self, client: Client, userdata: None, socket: Any) -> None:
        socket.setsockopt(*NO_DELAY)

    def _on_connect(self, client: Client, userdata: None, flags: Any, reason: Any, properties: Any) -> None:
        with self._changed:
            self._connected, self._refused = not reason.is_failure, reason.value in _LOGIN_REFUSALS
            self._connections += self._connected
            self._warned = self._refused
            self._unreceived_since = math.inf
            self._changed.notify_all()
        client.subscribe(self._status_topic)

    def _on_publish(self, *details: object) -> None:
        with self._changed:
            self._in_flight = False
            self._changed.notify_all()

    def _on_disconnect(self, *details: object) -> None:
        if self._connected and not self._closed:
            self._limit.learn()
        with self._changed:
            self._outbox.rewind(None if self._confirming else int(self._in_flight))
            if not self._warned and not self._closed:
                hint = "is `halocline up` running? Trying again each second"
                log.warning("%s: no connection to %s; %s", self.sensor, self.broker, hint)
            self._connected, self._in_flight, self._warned = False, False, True
            self._changed.notify_all()
