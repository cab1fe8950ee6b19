from halocline.wire.connection import Packet
from halocline_services.host.backlog import SENSOR_BYTES, TURN_BYTES, WORKER_BYTES, Backlog
from halocline_services.host.link import Envelope

MEBIBYTE = bytes(2**20)


def frame(sensor, number=0):
    return Envelope(Packet(sensor, MEBIBYTE), number)


def test_a_flooding_sensor_loses_only_its_own_frames_and_delays_no_other():
    backlog = Backlog()
    accepted = sum(backlog.put("flood", frame("flood", number)) for number in range(1000))
    assert accepted <= SENSOR_BYTES // len(MEBIBYTE)
    assert backlog.put("calm", frame("calm"))
    taken = list(iter(backlog.take, None))
    assert taken[TURN_BYTES // len(MEBIBYTE)].packet.topic == "calm"
    assert [one.seconds for one in taken if one.packet.topic == "flood"] == list(range(accepted))


def test_many_flooding_sensors_stay_within_the_workers_bound():
    backlog = Backlog()
    accepted = sum(backlog.put(str(sensor), frame("x")) for _ in range(100) for sensor in range(24))
    assert accepted <= WORKER_BYTES // len(MEBIBYTE) + 24
