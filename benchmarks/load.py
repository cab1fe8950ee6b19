"""Publishes prerecorded frames as many live sonars, each on a connection and a phase of its own.

python -m benchmarks.load PORT SENSORS START_TIME SECONDS RECORDING.npy [FIELDS]

FIELDS is a JSON object that goes into every frame. It prints how late its last frame was, in seconds.
"""

import heapq
import json
import socket
import sys
import time

import msgpack
import numpy as np
import paho.mqtt.client as mqtt

from halocline.wire import topics
from halocline.wire.broker import NO_DELAY

RATE_HZ = 4096
FRAME_S = 0.125
LEAST_SLEEP_S = 0.005  # real sensors would not spend our cores on waking up; the delays include this
MARK = b"the samples"


def start_times(arrays: int, start_time: float) -> dict[str, float]:
    phases = np.random.default_rng(arrays).uniform(size=arrays)
    return {f"array-{number:03}": start_time + float(phase) for number, phase in enumerate(phases)}


def connected(port: int) -> mqtt.Client:
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", port, keepalive=0)
    client.socket().setsockopt(*NO_DELAY)
    while not client.is_connected():
        assert not client.loop(), "the broker refused the connection"
    client.socket().setblocking(True)
    return client


def publish_head(topic: str, payload_bytes: int) -> bytes:
    """Of an MQTT PUBLISH at QoS 0."""
    name = len(topic).to_bytes(2) + topic.encode()
    head, length = [mqtt.PUBLISH], len(name) + payload_bytes
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + name


def send(link: socket.socket, topic: str, fields: dict, data: memoryview, *, end: bool) -> None:
    """The bytes that msgpack and paho would send, without their four copies of the samples."""
    before, _, after = msgpack.packb(fields | {"data": MARK, "end": end}).rpartition(msgpack.packb(MARK))
    before += b"\xc5" + len(data).to_bytes(2) if len(data) < 2**16 else b"\xc6" + len(data).to_bytes(4)
    parts = [publish_head(topic, len(before) + len(data) + len(after)) + before, data, after]
    sent = link.sendmsg(parts)
    assert sent == sum(map(len, parts))


def publish(port: int, starts: dict[str, float], seconds: float, recording: np.ndarray, fields: dict) -> None:
    fields = {"version": 1, "sample_rate_hz": RATE_HZ, "source": "simulated"} | fields
    frames = recording.reshape(-1, round(FRAME_S * fields["sample_rate_hz"]), recording.shape[1])
    samples = [frame.data.cast("B") for frame in frames]
    fields |= {"seq": 0, "time": 0.0, "dtype": frames.dtype.name, "shape": frames.shape[1:]}
    due = sorted(
        (start + FRAME_S, number, topics.raw("sonar", sensor), start, 0, connected(port))
        for number, (sensor, start) in enumerate(starts.items())
    )
    last_seq = round(seconds / FRAME_S) - 1
    while due:
        at, number, topic, start, seq, client = heapq.heappop(due)
        if (early_s := at - time.time()) > 0:
            time.sleep(max(early_s, LEAST_SLEEP_S))
        fields["seq"], fields["time"] = seq, start + seq * FRAME_S
        send(client.socket(), topic, fields, samples[(seq + 37 * number) % len(samples)], end=seq == last_seq)
        if seq < last_seq:
            heapq.heappush(due, (at + FRAME_S, number, topic, start, seq + 1, client))
        else:
            client.disconnect()
    print(time.time() - at)


if __name__ == "__main__":
    port, arrays, start_time, seconds, path, *fields = sys.argv[1:]
    starts, recording = start_times(int(arrays), float(start_time)), np.load(path, mmap_mode="r")
    publish(int(port), starts, float(seconds), recording, json.loads(fields[0]) if fields else {})
