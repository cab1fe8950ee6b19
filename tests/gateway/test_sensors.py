import pytest

from halocline.wire.connection import Packet
from halocline.wire.findings import Findings
from halocline_services.gateway.sensors import NewestMessage, SensorNews
from tests.gateway.site import sensor_status


def news(*, retained=False, status_at=0.0, reported=True, **status):
    heard = SensorNews("north")
    packet = Packet.of(sensor_status("north", **status))._replace(retain=retained)
    heard.channels["status"] = NewestMessage(packet, status_at)
    if reported:
        findings = Findings(sensor="north", service="detect", time=0, source="live", findings=[])
        heard.channels[findings.channel] = NewestMessage(Packet.of(findings), 0.0)
    return heard


@pytest.mark.parametrize(
    ("heard", "now", "failing", "state"),
    [
        (news(), 1, set(), "live"),
        (news(), 7, set(), "stale"),
        (news(retained=True), 1, set(), "stale"),
        (news(reported=False), 1, set(), "warming_up"),
        (news(status_at=60, time=60.0), 60, set(), "warming_up"),  # back after a silence, and not yet judged
        (news(status_at=60, time=0.5), 60, set(), "live"),  # a slow feed
        (news(silent=True), 1, set(), "silent"),
        (news(silent=True, ended=True), 1, set(), "ended"),
        (news(status_at=9), 10, {"detect"}, "stale"),
        (news(), 1, {"detect"}, "live"),  # it is another shard that fails
        (news(silent=True, time=None, frames_received=0), 1, set(), "never_heard"),
        (news(silent=True, time=None, frames_received=0, frames_rejected=4), 1, set(), "silent"),
        (SensorNews("north"), 1, set(), "never_heard"),
        (SensorNews("north"), 1, {"ingest"}, "stale"),
    ],
)
def test_a_sensor_is_live_only_while_its_frames_are_known_to_be_judged(heard, now, failing, state):
    sensor = heard.describe(now, failing, frames_dropped=0, expected="sonar")
    assert sensor.state == state
    assert (sensor.reason is None) == (state == "live")
