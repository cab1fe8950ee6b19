"""Random harbours, and what the real ingest and detect stages find in their hydrophones' signals."""

import pickle
from pathlib import Path

import numpy as np

from halocline.wire.findings import Findings
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from halocline_simulators.harbour import Harbour, feeds

START_TIME = 1_750_000_000.0
DURATION_S = {"pair": 150, "five": 200, "five-small": 200}
HEADING_ERROR_DEG = 0.2  # between each array and what the site is told of it


def ring(elements, radius_m):
    turns = 2 * np.pi * np.arange(elements) / elements
    return (radius_m * np.column_stack([np.sin(turns), np.cos(turns)])).tolist()


def line(elements):
    return [[0.6 * (element - (elements - 1) / 2), 0.0] for element in range(elements)]


SMALL, LARGE = (ring(16, 3), line(20)), (ring(32, 6), line(32))


def harbour_of(kind, seed):
    """`pair`: two arrays 1 km apart, and two vessels within 1 km of both and well off the baseline.

    `five`: three arrays in a triangle, and five vessels whose bearings cross. One has no tonal.
    `five-small` is the same with smaller arrays, which `pair` has too. Each array is a ring or a line.
    Vessels with an even number carry AIS.
    """
    rng = np.random.default_rng([seed, 4, kind == "pair"])
    places = np.array([[-500.0, 0], [500, 0], [0, 870]])[: 2 if kind == "pair" else 3]
    sonars = {
        f"array-{index}": {
            "heading_deg": rng.uniform(0, 360),
            "gain_spread_db": 0.5,
            "sea": {"depth_m": 50},
            "noise": {"slope_db_per_octave": -4},
            "elements": {
                "xy_m": (LARGE if kind == "five" else SMALL)[(seed + index) % 2],
                "position_m": place,
                "position_error_m": 0.01,
            },
        }
        for index, place in enumerate(places.tolist())
    }
    vessels, paths = [], []
    while len(vessels) < (2 if kind == "pair" else 5):
        start, course, speed = rng.uniform(-900, 1200, 2), rng.uniform(0, 2 * np.pi), rng.uniform(2, 7)
        path = start + speed * np.arange(0, DURATION_S[kind], 5)[:, None] * [np.sin(course), np.cos(course)]
        offsets = path[:, None] - places
        ranges = np.linalg.norm(offsets, axis=2)
        angles = np.abs(np.angle((offsets[:, 0] @ [1, 1j]) / (offsets[:, 1] @ [1, 1j]), deg=True))
        fits = (
            ranges.max() < 1000 and angles.min() > 40 and angles.max() < 140
            if kind == "pair"
            else ranges.max() < 1500
        )
        if (
            fits
            and ranges.min() > 150
            and all(np.linalg.norm(path - other, axis=1).min() > 50 for other in paths)
        ):
            paths.append(path)
            vessels.append(_vessel(rng, len(vessels), start, course, speed))
    return Harbour(
        latitude_deg=rng.uniform(-60, 70),
        longitude_deg=rng.uniform(-170, 170),
        sonars=sonars,
        vessels=vessels,
    )


def _vessel(rng, number, start, course, speed):
    pitch_hz, level_db = rng.uniform(70, 260), rng.uniform(13, 19)
    harmonics = [] if number == 3 else rng.choice(np.arange(1, 7), 3, replace=False).tolist()
    return {
        "name": f"VESSEL {number}",
        "mmsi": None if number % 2 else 257_000_001 + number,
        "ais_interval_s": rng.choice([10, 30]),
        "position_m": start.tolist(),
        "course_deg": np.degrees(course),
        "speed_m_s": speed,
        "depth_m": rng.uniform(2, 5),
        "snr_range_m": 400,
        "tonals": [
            {
                "frequency_hz": n * pitch_hz,
                "snr_db": level_db + rng.normal(4, 2),
                "wander_hz": 0.02 * n,
                "fade_db": 1,
            }
            for n in harmonics
        ],
        "broadband": {
            "snr_db": level_db - 18,
            "shaft_rate_hz": rng.uniform(2.5, 12),
            "blades": rng.integers(3, 6),
        },
    }


def findings_of(kind, seed, cache: Path):
    """The detector's findings on every array, in order of time. They are kept in `cache`."""
    file = cache / f"{kind}-{seed}.pickle"
    if not file.exists():
        found = []
        heard = feeds(
            harbour_of(kind, seed), seed, START_TIME, duration_s=DURATION_S[kind], frame_samples=4096
        )
        for sensor, frames in heard.items():
            offline = Offline(sensor, Settings(), ("ingest", "detect"))
            said = (message for frame in frames for message in offline.feed(frame).messages)
            found += [
                one.model_dump() for one in said if isinstance(one, Findings) and one.service == "detect"
            ]
        cache.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(sorted(found, key=lambda one: one["time"])))
    found = pickle.loads(file.read_bytes())
    sensors = sorted({one["sensor"] for one in found})
    errors_deg = dict(zip(sensors, np.random.default_rng(seed).normal(0, HEADING_ERROR_DEG, 3), strict=False))
    for one in found:
        for details in (finding["details"] for finding in one["findings"]):
            for key in ("bearing_deg", "mirror_bearing_deg"):
                if details.get(key) is not None:
                    details[key] = (details[key] + errors_deg[one["sensor"]]) % 360
    return [Findings.model_validate(one) for one in found]
