import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Tick
from halocline.wire.findings import Confirmation, Evidence, Finding, Findings
from halocline.wire.ingested import Beams, FilterInUse
from halocline.wire.message import Unavailable
from halocline.wire.queries import Query
from halocline.wire.sonar_contact import SonarContact
from halocline_services.settings import SensorSettings
from halocline_services.stages.views import ViewsStage
from halocline_services.stages.views.evidence import MAX_UNCONFIRMED, evidence_lofargram
from halocline_simulators import sonar

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RATE = 512
START = 1_800_000_000.0


class Feed:
    """A views stage, fed second by second."""

    def __init__(self, kind="beams", run_id="run"):
        self.stage = ViewsStage(Context("north", SensorSettings(), run_id))
        self.kind, self.index, self.time = kind, 0, START

    def play(self, sound, rate=RATE):
        outputs = []
        for second in np.split(sound.astype(np.float32), sound.shape[1] // rate, axis=1):
            second.flags.writeable = False
            layout = Layout(self.kind, len(second))
            stamp = {"sensor": "north", "index": self.index, "time": self.time, "source": "live"}
            outputs += self.tell(Beams(**stamp, sample_rate_hz=rate, samples=second, layout=layout))
            self.index, self.time = self.index + 1, self.time + 1
        return outputs

    def skip(self, seconds):
        self.index, self.time = self.index + 1, self.time + seconds

    def tell(self, message):
        return list(self.stage.handle(message))

    def find(self, since=None, **beams):
        findings = [
            Finding(key=key, since=since or self.time, details=contact(beam)) for key, beam in beams.items()
        ]
        report = Findings(sensor="north", service="detect", time=self.time, source="live", findings=findings)
        outputs = self.tell(report)
        self.redrawn = [output for output in outputs if not isinstance(output, Evidence)]
        return [output for output in outputs if isinstance(output, Evidence)]

    def use_filter(self, taps):
        stamp = {"sensor": "north", "time": START, "source": "live"}
        self.tell(FilterInUse(**stamp, version=1, sample_rate_hz=RATE, taps=taps, lines_hz=[]))

    def answer(self, name, **parameters):
        (answer,) = self.tell(Query(sensor="north", service="views", name=name, parameters=parameters))
        return answer

    def view(self, name, **parameters):
        answer = self.answer(name, **parameters)
        assert answer.status == 200, answer.data
        return unpack(pack(answer.data))


def contact(beam):
    lobe = [int(beam), int(beam) + 1]
    return SonarContact(beam=beam, beams=lobe, bearing_deg=None, tonals_hz=[], snr_db=9, band_hz=(5, 250))


def noise(seconds, beams=16, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(size=(beams, seconds * rate))


def tone(seconds, frequency_hz, snr_db):
    amplitude = np.sqrt(4 * 10 ** (snr_db / 10) / RATE)
    return amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(seconds * RATE) / RATE)


def test_the_dissimilarity_plot_sets_a_target_apart_despite_unequal_gains():
    sound = noise(12)
    sound[5] += tone(12, 100.3, 18)
    sound *= 10 ** np.random.default_rng(1).normal(0, 3 / 20, (16, 1))
    feed = Feed()
    feed.find(a=5.2)
    plot = [output for output in feed.play(sound) if not isinstance(output, Evidence)][-1]
    assert plot.points.shape == (16, 3)
    assert plot.points.max(axis=1).argmax() == 5
    assert plot.alarm_beams == [5, 6]
    assert plot.filtered is None


def test_the_plot_marks_a_contact_as_soon_as_it_is_found_and_no_longer_than_it_lasts():
    feed = Feed()
    feed.play(noise(2))
    for found, marked in (({"a": 3.4}, [[3, 4]]), ({"a": 3.5}, []), ({}, [[]])):
        feed.find(**found)
        assert [plot.alarm_beams for plot in feed.redrawn] == marked


def test_the_filtered_plot_loses_a_line_that_the_filter_stops():
    sound = noise(12)
    sound[3] += tone(12, 40.3, 20)
    sound[9] += tone(12, 200.3, 26)
    feed = Feed()
    feed.use_filter(signal.firwin(101, 100, fs=RATE))
    plot = feed.play(sound)[-1]
    assert plot.points.max(axis=1).argmax() == 9
    assert plot.filtered.points.max(axis=1).argmax() == 3


@pytest.mark.parametrize("clip", [None, "SanctSound_CI02_03_wind_20191026T155434Z.wav"])
def test_weak_tonal_and_broadband_targets_both_show_on_the_bearing_time_record(clip, request):
    scene = sonar.Scene(
        beams=sonar.Beams(count=32),
        noise=sonar.Noise(clip=clip and request.getfixturevalue("shared_data") / "ambient" / clip),
        targets=[
            sonar.Target(beam=7, tonals=[sonar.Tonal(frequency_hz=433.3, snr_db=8)]),
            sonar.Target(beam=22, broadband=sonar.Broadband(snr_db=-12)),
        ],
        troubles=[sonar.CommonLines(), sonar.GainStep(start_s=15)],
    )
    feed = Feed()
    feed.play(sonar.Simulator(scene, seed=11).read(25 * 4096).T, rate=4096)
    brightness = feed.view("bearing_time")["levels"][8:].mean(axis=0)
    assert min(brightness[[7, 22]]) > 2 * np.delete(brightness, [6, 7, 8, 21, 22, 23]).max()


def test_the_overlapping_beams_of_a_small_ring_draw_no_tracks_in_noise():
    rate, angles = 4096, np.arange(64) * np.pi / 32
    lead_s = np.cos(angles[:, None] - angles[::4]) / 1500  # 16 hydrophones, 1 m from the centre
    steering = np.exp(-2j * np.pi * lead_s[..., None] * np.arange(rate // 2 + 1))
    spectra = np.fft.rfft(noise(20, rate=rate).reshape(16, 20, rate))
    feed = Feed()
    feed.play(np.fft.irfft(np.einsum("bhf,hsf->bsf", steering, spectra)).reshape(64, -1), rate=rate)
    mean_db = np.interp(feed.view("bearing_time")["levels"][8:].mean(axis=0), (1, 255), (0, 25))
    assert mean_db.max() < 3


def test_a_lone_hydrophone_brightens_when_its_level_rises():
    sound = noise(40, beams=1)
    sound[:, 30 * RATE :] *= 3
    feed = Feed("hydrophones")
    assert feed.play(sound)[-1].prototypes == [0]
    levels = feed.view("bearing_time")["levels"][:, 0]
    assert levels[-5:].min() > 2 * levels[:30].max()


def test_a_lofargram_shows_a_line_at_its_frequency_and_level():
    sound = noise(20)
    sound[2] += tone(20, 150, 20)
    feed = Feed()
    feed.play(sound)
    view = feed.view("lofargram", beam=2)
    level_db = np.interp(view["levels"], (1, 255), view["level_range"]).mean(axis=0)
    assert level_db.argmax() * view["bin_hz"] == 150
    assert level_db.max() == pytest.approx(20 - 10 * np.log10(1.5), abs=1)  # a Hann bin is 1.5 Hz wide


def test_the_spectrum_is_a_density_and_carries_the_filters_gain():
    taps = signal.firwin(1023, 100, fs=RATE)
    feed = Feed()
    feed.play(0.1 * noise(10))
    feed.use_filter(taps)
    view = feed.view("spectrum")
    assert view["level_db"].mean() == pytest.approx(10 * np.log10(0.01 / (RATE / 2)), abs=0.2)
    _, response = signal.freqz(taps, worN=np.arange(101), fs=RATE)
    np.testing.assert_allclose(view["filter_db"][:101], 20 * np.log10(abs(response)), atol=0.02)


def test_demon_finds_a_modulation_after_a_few_seconds():
    sound = noise(10, beams=1, rate=4096) * (1 + 0.5 * np.sin(2 * np.pi * 11 * np.arange(40960) / 4096))
    feed = Feed()
    feed.play(sound[:, :4096], rate=4096)
    assert feed.answer("demon", beam=0).status == 503
    feed.play(sound[:, 4096:], rate=4096)
    view = feed.view("demon", beam=0)
    assert view["frequency_hz"][view["level_db"].argmax()] == pytest.approx(11, abs=0.2)


@pytest.mark.parametrize("filtered", [False, True])
def test_increments_of_audio_join_into_the_beams_sound(filtered):
    sound, taps = 1e-6 * noise(6), signal.firwin(201, 80, fs=RATE)
    feed, heard, after = Feed(), [], 0.0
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
    feed = Feed()
    feed.play(noise(630, beams=2, rate=32), rate=32)
    feed.skip(20)
    feed.play(noise(5, beams=2, rate=32), rate=32)
    for view, span_s in ((feed.view("bearing_time"), 600), (feed.view("lofargram", beam=1), 120)):
        assert view["levels"].shape[0] == span_s - 20
        assert sorted(set(np.diff(view["times"]))) == [1, 21]
        assert view["times"][-1] == view["time"] == feed.time


def test_an_increment_holds_new_rows_until_the_clock_goes_back():
    feed = Feed()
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


def test_a_dead_beam_is_marked_and_comes_back_without_a_flash():
    sound = noise(30)
    sound[3, 10 * RATE : 20 * RATE] = 0
    feed = Feed()
    plots = feed.play(sound)
    assert (plots[15].dead_beams, plots[25].dead_beams) == ([3], [])
    assert 3 not in plots[15].prototypes
    levels = feed.view("bearing_time")["levels"]
    assert list(np.flatnonzero(levels[:, 3] == 0)) == list(range(10, 20))
    assert levels[20:, 3].max() < 60


def test_a_feed_of_silence_has_no_plot_and_says_why():
    (output,) = Feed().play(np.zeros((16, RATE)))
    assert isinstance(output, Unavailable)
    assert output.unavailable == "every channel is dead"


@given(
    beams=st.sampled_from([1, 2, 3, 9]),
    rate=st.sampled_from([2, 7, 50, 333]),
    exponents=st.lists(st.integers(-40, 37), min_size=5, max_size=5),
    steady=st.booleans(),
)
def test_no_shape_or_size_of_input_spoils_a_view(beams, rate, exponents, steady):
    feed = Feed()
    for exponent in [*exponents, 0]:
        sound = np.ones((beams, rate)) if steady else noise(1, beams, abs(exponent), rate)
        (plot,) = feed.play(sound * 10.0**exponent, rate)
    assert np.isfinite(plot.points).all()
    assert np.isfinite(feed.view("spectrum")["level_db"]).all()
    assert np.isfinite(feed.view("audio", beam=0, after=0)["scale"])
    assert feed.view("lofargram", beam=0)["levels"][-1].all()


def test_questions_that_cannot_be_answered_are_refused_with_the_cause():
    feed = Feed()
    assert feed.answer("spectrum").status == 503
    feed.play(noise(1))
    assert feed.answer("lofargram", beam=16).data == {"detail": "the feed has beams 0 to 15"}
    assert feed.answer("audio", beam=0, filtered=True).data == {"detail": "the sensor has no filter yet"}
    assert feed.answer("add").status == 404


def test_evidence_is_the_unfiltered_beam_from_thirty_seconds_before():
    sound = noise(50)
    sound[7] += tone(50, 90, 15)
    feed = Feed()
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
    feed = Feed()
    feed.play(noise(5))
    feed.skip(4)
    feed.play(noise(3))
    (evidence,) = feed.find(a=1)
    times = evidence_lofargram(evidence.wav, 1, evidence.time, "live").times
    assert list(times - START) == [1, 2, 3, 4, 5, 10, 11, 12]


def test_evidence_waits_for_the_second_in_which_the_contact_was_found():
    feed = Feed()
    feed.play(noise(3))
    assert feed.find(since=feed.time + 1, a=1) == []
    assert isinstance(feed.play(noise(1))[-1], Evidence)


def test_evidence_is_repeated_until_it_is_confirmed():
    feed = Feed()
    feed.play(noise(3))
    first = feed.find(a=1)
    assert [clip for _ in range(7) for clip in feed.tell(Tick(1.0))] == 2 * first
    feed.tell(Confirmation(sensor="north", evidence=["a"]))
    assert feed.find(a=1) + feed.tell(Tick(10.0)) == []


def test_unconfirmed_evidence_is_bounded():
    feed = Feed()
    feed.play(noise(2))
    contacts = {f"c{number}": 1 for number in range(40)}
    assert len(feed.find(**contacts)) == 40
    assert feed.find(**contacts) == []
    assert len({clip.key for _ in range(100) for clip in feed.tell(Tick(1.0))}) == MAX_UNCONFIRMED


def test_a_restart_keeps_the_bearing_time_record_and_cuts_no_second_clip():
    feed, restarted = Feed(), Feed(run_id="later")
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
