import numpy as np
import pandas as pd
import pytest
import soundfile
import xarray
from typer.testing import CliRunner

from halocline.errors import InputError
from halocline_services.cli.commands import levels as _registers_the_command  # noqa: F401
from halocline_services.cli.options import app


def levels(*arguments):
    result = CliRunner().invoke(app, ["levels", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def record(path, seconds, rate, subtype="PCM_16"):
    time_s = np.arange(seconds * rate) / rate
    noise = np.random.default_rng(0).normal(0, 1e-3, len(time_s))
    soundfile.write(path, 0.1 * np.sin(2 * np.pi * 125 * time_s) + noise, rate, subtype)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_xarray_and_pandas_open_calibrated_minutes_of_only_what_was_recorded(tmp_path, subtype):
    record(tmp_path / "buoy_20240501T120030Z.wav", 90, 2000, subtype)
    record(tmp_path / "buoy_20240503T000000Z.wav", 20, 2000, subtype)
    levels(*tmp_path.glob("*.wav"), "--out", tmp_path / "out", "--full-scale-db", 170, "--sensor", "buoy")
    times = ["2024-05-01T12:00", "2024-05-01T12:01", "2024-05-03T00:00"]
    with xarray.open_dataset(tmp_path / "out/buoy.millidecade.nc") as data:
        assert data.psd.dims == ("time", "frequency")
        assert (data.time.values == np.array(times, "datetime64[ns]")).all()
        assert data.psd.reference == "dB re 1 uPa2/Hz"
        assert data.psd.sel(frequency=125).values == pytest.approx(147 - 10 * np.log10(1.5), abs=0.02)
        assert data.psd.sel(frequency=slice(500, 900)).mean() == pytest.approx(80, abs=0.1)
    table = pd.read_csv(tmp_path / "out/buoy.decidecade.csv", parse_dates=["time"])
    assert table.time.tolist() == [pd.Timestamp(time, tz="UTC") for time in times]
    assert table.recorded_s.tolist() == [30, 60, 20]
    assert table.band_125_hz.tolist() == table.broadband_db.tolist() == pytest.approx([146.99] * 3, abs=0.02)


def test_without_a_calibration_levels_are_labelled_full_scale_and_a_higher_rate_adds_bands(tmp_path):
    record(tmp_path / "buoy_20240501T000000Z.wav", 3660, 300)
    record(tmp_path / "buoy_20240502T000000Z.wav", 10, 4000)
    assert "full scale" in levels(*tmp_path.glob("*.wav"), "--out", tmp_path / "out", "--join", "time")
    table = pd.read_csv(next((tmp_path / "out").glob("*.csv")))
    assert set(table.unit) == {"dB full scale"}
    assert table.band_1000_hz.isna().tolist() == [True] * 61 + [False]
    with xarray.open_dataset(next((tmp_path / "out").glob("*.nc"))) as data:
        assert "full scale" in data.psd.long_name
        assert data.psd.sel(frequency=200).isnull().values.tolist() == [True] * 61 + [False]


def test_silence_has_no_levels_and_leaves_no_files(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 2000)
    with pytest.raises(InputError, match="nothing to measure"):
        levels(tmp_path / "silent.wav", "--out", tmp_path / "out")
    assert not list((tmp_path / "out").glob("silent*"))
