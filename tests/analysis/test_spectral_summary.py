import numpy as np
import pytest

from halocline.wire.levels import MinuteLevels
from halocline_services.analysis.report.spectral_summary import MOST_COLUMNS, SpectralSummary

HZ = np.arange(10.0, 400)


def minute(start_s, level_db, recorded_s=60, hz=HZ):
    psd_db = np.full(len(hz), level_db, np.float32)
    return MinuteLevels.model_construct(
        start=start_s, recorded_s=recorded_s, calibrated=True, millidecade_hz=hz, psd_db=psd_db
    )


def test_a_year_fits_the_same_columns_and_keeps_its_percentiles_and_its_gap():
    levels_db = np.random.default_rng(0).normal(80, 6, 3000)
    starts_s = 60 * np.concatenate([170 * np.arange(1000), 200_000 + 160 * np.arange(2000)])
    summary = SpectralSummary()
    for start_s, level_db in zip(starts_s, levels_db, strict=True):
        summary.add(minute(start_s, level_db))
    view = summary.view()
    assert MOST_COLUMNS / 2 <= np.ptp(view["starts"]) / view["column_s"] <= MOST_COLUMNS
    assert set(view["starts"]) == set(starts_s // view["column_s"] * view["column_s"])
    assert view["percentiles_db"][:, 7] == pytest.approx(
        np.percentile(levels_db, view["percentiles"]), abs=0.3
    )
    assert view["mean_db"][7] == pytest.approx(10 * np.log10(np.mean(10 ** (levels_db / 10))), abs=0.01)


def test_power_is_averaged_over_the_seconds_and_bands_that_were_recorded():
    summary = SpectralSummary()
    summary.add(minute(0, 70, recorded_s=54))
    summary.add(minute(0, 90, recorded_s=6, hz=HZ[:100]))
    summary.add(minute(60, 70, hz=HZ[:100]))
    levels_db = summary.view()["levels_db"]
    assert levels_db[0, [0, -1]] == pytest.approx([10 * np.log10(0.9e7 + 0.1e9), 70], abs=0.13)
    assert np.isnan(levels_db[1, -1])
