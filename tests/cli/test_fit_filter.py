import numpy as np
import pytest
import soundfile

from halocline.errors import InputError
from halocline_services.cli.commands.fit_filter import fit_filter
from halocline_services.settings import load_settings
from tests.stages.ingest.driver import noise, tone


def record(path, seconds, rate):
    soundfile.write(path, 0.1 * (noise(seconds, 2, rate) + tone(440, seconds, rate)[:, None]), rate)
    return path


@pytest.mark.parametrize(("rate", "analysed_hz"), [(2000, 2000), (48000, 16000)])
def test_the_written_filter_is_a_setting_that_passes_the_recorded_line(tmp_path, capsys, rate, analysed_hz):
    fit_filter([record(tmp_path / "pier.wav", 6, rate)], out := tmp_path / "pier.json")
    assert "passes 440 Hz" in capsys.readouterr().out
    stored = load_settings(filter=out).filter
    assert stored.sample_rate_hz == analysed_hz
    response = np.abs(np.fft.rfft(stored.taps, analysed_hz))
    assert response[440] == pytest.approx(1, abs=0.05)
    assert response[700] < 0.01


@pytest.mark.parametrize(
    ("recordings", "cause"), [([(0.5, 2000)], "no whole second"), ([(2, 2000), (2, 4000)], "one sensor")]
)
def test_recordings_that_give_no_filter_are_refused(tmp_path, recordings, cause):
    files = [record(tmp_path / f"{rate}.wav", seconds, rate) for seconds, rate in recordings]
    with pytest.raises(InputError, match=cause):
        fit_filter(files, tmp_path / "out.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("RIFF", "not a filter"),
        ('{"version": 2, "sample_rate_hz": 4096, "taps": [1]}', "version"),
        ('{"version": 1, "sample_rate_hz": 4096, "taps": [1, 1]}', "odd"),
        ('{"version": 1, "sample_rate_hz": 4096, "taps": [NaN]}', "taps"),
    ],
)
def test_a_file_that_is_no_filter_is_refused(tmp_path, text, cause):
    (path := tmp_path / "filter.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(filter=path)
