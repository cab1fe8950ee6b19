import numpy as np
import pytest

from halocline.wire.ingested import Sound
from halocline_simulators.sonar import Broadband, Elements, Scene, Simulator, Target
from tests.stages.ingest.driver import Driver, noise, sonar_frames

POINTS_M = np.random.default_rng(2).uniform(-3, 3, (6, 3)).tolist()
RATE = 2048


@pytest.fixture(scope="module")
def boat():
    target = Target(bearing_deg=45, broadband=Broadband(snr_db=3, band_hz=(30, 900)))
    return Simulator(Scene(sample_rate_hz=RATE, elements=Elements(xyz_m=POINTS_M), targets=[target])).read(
        5 * RATE
    )


def ingested(samples, points_m=POINTS_M):
    return Driver().send(*sonar_frames(samples, RATE, element_xyz_m=points_m))


def test_the_hydrophones_go_on_beside_their_64_beams(boat):
    driver = ingested(boat)
    block = driver.beams[1]
    first = round((block.time - 1.8e9) * RATE)
    np.testing.assert_array_equal(block.hydrophones, boat[first : first + RATE].T)
    assert (block.samples.shape, block.layout.element_xyz_m) == ((64, RATE), tuple(map(tuple, POINTS_M)))
    assert not driver.faults_ever


def test_a_reversed_hydrophone_is_named_and_used_the_right_way_round(boat):
    right, wrong = ingested(boat), ingested(boat * np.float32([1, 1, -1, 1, 1, 1]))
    assert {name: found.details.channels for name, found in wrong.faults.items()} == {
        "reversed_channels": [2]
    }
    np.testing.assert_array_equal(wrong.sound, right.sound)
    np.testing.assert_array_equal(wrong.beams[0].hydrophones, right.beams[0].hydrophones)
    np.testing.assert_array_equal(wrong.said(Sound)[0].samples, right.said(Sound)[0].samples)
    quiet = sonar_frames(noise(12, 6, RATE), RATE, start=1.8e9 + 9, first_seq=999, element_xyz_m=POINTS_M)
    assert wrong.restarted().send(*quiet).wait(3).faults.keys() == {"reversed_channels"}


def test_a_wrong_geometry_is_a_fault_and_marks_every_second(boat):
    driver = ingested(boat[:, [3, 1, 5, 0, 4, 2]].copy())
    assert driver.faults.keys() == {"array_mismatch"}
    assert all(block.array_mismatch for block in driver.beams)


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**36])
def test_conditioning_does_not_depend_on_the_samples_scale(boat, scale):
    troubled = boat * np.float32([1, -1, 1, 1, 1e-3, 1])
    troubled[:, 5] = troubled[:, 5].clip(-0.01, 0.01)
    plain, scaled = (
        Driver().send(*(frames[:56] + frames[57:]))
        for frames in (
            sonar_frames(troubled * np.float32(by), RATE, element_xyz_m=POINTS_M) for by in (1, scale)
        )
    )
    assert (
        scaled.faults.keys()
        == plain.faults.keys()
        == {"reversed_channels", "dead_channels", "clipping_channels"}
    )
    np.testing.assert_allclose(scaled.sound / scale, plain.sound, atol=1e-6)


def test_a_seconds_heading_is_its_mean_across_north():
    frames = sonar_frames(noise(1))
    (block,) = (
        Driver().send(*(frame | {"heading_deg": (354 + 2 * frame["seq"]) % 360} for frame in frames)).beams
    )
    assert block.heading_deg == pytest.approx(1)


@pytest.mark.parametrize(
    ("channels", "keys", "assumed"),
    [
        (4, {}, True),
        (24, {}, True),
        (1, {}, False),
        (4, {"channels": "beams"}, False),
        (2, {"bearings_deg": [0, 9]}, False),
    ],
)
def test_the_status_says_when_the_kind_of_channels_was_assumed(channels, keys, assumed):
    assert Driver().send(*sonar_frames(noise(1, channels), **keys)).status.channel_kind_assumed == assumed
