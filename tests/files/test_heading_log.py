from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile

from halocline.errors import InputError
from halocline.files.heading_log import HeadingLog
from halocline.files.opening import ReadOptions, open_feeds

NOON = 1714564800.0  # 2024-05-01T12:00:00Z


def log_of(tmp_path, text, **options):
    (path := tmp_path / "heading.csv").write_text(text, encoding="utf-8")
    return HeadingLog.read(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,heading_deg\n0,350\n10,10\n",
        f"time_s,heading_deg\n{NOON + 10},10\n{NOON + 5},\n{NOON},-10\n",
        "Time;Heading (°)\n2024-05-01T12:00:00Z;350,0\n2024-05-01T14:00:10.000+02:00;10,0\n",
        "timestamp,heading\n2024-05-01 14:00:00,350\n2024-05-01 14:00:10,10\n",
        "Time (UTC),heading\n2024-05-01 12:00:00,350\n2024-05-01 12:00:10,10\n",
    ],
)
def test_a_heading_turns_the_shorter_way_between_rows(tmp_path, text):
    log = log_of(tmp_path, text, timezone=ZoneInfo("Europe/Oslo"))
    assert [log.at(NOON + time_s, NOON) for time_s in (-3, 0, 2.5, 7.5, 11, 13)] == [
        None,
        350,
        355,
        5,
        10,
        None,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("heading_deg\n3\n", "time_s"),
        ("time,heading\n01/02/2024 10:00,3\n", "01/02/2024"),
        ("time_s,heading\n0,999\n", "360"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        log_of(tmp_path, text)


def test_frames_carry_the_heading_and_a_note_says_where_there_was_none(tmp_path):
    soundfile.write(tmp_path / "tow.wav", np.zeros((10_000, 2)), 1000)
    log = log_of(tmp_path, "time_s,heading_deg\n0,0\n4,64\n")
    (feed,) = open_feeds([tmp_path / "tow.wav"], ReadOptions(heading_log=log))
    headings_deg = [frame.heading_deg for frame in feed.frames()]
    assert (headings_deg[:2], headings_deg[-1]) == ([1, 3], None)
    assert "no heading for 4 s" in feed.notes[-1]
