import tracemalloc
from datetime import datetime

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from halocline.errors import InputError
from halocline.files.opening import ReadOptions, open_feeds

RATE = 1000
NOON = datetime.fromisoformat("2024-05-01T12:00:00Z").timestamp()
TABLE = "time_s,x_m,frequency_hz,apparent_resistivity_ohm_m,phase_deg\n0,0,1,0.2,45\n20,0,1,0.2,45\n"


def write(path, seconds=1.0, channels=1, level=None, rate=RATE):
    shape = (round(seconds * rate), channels)
    sound = np.random.default_rng(0).integers(-9000, 9000, shape) if level is None else np.full(shape, level)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound.astype(np.int16), rate)
    return sound


def only_feed(*paths, **options):
    (feed,) = open_feeds(paths, ReadOptions(**options))
    return feed


def joined(feed):
    return np.concatenate([frame.samples for frame in feed.frames()])


def stretches(feed):
    """(start, end) of each run of frames that join end to end."""
    runs = []
    for seq, frame in enumerate(feed.frames()):
        assert (frame.seq, frame.source) == (seq, "replay")
        if not runs or abs(frame.time - NOON - runs[-1][1]) > 1e-4:
            runs.append([frame.time - NOON] * 2)
        runs[-1][1] += frame.duration_s
    return [(round(start, 3), round(end, 3)) for start, end in runs]


@pytest.mark.parametrize("suffix", [".wav", ".FLAC"])
def test_a_file_gives_its_samples_and_marks_its_last_frame(tmp_path, suffix):
    sound = write(tmp_path / f"pier one{suffix}", 1.3, channels=3)
    feed = only_feed(tmp_path / f"pier one{suffix}")
    np.testing.assert_array_equal(joined(feed), sound)
    assert [frame.end for frame in feed.frames()] == [False] * 10 + [True]
    assert (feed.sensor, feed.notes) == ("pier-one", [])


def test_an_mp3_read_in_blocks_has_no_clicks(tmp_path):
    soundfile.write(tmp_path / "tone.mp3", 0.3 * np.sin(np.arange(88200) * 0.1), 44100)
    whole, _ = soundfile.read(tmp_path / "tone.mp3")
    np.testing.assert_allclose(joined(only_feed(tmp_path / "tone.mp3"))[:, 0], whole, atol=1e-5)


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, np.transpose, lambda x: x.astype(">i2")])
def test_npy_reads_in_any_layout_but_never_guesses_a_rate(tmp_path, stored):
    sound = np.arange(6000.0).reshape(-1, 3)
    np.save(tmp_path / "a.npy", stored(sound))
    np.testing.assert_array_equal(joined(only_feed(tmp_path / "a.npy", npy_rate_hz=800)), sound)
    with pytest.raises(InputError, match="give --sample-rate"):
        only_feed(tmp_path / "a.npy")
    assert next(only_feed(tmp_path / "a.npy", npy_rate_hz=800).frames()).sample_rate_hz == 800


@pytest.mark.parametrize(
    "array", [np.array([{}]), np.zeros((2, 2, 2)), np.zeros(4, complex), np.zeros((0, 4))]
)
def test_npy_that_holds_no_samples_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=r"a\.npy"):
        only_feed(tmp_path / "a.npy", npy_rate_hz=800)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize(
    "name",
    [
        "A101_3.WAV",
        "test-44100Hz-le-1ch-4bytes-early-eof.wav",
        "test-44100Hz-le-1ch-4bytes-rf64.wav",
        "test-48000Hz-2ch-64bit-float-le-wavex.wav",
        "test-8000Hz-le-3ch-5S-24bit-rf64.wav",
    ],
)
def test_odd_files_read_as_scipy_reads_them(shared_data, name):
    feed = only_feed(shared_data / "odd" / name)
    _, expected = wavfile.read(shared_data / "odd" / name)
    full_scale = 2**31 if expected.dtype == np.int32 else 1
    np.testing.assert_allclose(joined(feed), expected.reshape(len(expected), -1) / full_scale, atol=1e-7)
    assert any("cut off" in note for note in feed.notes) == ("early-eof" in name)


def test_a_header_without_samples_is_refused(shared_data):
    with pytest.raises(InputError, match="no samples"):
        only_feed(shared_data / "odd" / "empty_2c.wav")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.wav", "no such file"),
        ("empty.wav", "is empty"),
        ("text.wav", "not readable"),
        ("bare", "no rec"),
    ],
)
def test_what_is_no_recording_is_refused_with_its_cause(tmp_path, name, cause):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not a sound at all")
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match=cause):
        only_feed(tmp_path / name)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("counted_bytes", [0, 1003])
def test_sound_that_a_stale_header_leaves_out_is_read(tmp_path, subtype, counted_bytes):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (20_001, 3)), RATE, subtype)
    whole, content = joined(only_feed(path)), bytearray(path.read_bytes())
    start = content.index(b"data") + 8
    content[4:8] = (start - 8 + counted_bytes).to_bytes(4, "little")
    content[start - 4 : start] = counted_bytes.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_array_equal(joined(only_feed(path)), whole)
    assert "more than its header says" in only_feed(path).notes[0]


@pytest.mark.parametrize(
    "tail", [b"id3 \xa0\x86\1\0" + b"x" * 100_000, bytes(100_000)], ids=["tags", "zeros"]
)
def test_tags_and_padding_after_the_sound_are_no_sound(tmp_path, tail):
    sound = write(tmp_path / "a.wav")
    with (tmp_path / "a.wav").open("ab") as file:
        file.write(tail)
    np.testing.assert_array_equal(joined(only_feed(tmp_path / "a.wav")), sound)


def test_a_cut_off_flac_gives_what_it_holds_and_says_so(tmp_path):
    sound = write(tmp_path / "a.flac", 40)
    content = (tmp_path / "a.flac").read_bytes()
    (tmp_path / "a.flac").write_bytes(content[: len(content) // 2])
    feed = only_feed(tmp_path / "a.flac")
    read = joined(feed)
    assert 15_000 < len(read) < 20_000
    np.testing.assert_array_equal(read, sound[: len(read)])
    assert "only its first" in feed.notes[0]


def test_a_folder_without_times_is_one_feed_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        write(tmp_path / "dive" / f"part{number}.wav", 0.3, level=number)
    feed = only_feed(tmp_path / "dive", undated_time=NOON)
    assert joined(feed)[::300, 0].tolist() == [1, 2, 10]
    assert (feed.sensor, stretches(feed)) == ("dive", [(0, 0.9)])
    assert len(open_feeds([tmp_path / "dive"], ReadOptions(join="none"))) == 3
    assert len(open_feeds((tmp_path / "dive").iterdir())) == 3


@pytest.mark.parametrize("by_glob", [False, True])
def test_a_recorders_folder_gives_a_feed_per_serial_and_keeps_its_gaps(tmp_path, by_glob):
    for name in ("7001.240501120000", "7001.240501120002", "7001.240501121000", "7002.240501120030"):
        write(tmp_path / f"{name}.wav", 2.4)
        for sidecar in (".log.xml", ".sud", ".temp.csv", ".accel.csv"):
            (tmp_path / f"{name}{sidecar}").write_text("unix time, temp\n1, 2\n")
    (tmp_path / "CONFIG.TXT").write_text("Gain: medium")
    (tmp_path / "logs").mkdir()
    first, second = open_feeds(sorted(tmp_path.iterdir()) if by_glob else [tmp_path])
    assert (first.sensor, stretches(first)) == ("7001", [(0, 4.8), (600, 602.4)])
    assert (second.sensor, stretches(second)) == ("7002", [(30, 32.4)])
    place = first.place(NOON + 601)
    assert (place.path.name, place.offset_s, place.running_s) == ("7001.240501121000.wav", 1, 5.8)
    assert first.place(NOON + 2.4).path.name == "7001.240501120000.wav"
    assert ["logs: no recordings" in note for note in first.notes + second.notes] == [True] * by_glob


def test_day_folders_join_and_unreadable_files_become_gaps_with_a_note(tmp_path):
    write(tmp_path / "moth" / "20240501" / "20240501_120000.WAV")
    write(tmp_path / "moth" / "20240502" / "20240502_120000.WAV")
    (tmp_path / "moth" / "20240501" / "20240501_130000.WAV").touch()
    (tmp_path / "moth" / "20240501" / "._20240501_120000.WAV").write_text("a Mac was here")
    feed = only_feed(tmp_path / "moth")
    assert (feed.sensor, stretches(feed)) == ("moth", [(0, 1), (86400, 86401)])
    assert ["130000.WAV: the file is empty" in note for note in feed.notes] == [True]
    assert stretches(only_feed(tmp_path / "moth", start_time=NOON + 5)) == [(5, 6), (86405, 86406)]


def test_a_copy_in_another_format_is_read_once(tmp_path):
    write(tmp_path / "20240501_120000.wav")
    write(tmp_path / "20240501_120000.flac")
    feed = only_feed(tmp_path)
    assert stretches(feed) == [(0, 1)]
    assert "left out" in feed.notes[0]


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("line_ch{}.wav", {}),
        ("{}.wav", {"join": "channels"}),
        ("phone{}/19700101_000000.wav", {"join": "channels"}),
        ("{}.wav", {"element_xyz_m": [(x, 0, 0) for x in range(11)]}),
    ],
)
def test_mono_files_become_channels_in_the_order_of_their_numbers(tmp_path, pattern, options):
    for channel in range(11):
        write(tmp_path / pattern.format(channel), level=channel)
    feed = only_feed(*sorted(tmp_path.iterdir()), **options)
    np.testing.assert_array_equal(joined(feed), np.tile(np.arange(11), (RATE, 1)))
    assert feed.place(0.5, channel=10).path == tmp_path / pattern.format(10)


def test_channel_files_with_times_follow_each_other(tmp_path):
    for channel in (1, 2):
        for clock in ("120000", "120100"):
            write(tmp_path / f"20240501_{clock}_ch{channel}.wav")
    feed = only_feed(tmp_path)
    assert (joined(feed).shape, stretches(feed)) == ((2000, 2), [(0, 1), (60, 61)])


def test_an_amars_file_for_each_channel_is_one_feed(shared_data):
    feed = only_feed(shared_data / "underwater-arrays" / "xav")
    first = next(feed.frames())
    assert (feed.sensor, first.samples.shape[1]) == ("AMAR173", 6)
    assert first.time == datetime.fromisoformat("2019-09-20T16:38:58Z").timestamp()
    assert [feed.place(first.time, channel).path.name[8] for channel in range(6)] == list("123456")
    assert feed.notes == []


def test_numbered_hydrophones_that_start_apart_are_separate_feeds(tmp_path):
    for name in ("bay_H1_20240501_120000", "bay_H2_20240501_120007", "bay_H1_20240501_120100"):
        write(tmp_path / f"{name}.wav")
    feeds = {feed.sensor: stretches(feed) for feed in open_feeds([tmp_path])}
    assert feeds == {"bay-1": [(0, 1), (60, 61)], "bay-2": [(7, 8)]}


def test_channels_that_do_not_fit_are_refused(tmp_path):
    write(tmp_path / "ch1.wav")
    write(tmp_path / "ch2.wav", rate=2000)
    with pytest.raises(InputError, match=r"ch2\.wav is at 2000 Hz"):
        only_feed(tmp_path)
    with pytest.raises(InputError, match="array file has 3 rows"):
        only_feed(tmp_path / "ch1.wav", element_xyz_m=[(0, 0), (1, 0), (2, 0)])
    with pytest.raises(InputError, match="cannot also be beams"):
        only_feed(tmp_path / "ch1.wav", element_xyz_m=[(0, 0)], channels="beams")


def test_channels_can_be_chosen(tmp_path):
    sound = write(tmp_path / "a.wav", channels=3)
    feed = only_feed(tmp_path / "a.wav", chosen_channels=(2,))
    np.testing.assert_array_equal(joined(feed), sound[:, 2:])
    assert feed.place(0.5).channel == 2
    with pytest.raises(InputError, match="no channel 3: it has 3, counted from 0"):
        only_feed(tmp_path / "a.wav", chosen_channels=(3,))


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_feed_can_be_read_from_any_moment(tmp_path, suffix):
    sound = np.vstack([write(tmp_path / f"20240501_12{minute}000{suffix}", 2) for minute in range(3)])
    frames = list(only_feed(tmp_path).frames_from(NOON + 600.5, "stream", 20))
    assert (frames[0].time, frames[0].seq, frames[-1].end) == (NOON + 600.5, 20, True)
    np.testing.assert_array_equal(np.vstack([frame.samples for frame in frames]), sound[2500:])


def test_any_mix_gets_distinct_valid_ids(tmp_path):
    paths = [tmp_path / name for name in ("system.wav", "a/#+.wav", "b/#+.wav", "line.csv")]
    for path in paths[:3]:
        write(path)
    paths[3].write_text(TABLE)
    feeds = open_feeds(paths, ReadOptions(undated_time=NOON))
    assert [feed.sensor for feed in feeds] == ["system-2", "recording", "recording-2", "line"]
    assert [(frame.kind, frame.time - NOON) for frame in feeds[3].frames()] == [("em", 0), ("em", 20)]


def test_memory_does_not_grow_with_the_file(tmp_path):
    write(tmp_path / "long.wav", 60, channels=16, level=1, rate=8000)
    feed = only_feed(tmp_path / "long.wav")
    tracemalloc.start()
    read_bytes = sum(len(frame.data) for frame in feed.frames())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < read_bytes / 20
