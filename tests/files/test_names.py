from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.files.names import parse_names, parse_timezone


def parse_name(path, timezone=UTC, *, mono=False):
    return parse_names({path: mono}, timezone)[path]


@pytest.mark.parametrize(
    ("name", "recorder", "start"),
    [
        ("67416073.190925135956.wav", "67416073", "2019-09-25T13:59:56+02:00"),
        ("5001.200102030405.wav", "5001", "2020-01-02T03:04:05+01:00"),
        ("CI01_671883305_181101000002.flac", "CI01_671883305", "2018-11-01T00:00:02+01:00"),
        ("20190925_135956.WAV", "", "2019-09-25T13:59:56+02:00"),
        ("20190925_135956T.WAV", "", "2019-09-25T13:59:56+02:00"),
        ("24F319055FDF2F5B_20190925_135956.WAV", "24F319055FDF2F5B", "2019-09-25T13:59:56+02:00"),
        ("5D8B72DC.WAV", "", "2019-09-25T13:59:56Z"),
        ("pier_20190925T135956Z_raw.mp3", "pier_raw", "2019-09-25T13:59:56Z"),
        ("pier 2019-09-25T13-59-56.25Z.wav", "pier", "2019-09-25T13:59:56.25Z"),
        ("2019-09-25T13:59:56-05:00.wav", "", "2019-09-25T13:59:56-05:00"),
        ("2019-09-25T13-59-56+05-30.wav", "", "2019-09-25T13:59:56+05:30"),
        ("a-2019-09-25_13.59.56-0100.wav", "a_0100", "2019-09-25T13:59:56+02:00"),
        ("a20190925135956.wav", "a", "2019-09-25T13:59:56+02:00"),
        ("PAM_20190925_135956_250.wav", "PAM", "2019-09-25T13:59:56.25+02:00"),
        ("20190925T135956_110203040506.wav", "110203040506", "2019-09-25T13:59:56+02:00"),
        ("pier_20190925T1359Z.wav", "pier", "2019-09-25T13:59Z"),
        ("pier 2019-09-25 13-59.wav", "pier", "2019-09-25T13:59+02:00"),
        ("take_20190925_0001.wav", "take_20190925_0001", None),
        ("a180e19_3_1b341800.wav", "a180e19_3_1b341800", None),
        ("take_20191399_000000.wav", "take_20191399_000000", None),
        ("55555555.wav", "55555555", None),
    ],
)
def test_start_times_come_from_names_in_the_given_zone_unless_they_name_one(name, recorder, start):
    parsed = parse_name(Path(name), parse_timezone("Europe/Oslo"))
    assert (parsed.recorder, parsed.start_time) == (
        recorder,
        start and datetime.fromisoformat(start).timestamp(),
    )


@pytest.mark.parametrize(
    ("name", "channel"),
    [("ch07", 7), ("line_Channel-12_20200101T000000Z", 12), ("H3", 3), ("march12", None), ("part2", None)],
)
def test_a_channel_is_a_number_after_a_word_for_one(name, channel):
    assert parse_name(Path(f"{name}.wav"), mono=True).channel == channel


@pytest.mark.parametrize(("text", "hours"), [("+02:00", 2), ("UTC-8", -8), ("+0530", 5.5), ("utc", 0)])
def test_a_zone_may_be_an_offset(text, hours):
    assert parse_timezone(text).utcoffset(None).total_seconds() == 3600 * hours


@pytest.mark.parametrize("text", ["Mars/Olympus", "+99", "", "Europe"])
def test_an_unknown_zone_is_refused(text):
    with pytest.raises(InputError, match="unknown time zone"):
        parse_timezone(text)


@given(st.datetimes(datetime(2001, 1, 1), datetime(2068, 1, 1)), st.integers(1, 10**10))  # noqa: DTZ001
def test_any_soundtrap_name_gives_back_its_serial_and_time(moment, serial):
    parsed = parse_name(Path(f"{serial}.{moment:%y%m%d%H%M%S}.wav"))
    assert parsed.recorder == str(serial)
    assert parsed.start_time == datetime.fromisoformat(f"{moment:%Y-%m-%dT%H:%M:%S}Z").timestamp()


def test_three_digits_that_tell_simultaneous_files_apart_are_no_milliseconds():
    names = parse_names({Path(f"line_20190925_135956_00{number}.wav"): True for number in (1, 2)})
    assert [(name.recorder, name.start_time % 1) for name in names.values()] == [
        ("line_001", 0),
        ("line_002", 0),
    ]


def test_a_clock_that_ignores_summer_time_is_refused_with_its_offset():
    with pytest.raises(InputError, match=r"--timezone \+0100"):
        parse_name(Path("20240331_023000.WAV"), parse_timezone("Europe/Oslo"))
