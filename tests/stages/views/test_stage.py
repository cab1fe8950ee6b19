import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from halocline.packing import pack, unpack
from halocline.stages import Tick
from halocline.wire.findings import Confirmation, Evidence
from halocline.wire.message import Unavailable
from halocline_services.stages.views.clip_lofargram import evidence_lofargram
from halocline_services.stages.views.evidence import MAX_UNCONFIRMED
from tests.stages.views.feed import RATE, START, ViewedFeed, noise, tone

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_dissimilarity_plot_sets_a_target_apart_despite_unequal_gains():
    sound = noise(12)
    sound[5] += tone(12, 100.3, 18)
    sound *= 10 ** np.random.default_rng(1).normal(0, 3 / 20, (16, 1))
    feed = ViewedFeed()
    feed.contact_beams = [5, 6]
    plot = [output for output in feed.play(sound) if not isinstance(output, Evidence)][-1]
    assert plot.points.shape == (16, 3)
    assert plot.points.max(axis=1).argmax() == 5
    assert plot.alarm_beams == [5, 6]
    assert plot.filtered is None


def test_each_second_has_one_plot_which_already_marks_its_contacts():
    feed = ViewedFeed()
    for found, marked in (({}, []), ({"a": 3.4}, [3, 4]), ({}, [])):
        feed.contact_beams = marked
        assert [plot.alarm_beams for plot in feed.play(noise(1))] == [marked]
        feed.find(**found)
        assert feed.redrawn == []


def test_the_filtered_plot_loses_a_line_that_the_filter_stops():
    sound = noise(12)
    sound[3] += tone(12, 40.3, 20)
    sound[9] += tone(12, 200.3, 26)
    feed = ViewedFeed()
    feed.use_filter(signal.firwin(101, 100, fs=RATE))
    plot = feed.play(sound)[-1]
    assert plot.points.max(axis=1).argmax() == 9
    assert plot.filtered.points.max(axis=1).argmax() == 3


def test_the_bearing_time_record_draws_the_detectors_statistic_and_says_where_its_threshold_is():
    feed = ViewedFeed()
    feed.statistic = np.array([0, 1, 111, 11111])
    feed.play(noise(1, beams=4))
    view = feed.view("bearing_time")
    level_db = np.interp(view["levels"][0], (1, 255), view["level_range"])
    np.testing.assert_allclose(level_db, [0, view["threshold_level"], 30, 50], atol=0.12)


def test_without_the_detector_the_pictures_say_why_and_sound_and_evidence_go_on():
    feed = ViewedFeed()
    feed.detecting = False
    assert [type(output) for output in feed.play(noise(2)) + feed.find(a=1)] == [Evidence]
    feed.tell(Tick(10.0))
    assert feed.play(noise(1))[0].unavailable == "the detector has sent no spectra"
    assert feed.answer("bearing_time").data == {"detail": "the detector has sent no spectra"}
    assert feed.view("audio", beam=1)["time"] == feed.time


def test_listening_and_evidence_follow_a_contact_from_beam_to_beam():
    feed, sound = ViewedFeed(), noise(12)
    feed.play(sound[:, : 10 * RATE])
    (evidence,) = feed.find(rate=0.25, a=6.1)
    clip = soundfile.read(io.BytesIO(evidence.wav))[0].reshape(10, RATE)
    for second, beam in (0, 4), (5, 5), (9, 6):
        assert np.corrcoef(clip[second], sound[beam].reshape(12, RATE)[second])[0, 1] > 0.9999
    assert feed.view("audio", beam=7, aimed=True)["aimed"]
    assert not feed.view("audio", beam=9, aimed=True)["aimed"]
    assert not feed.view("audio", beam=7)["aimed"]


def test_a_lofargram_shows_a_line_at_its_frequency_and_level():
    sound = noise(20)
    sound[2] += tone(20, 150, 20)
    feed = ViewedFeed()
    feed.play(sound)
    view = feed.view("lofargram", beam=2)
    level_db = np.interp(view["levels"], (1, 255), view["level_range"]).mean(axis=0)
    assert level_db.argmax() * view["bin_hz"] == 150
    assert level_db.max() == pytest.approx(20, abs=0.5)


def test_the_spectrum_is_a_density_and_carries_the_filters_gain():
    taps = signal.firwin(1023, 100, fs=RATE)
    feed = ViewedFeed()
    feed.play(0.1 * noise(10))
    feed.use_filter(taps)
    view = feed.view("spectrum")
    assert view["level_db"].mean() == pytest.approx(10 * np.log10(0.01 / (RATE / 2)), abs=0.2)
    _, response = signal.freqz(taps, worN=np.arange(101), fs=RATE)
    np.testing.assert_allclose(view["filter_db"][:101], 20 * np.log10(abs(response)), atol=0.02)


def test_demon_finds_a_modulation_after_a_few_seconds():
    sound = noise(10, beams=1, rate=4096) * (1 + 0.5 * np.sin(2 * np.pi * 11 * np.arange(40960) / 4096))
    feed = ViewedFeed()
    feed.play(sound[:, :4096], rate=4096)
    assert feed.answer("demon", beam=0).status == 503
    feed.play(sound[:, 4096:], rate=4096)
    view = feed.view("demon", beam=0)
    assert view["frequency_hz"][view["level_db"].argmax()] == pytest.approx(11, abs=0.2)


@pytest.mark.parametrize("filtered", [False, True])
def test_increments_of_audio_join_into_the_beams_sound(filtered):
    sound, taps = 1e-6 * noise(6), signal.firwin(201, 80, fs=RATE)
    feed, heard, after = ViewedFeed(), [], 0.0
    feed.use_filter(taps)
    for piece in np.split(sound, [RATE, 4 * RATE], axis=1):
        feed.play(piece)
        view = feed.view("audio", beam=4, after=after, filtered=filtered)
        heard.append(view["samples"] * view["scale"])
        after = view["time"]
    expected = signal.lfilter(taps, 1, sound[4]) if filtered else sound[4]
    np.testing.assert_allclose(np.concatenate(heard), expected, atol=4e-10)
    assert feed.view("audio", beam=4, after=after)["samples"].size == 0


def test_the_records_hold_ten_minutes_and_two_and_show_gaps():
    feed = ViewedFeed()
    feed.play(noise(630, beams=2, rate=32), rate=32)
    feed.skip(20)
    feed.play(noise(5, beams=2, rate=32), rate=32)
    for view, span_s in ((feed.view("bearing_time"), 600), (feed.view("lofargram", beam=1), 120)):
        assert view["levels"].shape[0] == span_s - 20
        assert sorted(set(np.diff(view["times"]))) == [1, 21]
        assert view["times"][-1] == view["time"] == feed.time


def test_an_increment_holds_new_rows_until_the_clock_goes_back():
    feed = ViewedFeed()
    feed.play(noise(5))
    first = feed.view("bearing_time")
    onwards = {"after": first["time"], "record": first["record"]}
    feed.play(noise(2))
    assert list(feed.view("bearing_time", **onwards)["times"]) == [START + 6, START + 7]
    feed.skip(-3600)
    feed.play(noise(3))
    afresh = feed.view("bearing_time", **onwards)
    assert afresh["record"] != first["record"]
    assert len(afresh["times"]) == 3


def test_a_dead_beam_is_marked_until_it_comes_back():
    sound = noise(30)
    sound[3, 10 * RATE : 20 * RATE] = 0
    feed = ViewedFeed()
    plots = feed.play(sound)
    assert (plots[15].dead_beams, plots[25].dead_beams) == ([3], [])
    assert 3 not in plots[15].prototypes
    levels = feed.view("bearing_time")["levels"]
    assert list(np.flatnonzero(levels[:, 3] == 0)) == list(range(10, 20))


def test_a_feed_of_silence_has_no_plot_and_says_why():
    (output,) = ViewedFeed().play(np.zeros((16, RATE)))
    assert isinstance(output, Unavailable)
    assert output.unavailable == "every channel is dead"


@given(
    beams=st.sampled_from([1, 2, 3, 9]),
    rate=st.sampled_from([2, 7, 50, 333]),
    exponents=st.lists(st.integers(-40, 37), min_size=5, max_size=5),
    steady=st.booleans(),
)
def test_no_shape_or_size_of_input_spoils_a_view(beams, rate, exponents, steady):
    feed = ViewedFeed()
    for exponent in [*exponents, 0]:
        sound = np.ones((beams, rate)) if steady else noise(1, beams, abs(exponent), rate)
        (plot,) = feed.play(sound * 10.0**exponent, rate)
    assert np.isfinite(plot.points).all()
    assert np.isfinite(feed.view("spectrum")["level_db"]).all()
    assert np.isfinite(feed.view("audio", beam=0, after=0)["scale"])
    assert feed.view("lofargram", beam=0)["levels"][-1].all()


def test_questions_that_cannot_be_answered_are_refused_with_the_cause():
    feed = ViewedFeed()
    assert feed.answer("spectrum").status == 503
    feed.play(noise(1))
    assert feed.answer("lofargram", beam=16).data == {"detail": "the feed has beams 0 to 15"}
    assert feed.answer("audio", beam=0, filtered=True).data == {"detail": "the sensor has no filter yet"}
    assert feed.answer("add").status == 404


def test_evidence_is_the_unfiltered_beam_from_thirty_seconds_before():
    sound = noise(50)
    sound[7] += tone(50, 90, 15)
    feed = ViewedFeed()
    feed.use_filter(signal.firwin(101, 20, fs=RATE))
    feed.play(sound)
    (evidence,) = feed.find(a=6.8)
    clip, rate = soundfile.read(io.BytesIO(evidence.wav))
    assert (evidence.beam, evidence.time, rate) == (7, START + 20, RATE)
    assert np.corrcoef(clip, sound[7, 20 * RATE :])[0, 1] > 0.9999
    picture = evidence_lofargram(evidence.wav, evidence.beam, evidence.time, "live")
    assert picture.levels.mean(axis=0).argmax() * picture.bin_hz == 90
    assert (picture.times[0], picture.times[-1]) == (START + 21, START + 50)


def test_a_gap_in_the_evidence_stays_a_gap():
    feed = ViewedFeed()
    feed.play(noise(5))
    feed.skip(4)
    feed.play(noise(3))
    (evidence,) = feed.find(a=1)
    times = evidence_lofargram(evidence.wav, 1, evidence.time, "live").times
    assert list(times - START) == [1, 2, 3, 4, 5, 10, 11, 12]


def test_evidence_waits_for_the_second_in_which_the_contact_was_found():
    feed = ViewedFeed()
    feed.play(noise(3))
    assert feed.find(since=feed.time + 1, a=1) == []
    assert isinstance(feed.play(noise(1))[0], Evidence)


def test_evidence_is_repeated_until_it_is_confirmed():
    feed = ViewedFeed()
    feed.play(noise(3))
    first = feed.find(a=1)
    assert [clip for _ in range(7) for clip in feed.tell(Tick(1.0))] == 2 * first
    feed.tell(Confirmation(sensor="north", evidence=["a"]))
    assert feed.find(a=1) + feed.tell(Tick(10.0)) == []


def test_unconfirmed_evidence_is_bounded():
    feed = ViewedFeed()
    feed.play(noise(2))
    contacts = {f"c{number}": 1 for number in range(40)}
    assert len(feed.find(**contacts)) == 40
    assert feed.find(**contacts) == []
    assert len({clip.key for _ in range(100) for clip in feed.tell(Tick(1.0))}) == MAX_UNCONFIRMED


def test_a_restart_keeps_the_bearing_time_record_and_cuts_no_second_clip():
    feed, restarted = ViewedFeed(), ViewedFeed(run_id="later")
    feed.statistic = restarted.statistic = np.arange(16) / 4
    for beam in (3.0, 3.5):
        feed.play(noise(4))
        feed.find(since=START + 4, a=beam)
    feed.tell(Confirmation(sensor="north", evidence=["a"]))
    restarted.stage.restore(unpack(pack(feed.stage.state())))
    restarted.time, restarted.index = feed.time, feed.index
    for each in (feed, restarted):
        each.skip(10)
        each.play(noise(3, seed=5))
        assert each.find(since=START + 4, a=4.0) == []
    view = restarted.view("bearing_time")
    np.testing.assert_array_equal(view["levels"], feed.view("bearing_time")["levels"])
    assert view["tracks"] == [{"key": "a", "times": [START + 4, START + 8, START + 21], "beams": [3, 3.5, 4]}]


def test_a_bearing_time_record_from_the_first_release_keeps_its_decibels():
    feed = ViewedFeed()
    bearings = {"times": np.array([START]), "levels": np.uint8([[0, 1, 128, 255]]), "tracks": {}}
    record = {"format": ["beams", 4, RATE, RATE], "time": START, "bearings": bearings}
    feed.stage.restore({"record": record, "filter": None})
    feed.play(noise(1, beams=4))
    view = feed.view("bearing_time")
    assert view["levels"][0, 0] == 0
    np.testing.assert_allclose(
        np.interp(view["levels"][0, 1:], (1, 255), view["level_range"]), [0, 12.5, 25], atol=0.12
    )
