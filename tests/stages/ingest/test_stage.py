import numpy as np
import pytest

from halocline.stages import Arrival
from halocline.wire.ingested import SensorStatus, Sounding
from halocline.wire.queries import Answer, Query
from tests.stages.ingest.driver import RATE, START, Driver, em_frame, noise, sonar_frames, tone

SQUARE = [(0, 0), (0, 1), (1, 1), (1, 0)]


def test_malformed_messages_are_counted_and_disturb_nothing(caplog):
    sound, driver = noise(2), Driver()
    for frame in sonar_frames(sound):
        driver.handle(Arrival("sonar", b"\xc1", START)).send(frame | {"data": b"short"}, frame)
    np.testing.assert_array_equal(driver.sound, sound)
    assert driver.troubles == {"frames_rejected": 32}
    assert "5 bytes" in driver.wait(1).said(SensorStatus)[-1].last_rejection
    assert len(caplog.records) == 1


def test_an_id_keeps_the_kind_of_its_first_good_frame():
    driver = Driver().handle(Arrival("sonar", b"", START)).send(em_frame(), *sonar_frames(noise(1)))
    status = driver.status
    assert (status.kind, status.frames_received, status.frames_rejected) == ("em", 1, 9)
    assert "kind em" in status.last_rejection


def test_status_comes_with_the_first_frame_and_on_request():
    driver = Driver().send(*sonar_frames(noise(1), start=START - 3))
    assert [(status.frames_received, status.lag_s) for status in driver.said(SensorStatus)] == [(1, 2.875)]
    driver.handle(Query(sensor="pier", service="ingest", name="status"))
    assert driver.said(Answer)[0].data["frames_received"] == 8


def test_int16_is_scaled_to_full_scale():
    counts = (noise(1) * 3000).astype(np.int16)
    np.testing.assert_array_equal(Driver().send(*sonar_frames(counts)).sound, counts / 32768)


def test_a_lone_bad_sample_is_mended_and_a_run_of_them_blanks_that_second():
    sound = noise(2)
    sound[10, 0], sound[20, 1], sound[100:200, 2] = np.nan, np.inf, np.nan
    driver = Driver().send(*sonar_frames(sound))
    assert [block.dead_channels for block in driver.beams] == [(2,), ()]
    assert driver.sound[10, 0] == pytest.approx((sound[9, 0] + sound[11, 0]) / 2)
    assert np.isfinite(driver.sound).all()
    assert not driver.beams[0].samples[2].any()


@pytest.mark.parametrize(
    ("channels", "keys", "settings", "expected"),
    [
        (23, {}, {}, ("hydrophones", 23)),
        (24, {}, {}, ("beams", 24)),
        (4, {"bearings_deg": [0, 10, 20, 30]}, {}, ("beams", 4)),
        (24, {"channels": "hydrophones"}, {}, ("hydrophones", 24)),
        (24, {"channels": "beams"}, {"channels": "hydrophones"}, ("hydrophones", 24)),
        (4, {"element_xy_m": SQUARE}, {}, ("beams", 64)),
        (4, {}, {"array": SQUARE}, ("beams", 64)),
        (1, {"element_xy_m": [(0, 0)]}, {}, ("hydrophones", 1)),
    ],
)
def test_settings_then_keys_then_the_count_say_what_the_channels_are(channels, keys, settings, expected):
    layout = Driver(**settings).send(*sonar_frames(noise(1.25, channels), **keys)).beams[0].layout
    assert (layout.kind, layout.channels) == expected


def test_an_array_that_does_not_fit_the_feed_is_refused_with_both_counts():
    status = Driver(array=SQUARE).send(*sonar_frames(noise(1, 5))).status
    assert status.last_rejection == "the array has 4 hydrophones, but the feed has 5 channels"


def test_heading_and_sound_speed_come_from_the_feed():
    frames = sonar_frames(noise(2), element_xy_m=SQUARE, heading_deg=-10, sound_speed_m_s=343)
    block = Driver().send(*frames).beams[0]
    assert (block.heading_deg, block.layout.sound_speed_m_s) == (350, 343)


@pytest.mark.parametrize("rate", [16000, 22050, 44100, 96000, 39062.5])
@pytest.mark.parametrize("keys", [{}, {"element_xy_m": [(-0.1, 0), (0.1, 0)]}])
def test_a_tone_keeps_its_phase_through_resampling_and_beamforming(rate, keys):
    above_the_band = tone(9000, 3.2, rate) if rate > 18000 else 0
    sound = np.repeat((tone(1234.5, 3.2, rate) + above_the_band)[:, None], 2, axis=1).astype(np.float32)
    driver = Driver().send(*sonar_frames(sound, rate, length=5000, start=0, **keys))
    first = driver.beams[0]
    assert first.sample_rate_hz == pytest.approx(16000, abs=1)
    assert first.samples.shape[1] == 16000
    time_s = first.time + np.arange(3 * 16000) / first.sample_rate_hz
    broadside = driver.sound[:, 31:33].mean(axis=1) if keys else driver.sound[:, 0]
    np.testing.assert_allclose(broadside, np.sin(2 * np.pi * 1234.5 * time_s), atol=2e-3)


@pytest.mark.parametrize("convention", [lambda phase: phase, lambda phase: phase - 180, np.negative])
def test_a_sounding_is_sorted_and_reads_plus_45_degrees(convention):
    frame = em_frame(
        receiver_x_m=[10, 0],
        frequency_hz=[100, 10, 1],
        receiver_depth_m=[5, 0],
        apparent_resistivity_ohm_m=[[1, 2, 3], [None, -1, 1e32]],
        phase_deg=convention(np.array([[41, 42, 43], [44, 45, np.inf]])).tolist(),
    )
    snapshot = Driver().send(frame).said(Sounding)[0].snapshot
    np.testing.assert_array_equal(snapshot.receiver_depth_m, [0, 5])
    np.testing.assert_array_equal(snapshot.frequency_hz, [1, 10, 100])
    np.testing.assert_array_equal(snapshot.apparent_resistivity_ohm_m, [[np.nan] * 3, [3, 2, 1]])
    np.testing.assert_array_equal(snapshot.phase_deg, [[np.nan, 45, 44], [43, 42, 41]])


def test_snapshots_never_wait_for_a_missing_one():
    driver = Driver().send(*(em_frame(seq) for seq in (0, 2, 1, 2, 5)))
    assert len(driver.said(Sounding)) == 3
    driver.send(em_frame(6, time=START - 100), em_frame(7, time=START - 99))
    assert [sounding.time - START for sounding in driver.said(Sounding)] == [0, 2, 5, -100, -99]
    assert driver.troubles == {
        "frames_lost": 2,
        "frames_reordered": 1,
        "frames_repeated": 1,
        "clock_jumps": 1,
    }


def test_every_message_survives_the_broker():
    driver = Driver().send(*sonar_frames(noise(9))).wait(7)
    messages = {type(said): said for said in driver.outputs if hasattr(said, "encode")}
    assert len(messages) == 8
    for kind, message in messages.items():
        assert kind.decode(message.encode()).encode() == message.encode()
    assert driver.beams[0].samples.shape == (4, RATE)
