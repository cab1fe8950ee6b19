"""Small live feeds for tests of the whole system."""

import threading
import time
from contextlib import contextmanager

from halocline.wire.broker import Broker
from halocline_simulators.playback import play
from halocline_simulators.sonar import Beams, Scene, Target, Tonal, frames


def vessel(beam, **when):
    lines = [Tonal(frequency_hz=(41.3 + beam) * harmonic, snr_db=18) for harmonic in (2, 3, 4)]
    return Target(beam=beam, tonals=lines, **when)


def small_scene(*targets):
    return Scene(sample_rate_hz=1024, beams=Beams(count=32), targets=list(targets))


@contextmanager
def playing(rig, feed, sensor="bow", speed=4.0):
    """`feed` is a sonar scene, or frames."""
    feed = frames(feed, 5, time.time()) if isinstance(feed, Scene) else feed
    stop = threading.Event()
    player = threading.Thread(target=play, args=(feed, sensor, Broker.from_url(rig.broker_url), speed, stop))
    player.start()
    try:
        yield player
    finally:
        stop.set()
        player.join()
