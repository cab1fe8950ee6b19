"""Publishes prerecorded frames as many live 64-beam arrays, each on a connection and a phase of its own.

python -m benchmarks.load PORT ARRAYS START_TIME SECONDS RECORDING.npy
"""

import heapq
import select
import sys
import time

import msgpack
import numpy as np
import paho.mqtt.client as mqtt

from halocline.wire import topics
from halocline.wire.broker import NO_DELAY

RATE_HZ = 4096
FRAME_SAMPLES = 512
FRAME_S = FRAME_SAMPLES / RATE_HZ


def start_times(arrays: int, start_time: float) -> dict[str, float]:
    phases = np.random.default_rng(arrays).uniform(size=arrays)
    return {f"array-{number:03}": start_time + float(phase) for number, phase in enumerate(phases)}


def publish(port: int, starts: dict[str, float], seconds: float, recording: np.ndarray) -> None:
    frames = recording.reshape(-1, FRAME_SAMPLES, recording.shape[1])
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
        frame = {
            "version": 1,
            "seq": seq,
            "time": starts[sensor] + seq * FRAME_S,
            "sample_rate_hz": RATE_HZ,
            "dtype": "float32",
            "shape": frames.shape[1:],
            "data": frames[(seq + 37 * number) % len(frames)].data.cast("B"),
            "source": "simulated",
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


if __name__ == "__main__":
    port, arrays, start_time, seconds, path = sys.argv[1:]
    publish(
        int(port), start_times(int(arrays), float(start_time)), float(seconds), np.load(path, mmap_mode="r")
    )
