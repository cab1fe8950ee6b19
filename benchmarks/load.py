"""Publishes prerecorded frames as many live sonars, each on a connection and a phase of its own.

python -m benchmarks.load PORT SENSORS START_TIME SECONDS RECORDING.npy [FIELDS]

FIELDS is a JSON object that goes into every frame. It prints how late its last frame was, in seconds.
"""

import heapq
import json
import select
import sys
import time

import msgpack
import numpy as np
import paho.mqtt.client as mqtt

from halocline.wire import topics
from halocline.wire.broker import NO_DELAY

RATE_HZ = 4096
FRAME_S = 0.125


def start_times(arrays: int, start_time: float) -> dict[str, float]:
    phases = np.random.default_rng(arrays).uniform(size=arrays)
    return {f"array-{number:03}": start_time + float(phase) for number, phase in enumerate(phases)}


def publish(port: int, starts: dict[str, float], seconds: float, recording: np.ndarray, fields: dict) -> None:
    fields = {"version": 1, "sample_rate_hz": RATE_HZ, "source": "simulated"} | fields
    frames = recording.reshape(-1, round(FRAME_S * fields["sample_rate_hz"]), recording.shape[1])
    due = []
    for number, (sensor, start) in enumerate(starts.items()):
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", port, keepalive=0)
        client.socket().setsockopt(*NO_DELAY)
        client.loop()
        heapq.heappush(due, (start + FRAME_S, number, sensor, 0, client))
    last_seq = round(seconds / FRAME_S) - 1
    while due:
        at, number, sensor, seq, client = heapq.heappop(due)
        time.sleep(max(at - time.time(), 0))
        frame = fields | {
            "seq": seq,
            "time": starts[sensor] + seq * FRAME_S,
            "dtype": frames.dtype.name,
            "shape": frames.shape[1:],
            "data": frames[(seq + 37 * number) % len(frames)].data.cast("B"),
            "end": seq == last_seq,
        }
        client.publish(topics.raw("sonar", sensor), msgpack.packb(frame))
        while client.want_write():
            select.select([], [client.socket()], [])
            client.loop_write()
        if seq < last_seq:
            heapq.heappush(due, (at + FRAME_S, number, sensor, seq + 1, client))
        else:
            client.disconnect()
    print(time.time() - at)


if __name__ == "__main__":
    port, arrays, start_time, seconds, path, *fields = sys.argv[1:]
    starts, recording = start_times(int(arrays), float(start_time)), np.load(path, mmap_mode="r")
    publish(int(port), starts, float(seconds), recording, json.loads(fields[0]) if fields else {})
