import io

import numpy as np
import pytest
import soundfile

from halocline.packing import unpack
from halocline.wire import topics
from halocline.wire.feeds import SonarFrame
from tests.gateway.site import Site
from tests.rig import Rig, wait_until

RATE, START = 1024, 1_800_000_000.0
SOUND = np.random.default_rng(0).normal(size=(12 * RATE, 24)).astype(np.float32)


def send(site, seconds):
    for second in seconds:
        samples = SOUND[second * RATE : (second + 1) * RATE]
        frame = SonarFrame.from_samples(samples, seq=second, time=START + second, sample_rate_hz=RATE)
        site.publish_bytes(topics.raw("sonar", "own"), frame.encode())


@pytest.fixture
def viewed(tmp_path):
    with Rig(tmp_path) as rig:
        site = Site(rig)
        rig.run("ingest", "detect", "views")
        wait_until(
            lambda: (
                {"ingest", "detect", "views"}
                <= {one["name"] for one in rig.get("/api/health")["services"] if not one["problem"]}
            )
        )
        yield site


def test_a_feed_can_be_watched_and_heard_in_increments(viewed):
    send(viewed, range(6))
    base = "/api/sensors/own"
    wait_until(lambda: viewed.rig.get(f"{base}/maps/dissimilarity")["time"] == START + 6)
    paths = [f"{base}/bearing-time", f"{base}/beams/3/lofargram", f"{base}/beams/3/audio?after=0"]
    heard = {path: [] for path in paths}
    with viewed.listen(*paths, query="?format=msgpack") as client:
        for second in range(6, 10):
            while not all(views and views[-1]["time"] == START + second for views in heard.values()):
                message = unpack(client.recv(timeout=60))
                if message.get("status") != 503:
                    heard[message["path"]].append(message["data"])
            send(viewed, [second])

    for path in paths[:2]:
        increments = [list(view["times"] - START) for view in heard[path] if len(view["times"])]
        assert increments == [[1, 2, 3, 4, 5, 6], [7], [8], [9]]
    audio = np.concatenate([view["samples"] * view["scale"] for view in heard[paths[2]]])
    np.testing.assert_allclose(audio, SOUND[: 9 * RATE, 3], atol=3e-4)
    clip, rate = soundfile.read(io.BytesIO(viewed.ask("GET", f"{base}/beams/3/audio.wav").content))
    assert rate == RATE
    assert np.corrcoef(clip[: len(audio)], audio)[0, 1] > 0.999
    assert len(viewed.rig.get(f"{base}/spectrum")["peak_db"]) == RATE // 2 + 1
    assert viewed.rig.get(f"{base}/beams/3/demon")["beam"] == 3
    assert viewed.ask("GET", f"{base}/beams/24/spectrum").status_code == 404
