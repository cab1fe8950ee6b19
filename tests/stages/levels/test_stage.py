import numpy as np
import pytest

from halocline.packing import pack, unpack
from halocline.sonar.array.layout import Layout
from halocline.stages import Context, Job, JobDone
from halocline.wire.feeds import SonarFrame
from halocline.wire.levels import LongTermAverage, MinuteLevels, OneChannel
from halocline.wire.queries import Query
from halocline_services.analysis.offline import Offline
from halocline_services.settings import Settings
from halocline_services.stages.levels import LevelsStage

DAY = 20_000 * 86_400


class Hosted:
    def __init__(self, folder, **settings):
        self.stage = LevelsStage(
            Context("buoy", Settings(**settings).for_sensor("buoy"), "run", folder=folder)
        )

    def send(self, message):
        said = []
        for output in self.stage.handle(message):
            said += self.send(JobDone.of(output)) if isinstance(output, Job) else [output]
        return said

    def minute(self, time, rms, rate=200):
        samples = np.random.default_rng(int(time)).normal(0, rms, (1, 60 * rate)).astype(np.float32)
        layout = Layout("hydrophones", 1)
        fields = {"sensor": "buoy", "index": 0, "source": "live", "feed_channel": 0, "layout": layout}
        return self.send(OneChannel(time=time, sample_rate_hz=rate, samples=samples, **fields))

    def ask(self, **parameters):
        [answer] = self.send(
            Query(sensor="buoy", service="levels", name="long_term_average", parameters=parameters)
        )
        return LongTermAverage(**answer.data) if answer.status == 200 else answer


@pytest.mark.parametrize(("full_scale_db", "expected_db"), [(None, -23.01), (170, 146.99)])
def test_a_tone_above_the_analysed_band_has_its_level_up_to_the_last_part_minute(full_scale_db, expected_db):
    offline = Offline("buoy", Settings(full_scale_db=full_scale_db), ["ingest", "levels"])
    tone = 0.1 * np.sin(2 * np.pi * 20_000 * np.arange(48_000) / 48_000)
    samples = np.c_[np.zeros(48_000), tone + np.random.default_rng(0).normal(0, 1e-4, 48_000)].astype(
        np.float32
    )
    said = []
    for second in range(10):
        frame = SonarFrame.from_samples(samples, seq=second, time=DAY + 55 + second, sample_rate_hz=48_000)
        said += offline.feed(frame).messages
    minutes = [one for one in said + offline.finish().messages if isinstance(one, MinuteLevels)]
    assert [one.start - DAY for one in minutes] == [0, 60]
    for minute in minutes:
        assert (minute.calibrated, minute.hydrophone) == (full_scale_db is not None, 1)
        assert minute.broadband_db == pytest.approx(expected_db, abs=0.02)
        assert minute.decidecade_db[-1] == pytest.approx(expected_db, abs=0.02)
        assert minute.millidecade_hz[minute.psd_db.argmax()] == pytest.approx(20_000, rel=2e-3)


def test_the_long_term_average_is_of_power_and_leaves_gaps_empty_across_a_restart(tmp_path):
    first, second = Hosted(tmp_path), Hosted(tmp_path)
    assert first.ask().status == 503
    for offset_s, rms in ((0, 0.1), (60, 0.01), (60, 0.01), (86_280, 0.01)):
        first.minute(DAY + offset_s, rms)
    second.stage.restore(unpack(pack(first.stage.state())))
    average = second.ask(span_s=86_400)
    assert (average.start, average.column_s) == (DAY, 120)
    assert average.recorded_s[[0, 1, -1]].tolist() == [120, 0, 60]
    assert average.broadband_db[[0, -1]] == pytest.approx(10 * np.log10([0.9 * 0.00505, 0.9e-4]), abs=0.15)
    assert np.median(average.psd_db[-1]) == pytest.approx(-60, abs=0.2)
    assert np.isnan(average.psd_db[1:-1]).all()
    assert second.ask(low_hz=500).status == 422


def test_a_change_of_rate_and_a_torn_record_lose_no_minute(tmp_path):
    hosted = Hosted(tmp_path)
    hosted.minute(DAY, 0.01)
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes() + b"torn")
    hosted.minute(DAY + 60, 0.01)
    hosted.minute(DAY + 120, 0.01, rate=4000)
    average = hosted.ask(span_s=180)
    assert average.broadband_db == pytest.approx([-40.46, -40.46, -40.02], abs=0.15)
    assert np.isnan(average.psd_db[:, -1]).tolist() == [True, True, False]


def test_the_oldest_days_make_room_under_the_quota(tmp_path):
    hosted = Hosted(tmp_path, levels_quota_mb=0.001)
    for day in range(8):
        hosted.minute(DAY + day * 86_400, 0.01)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1000
    assert np.flatnonzero(hosted.ask(span_s=8 * 86_400).recorded_s).tolist() == [449, 539, 629, 719]


def test_levels_that_cannot_be_kept_are_still_served_and_the_average_says_why(tmp_path):
    (tmp_path / "levels").touch()
    hosted = Hosted(tmp_path / "levels")
    assert len(hosted.minute(DAY, 0.01)) == 1
    assert "cannot be kept" in hosted.ask().data["detail"]
