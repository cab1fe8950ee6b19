from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.files.names import parse_names
from halocline.files.stamps import parse_timezone, unix_time


def parse_name(path, *, mono=False):
    return parse_names({path: mono})[path]


def start_time(name, timezone=UTC):
    return name.start and unix_time(name.start, timezone, "it")


def parse_together(*names):
    return list(parse_names({Path(f"{name}.wav"): True for name in names}).values())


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
        ("a-2019-09-25_13.59.56-0100.wav", "a", "2019-09-25T13:59:56-01:00"),
        ("pier_20190925T135956+05.wav", "pier", "2019-09-25T13:59:56+05:00"),
        ("pier_20190925T135956-07.wav", "pier", "2019-09-25T13:59:56-07:00"),
        ("pier_20190925_135956+01.wav", "pier", "2019-09-25T13:59:56+01:00"),
        ("pier_20190925_135956-0700_raw.wav", "pier_raw", "2019-09-25T13:59:56-07:00"),
        ("pier_20190925_135956_UTC-7.wav", "pier", "2019-09-25T13:59:56-07:00"),
        ("pier_20190925T135956-07dB.wav", "pier_07dB", "2019-09-25T13:59:56+02:00"),
        ("WISPR_230504_195202.wav", "WISPR", "2023-05-04T19:52:02+02:00"),
        ("NRS08-140523-001620.flac", "NRS08", "2014-05-23T00:16:20+02:00"),
        ("SOCAL_01_990304_100000.x.wav", "SOCAL_01", "1999-03-04T10:00:00+01:00"),
        ("20180727T120000_2614_2.0dB_3.8V_ver2.00.wav", "2614_2.0dB_ver2.00", "2018-07-27T12:00:00+02:00"),
        ("pibuoy-v2-mk2-3-1645399051-hydrophone.flac", "pibuoy-v2-mk2-3_hydrophone", "2022-02-20T23:17:31Z"),
        ("buoy_20220220_151731_1645399051.wav", "buoy", "2022-02-20T23:17:31Z"),
        ("1677778970.230302174250.wav", "1677778970", "2023-03-02T17:42:50+01:00"),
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
    parsed = parse_name(Path(name))
    assert (parsed.recorder, parsed.doubt) == (recorder, None)
    assert start_time(parsed, parse_timezone("Europe/Oslo")) == (
        start and datetime.fromisoformat(start).timestamp()
    )


@pytest.mark.parametrize(
    ("names", "first_start", "doubt"),
    [
        (["pier_230504_120000"], "2023-05-04T12:00Z", "read as year, month, day"),
        (["pier_230504_120000", "pier_230505_120000"], "2023-05-04T12:00Z", None),
        (["pier_040523_120000", "pier_050523_120000"], "2023-05-04T12:00Z", "read as day, month, year"),
        (["pier_053023_120000", "pier_053123_120000"], "2023-05-30T12:00Z", "read as month, day, year"),
        (["pier_20230504_120000-07"], "2023-05-04T19:00Z", "read as an offset"),
        (["pier_20230504_120000-02", "pier_20230504_120000-03"], "2023-05-04T12:00Z", None),
        ([f"pier_20230504_12{n}000-0{n + 2}" for n in range(3)], "2023-05-04T12:00Z", None),
        (["pier_20231105_013000-0700", "pier_20231105_014000-0800"], "2023-11-05T08:30Z", None),
        (["pier_20230504_120000_PDT"], "2023-05-04T12:00Z", "PDT is not read as a zone"),
        (["pier_1503041000"], "2017-08-18T07:23:20Z", "not as yymmddHHMM"),
        (["1677778970_001", "1677778970_002"], None, None),
    ],
)
def test_like_names_settle_what_one_leaves_open_and_a_guess_is_said(names, first_start, doubt):
    first = parse_together(*names)[0]
    assert start_time(first) == (first_start and datetime.fromisoformat(first_start).timestamp())
    assert doubt in first.doubt if doubt else first.doubt is None


@pytest.mark.parametrize(
    ("pattern", "fields", "recorders"),
    [
        ("LS1_{time}_{}V", ("3.91", "3.9", "12.1"), 1),
        ("LS1_{time}_{}mV_18.5C", (3910, 3900, 3890), 1),
        ("buoy_{time}_{}", (1714564800, 1714565400, 1714566000), 1),
        ("rec_{}_{time}", ("0009", "0010", "0011"), 1),
        ("{}_{time}", (7001, 7002, 7003), 3),
        ("site{}_{time}", ("001", "002", "003"), 3),
    ],
)
def test_only_what_names_a_recorder_tells_recorders_apart(pattern, fields, recorders):
    names = [pattern.format(field, time=f"20240501T12{n}000") for n, field in enumerate(fields)]
    assert len({name.recorder for name in parse_together(*names)}) == recorders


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
    assert start_time(parsed) == datetime.fromisoformat(f"{moment:%Y-%m-%dT%H:%M:%S}Z").timestamp()


def test_three_digits_that_tell_simultaneous_files_apart_are_no_milliseconds():
    names = parse_names({Path(f"line_20190925_135956_00{number}.wav"): True for number in (1, 2)})
    assert [(name.recorder, name.start.microsecond) for name in names.values()] == [
        ("line_001", 0),
        ("line_002", 0),
    ]


def test_a_clock_that_ignores_summer_time_is_refused_with_its_offset():
    with pytest.raises(InputError, match=r"--timezone \+0100"):
        start_time(parse_name(Path("20240331_023000.WAV")), parse_timezone("Europe/Oslo"))
