import msgpack
import numpy as np
import pytest

from halocline.em.snapshot import Snapshot
from halocline.errors import InputError
from halocline.wire import publisher as publisher_module
from halocline.wire.broker import LoginRefusedError
from halocline.wire.publisher import Publisher
from tests.rig import MOSQUITTO, wait_until

BLOCK = np.arange(200, dtype=np.int16).reshape(100, 2)


def received(subscriber, count):
    wait_until(lambda: len(subscriber.messages) >= count)
    return [msgpack.unpackb(message.payload) for message in subscriber.messages]


def test_frames_are_numbered_stamped_and_marked_at_their_end(rig):
    rig.start_broker()
    feeds = rig.subscribe("halocline/+/+/raw")
    with Publisher("pier", rig.broker_url) as publisher:
        publisher.send_samples(BLOCK, 200, time=1000, heading_deg=90)
        publisher.send_samples(BLOCK, 200)
    first, *_ = frames = received(feeds, 3)
    assert [(frame["seq"], frame["time"], frame["end"]) for frame in frames] == [
        (0, 1000, False),
        (1, 1000.5, False),
        (1, 1000.5, True),
    ]
    assert (first["dtype"], first["shape"], first["data"]) == ("int16", [100, 2], BLOCK.tobytes())
    assert (first["source"], first["heading_deg"], first["version"]) == ("live", 90, 1)

    table = np.array([[0.2, np.nan]])
    with pytest.raises(ZeroDivisionError), Publisher("line", rig.broker_url) as publisher:  # noqa: PT012
        publisher.send_snapshot(Snapshot(np.zeros(1), np.array([1.0, 2.0]), table, table, np.zeros(1)))
        raise ZeroDivisionError
    crashed = received(feeds, 4)[3:]
    assert [(frame["frequency_hz"], frame["end"]) for frame in crashed] == [([1, 2], False)]
    assert crashed[0]["stream_id"] != first["stream_id"]
    assert [message.topic for message in feeds.messages[2:]] == [
        "halocline/sonar/pier/raw",
        "halocline/em/line/raw",
    ]


def test_the_newest_frames_wait_in_a_bounded_queue_for_a_restarted_broker(rig, monkeypatch):
    monkeypatch.setattr(publisher_module, "KEPT_BYTES", (2**17, 2**17))
    broker = rig.start_broker()
    with Publisher("pier", rig.broker_url) as publisher:
        assert publisher.flush(60)
        broker.kill()
        wait_until(lambda: not publisher.connected)
        for _ in range(10):
            publisher.send_samples(np.zeros(2500), 8000)
        assert publisher.dropped == 6
        with publisher._changed:  # it may not send before the subscriber is there
            broker.start()
            feeds = rig.subscribe("halocline/sonar/#")
        assert [frame["seq"] for frame in received(feeds, 4)] == [6, 7, 8, 9]


def test_a_feed_that_no_halocline_receives_is_logged_once(embedded_rig, monkeypatch, caplog):
    monkeypatch.setattr(publisher_module, "UNHEARD_S", -1.0)
    embedded_rig.start_broker()
    with Publisher("pier", embedded_rig.broker_url) as publisher:
        for _ in range(5):
            publisher.send_samples(BLOCK, 200)
        assert publisher.flush(60)
    assert caplog.text.count("no Halocline has received this feed") == 1


@pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")
def test_a_refused_login_is_reported_as_that(embedded_rig):
    config = embedded_rig.folder / "closed.conf"
    config.write_text(f"listener {embedded_rig.mqtt_port} 127.0.0.1\nallow_anonymous false\n")
    embedded_rig.start("mosquitto", [MOSQUITTO, "-c", config])
    with Publisher("pier", embedded_rig.broker_url) as publisher:
        with pytest.raises(LoginRefusedError, match="refused the login of an anonymous client"):
            publisher.flush(60)
        with pytest.raises(LoginRefusedError):
            publisher.send_samples(BLOCK, 200)


def test_bad_input_is_refused_before_it_is_sent(embedded_rig):
    with pytest.raises(InputError, match="sensor id"):
        Publisher("pier/#", embedded_rig.broker_url)
    with Publisher("pier", embedded_rig.broker_url) as publisher:
        with pytest.raises(InputError, match="no key 'bearing'"):
            publisher.send_samples(BLOCK, 200, bearing=[1, 2])
        with pytest.raises(InputError, match="channels"):
            publisher.send_samples(np.zeros((2, 4000)), 200)
