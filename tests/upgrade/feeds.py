"""The feeds that a stored data folder has heard, and that go on after the upgrade."""

import msgpack
import numpy as np

from halocline.em import Body, forward

START, RATE_HZ, HEARD_S = 1.79e9, 512, 100
RING_M = [[3 * np.sin(turn), 3 * np.cos(turn)] for turn in np.arange(8) * np.pi / 4]
SENSORS = {"beams": "sonar", "ring": "sonar", "lone": "sonar", "line": "em"}


def _tone(hz, second, delay_s=0.0):
    return 0.7 * np.sin(2 * np.pi * hz * (second + np.arange(RATE_HZ) / RATE_HZ - delay_s))


def _sound(sensor, second):
    channels = {"beams": 24, "ring": 8, "lone": 1}[sensor]
    sound = np.random.default_rng([second, channels]).standard_normal((RATE_HZ, channels))
    if sensor == "beams":
        sound[:, 8] += _tone(101, second)
        sound[:, 17] += _tone(163, second) * (10 < second < 25)
    else:
        places = RING_M if sensor == "ring" else [[0, 0]]
        sound += np.transpose([_tone(187, second, -x_m / 1500) for x_m, _ in places])
    keys = {"element_xy_m": RING_M} if sensor == "ring" else {}
    data = (1000 * sound).astype("<i2").tobytes()
    return {"sample_rate_hz": RATE_HZ, "dtype": "int16", "shape": sound.shape, "data": data, **keys}


_SNAPSHOT = forward([Body(x_m=12, depth_m=25, width_m=5, height_m=8, resistivity_ohm_m=0.066)])


def _sounding(second):
    noise = np.random.default_rng(second).standard_normal((2, *_SNAPSHOT.phase_deg.shape)) * 1e-3
    return {
        "receiver_x_m": _SNAPSHOT.receiver_x_m.tolist(),
        "frequency_hz": _SNAPSHOT.frequency_hz.tolist(),
        "apparent_resistivity_ohm_m": (_SNAPSHOT.apparent_resistivity_ohm_m * np.exp(2 * noise[0])).tolist(),
        "phase_deg": (_SNAPSHOT.phase_deg + np.degrees(noise[1])).tolist(),
    }


def send(client, second):
    for sensor, kind in SENSORS.items():
        keys = _sound(sensor, second) if kind == "sonar" else _sounding(second)
        frame = {"version": 1, "seq": second, "time": START + second, "stream_id": "kept", **keys}
        client.publish(f"halocline/{kind}/{sensor}/raw", msgpack.packb(frame))
