import os

import msgpack
import numpy as np
import pytest

from halocline.errors import InputError
from halocline.files import disk
from halocline.files.opening import open_feeds
from halocline.wire.connection import Packet
from halocline.wire.feeds import SonarFrame
from halocline_services.host.recorder import Recorder


def packet(seq, sensor="pier"):
    frame = SonarFrame.from_samples(np.full((250, 1), seq), seq=seq, time=seq, sample_rate_hz=250)
    return Packet(f"halocline/sonar/{sensor}/raw", frame.encode())


def record(folder, packets, quota_bytes=1e6):
    recorder = Recorder(folder, quota_bytes, max_sensors=4)
    for one in packets:
        recorder.take(one)
    return recorder


def read_back(folder):
    (feed,) = open_feeds([folder])
    return [frame.seq for frame in feed.frames()], feed.notes


def test_the_newest_frames_are_kept_within_the_quota_across_restarts(tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    for first in (0, 150):
        record(tmp_path, map(packet, range(first, first + 150)), 100_000)
        assert 70_000 < sum(path.stat().st_size for path in tmp_path.rglob("*.feed")) <= 100_000
    kept, notes = read_back(tmp_path)
    assert (kept, notes) == (list(range(kept[0], 300)), [])
    assert (tmp_path / "notes.md").exists()


def test_the_oldest_files_go_first_even_if_the_clock_was_ahead_when_they_were_written(tmp_path):
    record(tmp_path, map(packet, range(60)), 100_000)
    for path in tmp_path.rglob("*.feed"):
        os.utime(path, (4e9, 4e9))
    record(tmp_path, map(packet, range(60, 300)), 100_000)
    kept, _ = read_back(tmp_path)
    assert kept == list(range(kept[0], 300))


def test_recording_gives_way_on_a_nearly_full_disk_and_resumes(tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(disk, "KEEP_FREE_BYTES", 2**62)
        recorder = record(tmp_path, map(packet, range(3)))
    recorder.take(packet(3))
    assert (recorder.dropped, read_back(tmp_path)[0]) == (3, [3])
    assert caplog.text.count("nearly full") == 1


def test_disorder_is_kept_and_a_cut_or_a_malformed_frame_is_named(tmp_path):
    record(
        tmp_path, [packet(0), packet(2), packet(1), packet(1)._replace(payload=b"{}"), packet(1), packet(5)]
    )
    (path,) = tmp_path.rglob("*.feed")
    path.write_bytes(path.read_bytes()[:-10])
    kept, (cut, malformed) = read_back(tmp_path)
    assert kept == [0, 2, 1, 1]
    assert "cut off" in cut
    assert malformed.startswith("1 malformed")


def test_a_sensor_id_never_becomes_a_path(tmp_path):
    (tmp_path / "store").mkdir()
    assert record(tmp_path / "store", [packet(0, "..")]).dropped == 1
    assert not list(tmp_path.rglob("*.feed"))


def test_a_later_format_is_refused(tmp_path):
    header = {"format": "halocline-feed", "version": 2, "kind": "sonar", "sensor": "pier"}
    (tmp_path / "a.feed").write_bytes(msgpack.packb(header))
    with pytest.raises(InputError, match="version"):
        open_feeds([tmp_path / "a.feed"])
