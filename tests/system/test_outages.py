"""Our own publishers against real processes: sound outlasts an outage, and a replay spares a live sensor."""

import time

import numpy as np
import pytest

from halocline.errors import InputError
from halocline.wire.broker import Broker
from halocline.wire.publisher import Publisher
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.pipeline.health import HEARTBEATS
from halocline_simulators.playback import play
from halocline_simulators.sonar import frames
from tests.rig import wait_until, working
from tests.system.feeds import small_scene

START = 1.8e9


def test_forty_seconds_sent_with_everything_down_are_judged_and_a_replay_cannot_take_the_id(embedded_rig):
    rig = embedded_rig
    broker, ingest, detect = rig.start_broker(), rig.run("ingest"), rig.run("detect")
    maps = rig.subscribe("halocline/state/pier/maps/contacts")
    beats = rig.subscribe(HEARTBEATS)
    wait_until(lambda: {"ingest", "detect"} <= working(beats))
    sound = iter(np.random.default_rng(0).normal(size=(45, 1024, 4)))

    def judged():
        return {round(ContactsMap.decode(message.payload).time - START) for message in list(maps.messages)}

    with Publisher("pier", rig.broker_url) as publisher:
        for second in range(5):
            publisher.send_samples(next(sound), 1024, time=START + second)
        wait_until(lambda: judged() == set(range(1, 6)))
        for program in broker, ingest, detect:
            program.kill()
        for block in sound:
            publisher.send_samples(block, 1024)
        for program in broker, ingest, detect:
            program.start()
        wait_until(lambda: judged() == set(range(1, 46)))

        replay = (
            one.model_copy(update={"source": "replay"}) for one in frames(small_scene(), 0, time.time())
        )
        with pytest.raises(InputError, match="in use by another feed"):
            play(replay, "pier", Broker.from_url(rig.broker_url))
    assert (publisher.dropped, judged()) == (0, set(range(1, 46)))
