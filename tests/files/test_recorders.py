"""Files are built here byte by byte, from the formats' descriptions."""

import struct
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.files.opening import ReadOptions, open_feeds
from halocline.files.stamps import parse_timezone

RATE = 1000
NOON = datetime.fromisoformat("2024-05-01T12:00:00Z")


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wave(path, samples, before=b"", after=b"", rate=RATE):
    form = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16))
    data = chunk(b"data", np.asarray(samples, "<i2").tobytes())
    path.write_bytes(chunk(b"RIFF", b"WAVE" + form + before + data + after))
    return path


def comment(text):
    return chunk(
        b"LIST", b"INFO" + chunk(b"ICMT", text.encode().ljust(384, b"\0")) + chunk(b"IART", bytes(40))
    )


def guano(timestamp):
    return chunk(b"guan", f"GUANO|Version: 1.0\nWA|Timestamp: 1\nTimestamp: {timestamp}\n".encode())


def bext(date_and_time):
    return chunk(b"bext", (bytes(320) + date_and_time.encode()).ljust(602, b"\0"))


def opened(path, zone="UTC"):
    (feed,) = open_feeds([path], ReadOptions(timezone=parse_timezone(zone)))
    return feed


def heard(feed):
    """The time after noon and the value of each sample."""
    frames = list(feed.frames())
    times = [frame.time - NOON.timestamp() + np.arange(frame.shape[0]) / RATE for frame in frames]
    return np.concatenate(times), np.concatenate([frame.samples[:, 0] for frame in frames])


def ticks(*spans_s):
    """Sound whose every sample says in which hundredth of a second it was recorded."""
    return np.concatenate([np.arange(round(a * RATE), round(b * RATE)) // 10 + 2 for a, b in spans_s])


def assert_on_time(feed, samples, within_s=0.011):
    times, values = heard(feed)
    np.testing.assert_array_equal(values, samples)
    np.testing.assert_allclose(times, (values - 2) / 100, atol=within_s)


@pytest.mark.parametrize(
    ("name", "header", "hours", "said"),
    [
        ("REC1", guano("2024-05-01T14:00:00+02:00"), 0, None),
        ("REC1", guano("2024-05-01T12:00:00"), 7, None),
        ("TAKE1", bext("2024-05-0112:00:00"), 7, None),
        ("TAKE1", bext("2024:05:0112.00.00"), 7, None),
        ("moth", comment("Recorded at 08:30:00 01/05/2024 (UTC-3:30) by AudioMoth 24F3."), 0, None),
        ("20240501_050000", comment("Recorded at 12:00:00 01/05/2024 (UTC) by AudioMoth 24F3."), 0, None),
        (
            "20240501_140000",
            comment("Recorded at 14:00:00 01/05/2024 (UTC+2) by AudioMoth."),
            0,
            "header is used",
        ),
        (
            "20240501_050000",
            comment("Recorded at 00:00:09 01/01/1970 (UTC) by AudioMoth."),
            0,
            "name is used",
        ),
        ("20240501T120000Z", bext("2025-01-0109:13:00"), 0, "name is used"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_gives_the_start_and_a_name_that_disagrees_is_said(tmp_path, name, header, hours, said):
    feed = opened(wave(tmp_path / f"{name}.wav", [1] * 9, header), "-07:00")
    assert heard(feed)[0][0] == 3600 * hours
    assert [said in note for note in feed.notes] == [True] * bool(said)


@pytest.mark.parametrize(
    "header",
    [bext("0000-00-0000:00:00"), bext("1970-01-0100:07:00"), guano("soon")],
    ids=["zeros", "unset", "words"],
)
def test_a_header_with_no_real_time_gives_none(tmp_path, header):
    assert next(opened(wave(tmp_path / "a.wav", [1] * 9, header)).frames()).time == 0


def test_numbered_files_follow_their_headers_times_unless_those_overlap(tmp_path):
    for number, second in (1, 30), (2, 0):
        wave(
            tmp_path / f"REC{number}.wav",
            ticks((second, second + 5)),
            after=guano(f"2024-05-01T12:00:{second:02}Z"),
        )
    assert_on_time(opened(tmp_path), ticks((0, 5), (30, 35)))
    wave(tmp_path / "REC3.wav", ticks((0, 5)), after=guano("2024-05-01T12:00:01Z"))
    feed = opened(tmp_path)
    assert (len(heard(feed)[1]), next(feed.frames()).time) == (15 * RATE, 0)
    assert "headers overlap" in feed.notes[0]


def test_the_hour_that_summer_time_repeats_gets_a_message(tmp_path):
    (note,) = opened(wave(tmp_path / "20241027_023000.wav", [1] * 9), "Europe/Oslo").notes
    assert "had that time twice" in note


def harp(spans_s, version=1):
    extra = bytes(4 * (version != 1))
    byte = 108 + 32 * len(spans_s) + len(extra) * (1 + len(spans_s))
    table = bytes([version]) + bytes(35) + struct.pack("<H", len(spans_s)) + bytes(18) + extra
    for start_s, end_s in spans_s:
        at, length = NOON + timedelta(seconds=start_s), 2 * round((end_s - start_s) * RATE)
        clock = (24, at.month, at.day, at.hour, at.minute, at.second, at.microsecond // 1000)
        table += struct.pack("<6BHIIIIB7x", *clock, byte, length, length // 500, RATE, 1) + extra
        byte += length
    return chunk(b"harp", table)


@pytest.mark.parametrize("version", [1, 2, ord("2")])
def test_a_harps_duty_cycles_keep_their_times_and_true_rate(tmp_path, version):
    spans_s = (0, 2), (2, 4), (90.25, 92.25), (180, 182)
    feed = opened(
        wave(tmp_path / "A_240501_120000.x.wav", ticks(*spans_s), harp(spans_s, version), rate=8000)
    )
    assert_on_time(feed, ticks(*spans_s))
    assert (feed.sensor, feed.notes) == ("A", [])
    assert feed.place(NOON.timestamp() + 181).offset_s == pytest.approx(7)


def test_a_harp_file_keeps_its_times_as_flac_or_says_that_it_has_lost_them(tmp_path):
    spans_s, path = ((0, 2), (90, 92)), tmp_path / "A_240501_120000.x.flac"
    soundfile.write(path, ticks(*spans_s).astype(np.int16), RATE)
    assert "lost its HARP header" in opened(path).notes[0]
    kept = (wave(tmp_path / "b", []).read_bytes()[12:36], harp(spans_s))
    blocks = b"".join(b"\2" + (4 + len(one)).to_bytes(3) + b"riff" + one for one in kept)
    path.write_bytes(path.read_bytes()[:42] + blocks + path.read_bytes()[42:])
    assert_on_time(opened(path), ticks(*spans_s))


def test_a_harp_table_that_leaves_sound_untimed_is_refused(tmp_path):
    with pytest.raises(InputError, match="7 s of sound are in none of its rows"):
        opened(wave(tmp_path / "A.x.wav", ticks((0, 9)), harp([(0, 2)])))


def silence(blocks):
    return [1 if blocks >> bit & 1 else -1 for bit in range(32)] + [0] * 224


@pytest.mark.parametrize("name", ["20240501_120000T.WAV", "renamed.wav"])
def test_an_audiomoths_coded_silences_are_gaps(tmp_path, name):
    header = comment("Recorded at 12:00:00 01/05/2024 (UTC) by AudioMoth 24F3. Amplitude threshold was 512.")
    first, second = ticks((16.396, 18.444)), ticks((146.956, 147.980))
    samples = [*[0] * 12, *silence(64), *first, *silence(500), *[0] * 512, *second, *silence(9)]
    assert_on_time(opened(wave(tmp_path / name, samples, header)), [*first, *second])


def soundtrap_log(path, *entries):
    events = "".join(f'<PROC_EVENT ID="4">\n<WavFileHandler {entry}/>\n</PROC_EVENT>\n' for entry in entries)
    path.with_suffix(".log.xml").write_text(f"<ST>\n{events}")


@pytest.mark.parametrize("filled", [False, True])
def test_a_soundtraps_dropped_samples_are_gaps_and_its_log_gives_utc(tmp_path, filled):
    parts, entries = [ticks((0, 2))], ['SamplingStartTimeUTC="2024-05-01T12:00:00"']
    for gap_s, span_s in (3, (5, 7)), (0.5, (7.5, 9)):
        entries.append(
            f'Info="Sampling Gap {gap_s * 1e6:.0f} us at sample {sum(map(len, parts))} (2 s), chunk 9"'
        )
        entries += [f'Info="added {gap_s * RATE:.0f} zeros"'] * filled
        parts += [[0] * round(gap_s * RATE * filled), ticks(span_s)]
    path = wave(tmp_path / "7001.240501140000.wav", np.concatenate(parts))
    soundtrap_log(path, *entries, 'CumulativeSamplingGap="3500000 us"')
    feed = opened(tmp_path)
    assert_on_time(feed, ticks((0, 2), (5, 7), (7.5, 9)))
    assert ["SoundTrap log is used" in note for note in feed.notes] == [True]


def test_many_tiny_dropouts_neither_add_up_nor_each_break_the_feed(tmp_path):
    spans_s = [(second, second + 0.98) for second in range(60)]
    path = wave(tmp_path / "7001.240501120000.wav", ticks(*spans_s))
    soundtrap_log(path, *(f'Info="Sampling Gap 20000 us at sample {980 * n}"' for n in range(1, 60)))
    assert_on_time(opened(path), ticks(*spans_s), within_s=0.125)
    assert (np.diff(heard(opened(path))[0]) > 0.002).sum() == 8


def test_dropouts_that_a_log_only_totals_get_a_message(tmp_path):
    soundtrap_log(wave(tmp_path / "7001.240501120000.wav", [1] * 9), 'CumulativeSamplingGap="4000000 us"')
    assert "without saying where" in opened(tmp_path).notes[0]


@settings(max_examples=60, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 255)), max_size=6))
def test_a_damaged_harp_table_is_read_or_refused_but_never_crashes(tmp_path, damage):
    table = bytearray(harp([(0, 1), (9, 10), (19, 20)]))
    for place, byte in damage:
        table[8 + place] = byte
    try:
        assert len(list(opened(wave(tmp_path / "A.x.wav", ticks((0, 3)), bytes(table))).frames())) >= 1
    except InputError as error:
        assert "A.x.wav" in str(error)  # noqa: PT017
