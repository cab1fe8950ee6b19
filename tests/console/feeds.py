"""The scenes that the console's tests watch, and feeds that begin with a past."""

import threading
import time
from contextlib import contextmanager, suppress

from halocline.wire.broker import Broker
from halocline.wire.publisher import Publisher
from halocline_simulators import em
from halocline_simulators.playback import play
from halocline_simulators.sonar import Beams, Broadband, Scene, Target, Tonal, frames
from tests.rig import wait_until

RATE_HZ = 2048
PAST_S = 605


def _lines(*frequencies_hz):
    return [Tonal(frequency_hz=hz, snr_db=20) for hz in frequencies_hz]


_PROPELLER = Broadband(snr_db=0, band_hz=(32, 950), shaft_rate_hz=3, blades=4, blade_modulation=0.7)
SONAR = Scene(
    sample_rate_hz=RATE_HZ,
    beams=Beams(count=32),
    targets=[
        Target(name="always there", beam=8, tonals=_lines(110, 220, 330), broadband=_PROPELLER),
        Target(name="came and went", beam=15, start_s=100, end_s=160, tonals=_lines(700)),
        Target(name="newer than the filter", beam=24, start_s=480, tonals=_lines(517)),
    ],
)
EMPTY_SEA = Scene(sample_rate_hz=RATE_HZ, beams=Beams(count=32))
EM = em.Scene(bodies=[em.MovingBody(x_m=20, depth_m=30, width_m=5, height_m=8, resistivity_ohm_m=0.066)])


def sonar_frames(scene, past_s):
    return frames(scene, seed=1, start_time=time.time() - past_s, frame_samples=RATE_HZ)


def send_past(rig, sensor, feed, seconds=None):
    """As fast as the pipeline takes it: so many seconds, or up to the present. The feed is not ended."""
    publisher = Publisher(sensor, rig.broker_url)
    path = f"/api/sensors/{sensor}/beams/0/spectrum"
    for second, frame in enumerate(feed, 1):
        publisher.send(frame)
        done = second == seconds or frame.time > time.time() - 1
        if done or second % 15 == 0:
            wait_until(lambda frame=frame: rig.get(path)["time"] >= frame.time)
        if done:
            break
    publisher.close(ended=False)


def trickle_until(rig, sensor, feed, condition):
    """Slowly, so that a passing state lasts, but fast enough for the feed not to fall silent."""
    publisher = Publisher(sensor, rig.broker_url)

    def send_one():
        publisher.send(next(feed))
        with suppress(TimeoutError):
            return wait_until(condition, 2)

    try:
        wait_until(send_one, what=condition)
    finally:
        publisher.close(ended=False)


@contextmanager
def playing(rig, sensor, feed):
    stop = threading.Event()
    thread = threading.Thread(target=play, args=(feed, sensor, Broker.from_url(rig.broker_url), 1.0, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
