"""Publishes frames at the pace of their own times."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from halocline.errors import InputError
from halocline.wire import topics
from halocline.wire.broker import Broker
from halocline.wire.feeds import Frame, SonarFrame
from halocline.wire.publisher import Publisher
from halocline.wire.resending import KEEP_S

# Longer waits are cut short, so that a gap in a recording is not taken for a silent sensor.
LONGEST_GAP_S = 2.0
# After a stall, no more than this much is sent in a rush. A simulation has the wall clock to keep up with.
_CATCH_UP_S = {"replay": 2.0, "simulated": 10.0, "live": 10.0}
# A replay waits rather than be this far ahead: half of what a worker holds for one sensor, and for all.
_LEAD_BYTES, _TOTAL_LEAD_BYTES = 48 * 2**20, 128 * 2**20
LEAD_S = 40.0  # less than ingest keeps for a detector
_AIS_LINES, _AIS_MESSAGES_KEPT = 1000, 200
_POLL_S = 0.1
_FAREWELL_S = 3.0


def play(
    frames: Iterable[Frame],
    sensor: str,
    broker: Broker,
    speed: float = 1.0,
    stop: threading.Event | None = None,
) -> None:
    """Publish one feed until it ends, `stop` is set or, on the main thread, SIGINT or SIGTERM arrives.

    It starts once the broker is there. If the broker goes away or the services fall behind, a replay pauses
    so that nothing is skipped, while a simulation carries on as a sensor would.
    """
    play_together({sensor: frames}, broker, speed, stop)


def play_together(
    feeds: Mapping[str, Iterable[Frame]],
    broker: Broker,
    speed: float = 1.0,
    stop: threading.Event | None = None,
) -> None:
    """`play` for several sensors at once."""
    if not speed > 0:
        raise InputError("the speed must be above 0")
    stop = stop or threading.Event()
    lead_bytes = min(_LEAD_BYTES, _TOTAL_LEAD_BYTES // len(feeds))
    with ThreadPoolExecutor(len(feeds)) as pool, until_signalled():
        try:
            plays = [
                pool.submit(_play, frames, name, broker, speed, stop, lead_bytes)
                for name, frames in feeds.items()
            ]
            for ended in wait(plays, return_when=FIRST_EXCEPTION).done:
                ended.result()
        except BaseException:
            stop.set()
            raise


@contextmanager
def with_ais(
    feeds: Mapping[str, Iterable[Frame]], due: Callable[[float], Iterable[str]], broker: Broker
) -> Iterator[dict[str, Iterator[Frame]]]:
    """The same feeds. As their frames are taken, the sentences that are `due` by then are published."""
    client, lock, topic = Client(CallbackAPIVersion.VERSION2), threading.Lock(), topics.ais(next(iter(feeds)))
    client.username_pw_set(broker.username, broker.password)
    if broker.tls:
        client.tls_set_context(broker.tls_context())
    client.max_queued_messages_set(_AIS_MESSAGES_KEPT).reconnect_delay_set(1, 1)
    client.connect_async(broker.host, broker.port)

    def accompanied(frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            with lock:
                sentences = iter(due(frame.time))
                while lines := list(islice(sentences, _AIS_LINES)):
                    client.publish(topic, "\r\n".join(lines), qos=1)
            yield frame

    client.loop_start()
    try:
        yield {sensor: accompanied(frames) for sensor, frames in feeds.items()}
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def until_signalled() -> Iterator[None]:
    """SIGINT or SIGTERM leaves the block quietly."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _play(
    frames: Iterable[Frame], sensor: str, broker: Broker, speed: float, stop: threading.Event, lead_bytes: int
) -> None:
    with Publisher(sensor, broker) as publisher:

        def drain(*, outlast_an_outage: bool) -> None:
            while (outlast_an_outage or publisher.connected) and not stop.is_set():
                if publisher.flush(_POLL_S):
                    return

        drain(outlast_an_outage=True)  # before the first frame is made, since it may read the clock
        previous, due = None, time.monotonic()
        for frame in frames:
            drain(outlast_an_outage=frame.source == "replay")
            if frame.source == "replay":
                keep_in_step(publisher, stop, lead_bytes)
            now = time.monotonic()
            due += _interval_s(previous, frame, speed) if previous else 0.0
            due = max(due, now - _CATCH_UP_S[frame.source])
            if stop.wait(due - now):
                publisher.close(_FAREWELL_S if publisher.connected else 0)
                return
            publisher.send(frame)
            previous = frame
        finish(publisher, stop)


def keep_in_step(publisher: Publisher, stop: threading.Event, lead_bytes: int = _LEAD_BYTES) -> None:
    """For a recording, which can wait for the services, and has no business on an id that is in use."""
    while publisher.is_ahead(lead_bytes, LEAD_S) and not publisher.ignored and not stop.is_set():
        stop.wait(_POLL_S)
    _check_followed(publisher)


def finish(publisher: Publisher, stop: threading.Event) -> None:
    """Ends the feed, and outlasts an outage that would lose the last of it."""
    publisher.end()
    deadline = time.monotonic() + KEEP_S
    while not publisher.settle(_POLL_S) and not stop.is_set() and time.monotonic() < deadline:
        pass
    _check_followed(publisher)


def _check_followed(publisher: Publisher) -> None:
    if publisher.ignored:
        raise InputError(
            f"{publisher.sensor} is in use by another feed; give this one another id with --sensor"
        )


def _interval_s(previous: Frame, frame: Frame, speed: float) -> float:
    interval_s = max(0.0, frame.time - previous.time) / speed
    if isinstance(previous, SonarFrame):
        return min(interval_s, previous.duration_s / speed + LONGEST_GAP_S)
    return min(interval_s, LONGEST_GAP_S) if frame.source == "replay" else interval_s
