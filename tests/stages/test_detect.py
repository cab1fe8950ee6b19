from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.stages import Context
from halocline.wire.feeds import SonarFrame
from halocline.wire.findings import Findings
from halocline.wire.ingested import Beams
from halocline.wire.sonar_contact import ContactsMap
from halocline_services.analysis.offline import ALARMS_ONLY, Offline
from halocline_services.pipeline.chain import create_stage
from halocline_services.settings import SensorSettings, load_settings
from halocline_simulators.sonar import Target
from tests.sonar.listening import lines, seconds, small

RING = Layout("beams", 32, tuple(np.arange(32) * 11.25), circular=True)
SOUND = list(seconds(small(Target(beam=8, beam_rate_per_s=0.1, tonals=lines(101.3, 20))), 30))


def stage(run_id="first", **settings):
    return create_stage("detect", Context("bow", SensorSettings(**settings), run_id))


def feed(detect, indices, layout=RING, heading_deg=None):
    """The last findings and the last picture."""
    for index in indices:
        block = Beams(
            sensor="bow",
            index=index,
            time=1e9 + index,
            source="simulated",
            sample_rate_hz=1024,
            samples=SOUND[index][: layout.channels],
            layout=layout,
            heading_deg=heading_deg,
        )
        outputs = {type(output): output for output in detect.handle(block)}
    return Findings.decode(outputs[Findings].encode()), outputs.get(ContactsMap)


def test_a_contact_carries_its_true_bearing_its_rate_and_the_band():
    detect = stage(band_hz=(50, 400))
    assert feed(detect, range(2))[0].warming_up
    findings, picture = feed(detect, range(2, 20), heading_deg=300)
    (finding,) = findings.findings
    assert (findings.warming_up, findings.time, picture.contacts) == (None, 1e9 + 20, [finding.details])
    assert finding.details.bearing_deg == pytest.approx((10 * 11.25 + 300) % 360, abs=4)
    assert finding.details.bearing_rate_deg_s == pytest.approx(1.125, abs=0.4)
    assert finding.details.band_hz == picture.band_hz == (50, 400)


@pytest.mark.parametrize("layout", [Layout("beams", 32), Layout("hydrophones", 12)])
def test_without_bearings_a_contact_has_none(layout):
    (finding,) = feed(stage(), range(12), layout)[0].findings
    assert finding.details.bearing_deg is finding.details.bearing_rate_deg_s is None


def test_a_change_from_supplied_to_formed_beams_starts_afresh():
    circle_m = tuple((10 * np.cos(angle), 10 * np.sin(angle), 0.0) for angle in np.arange(24) * np.pi / 12)
    detect = stage()
    assert not feed(detect, range(12))[0].warming_up
    findings, _ = feed(detect, [12], replace(RING, element_xyz_m=circle_m))
    assert findings.warming_up
    assert all(finding.ended for finding in findings.findings)


def test_a_continuing_target_keeps_its_key_across_a_restart():
    first, second, third = stage(), stage("second"), stage("third")
    (before,) = feed(first, range(10))[0].findings
    second.restore(unpack(pack(first.state())))
    third.restore(unpack(pack(second.state())))  # stored again before any data came
    (after,) = feed(third, range(22, 30))[0].findings
    assert (after.key, after.ended) == (before.key, None)
    assert after.details.beam == pytest.approx(11, abs=0.5)


def test_a_new_layout_ends_the_old_contacts():
    detect = stage()
    (before,) = feed(detect, range(10))[0].findings
    old, new = feed(detect, range(11, 21), Layout("beams", 24))[0].findings
    assert (old.key, bool(old.ended), new.ended) == (before.key, True, None)


@pytest.mark.parametrize(
    ("sector", "found"),
    [
        ({}, 0),
        ({"beams": (6, 12)}, 0),
        ({"beams": (30, 12)}, 0),
        ({"beams": (14, 2)}, 1),
        ({"bearings_deg": (350, 70)}, 0),
        ({"bearings_deg": (80, 120)}, 1),
    ],
)
def test_an_exclusion_holds_in_its_sector_only(sector, found):
    detect = stage(exclusions=[{"band_hz": (90, 320), **sector}])
    assert len(feed(detect, range(10), heading_deg=290)[0].findings) == found


def test_a_band_above_the_feed_is_a_fault_and_not_all_clear():
    findings, picture = feed(stage(band_hz=(3000, 4000)), range(1))
    assert (findings.findings[0].details.kind, picture) == ("sensor_fault", None)
    assert "band_hz" in findings.warming_up


@pytest.mark.parametrize(
    "settings",
    [{"band_hz": (400, 50)}, {"exclusions": [{"band_hz": (1, 2), "beams": (1, 2), "bearings_deg": (1, 2)}]}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError, match=r"lowest, highest|not both"):
        SensorSettings(**settings)


def test_an_overloaded_hydrophone_in_a_resampled_feed_is_a_fault_and_no_contact():
    offline, events = Offline("bow", load_settings(), ALARMS_ONLY), []
    rng = np.random.default_rng(101)
    for index in range(40):
        sound = rng.normal(size=(24_000, 3)) * [1, 30 if index >= 25 else 1, 1]
        frame = SonarFrame.from_samples(
            sound.clip(-10, 10), seq=index, time=1e9 + index, sample_rate_hz=24_000
        )
        events += offline.feed(frame).events
    assert {event["kind"] for event in events} == {"sensor_fault"}
