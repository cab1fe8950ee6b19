import numpy as np
import pytest
from playwright.sync_api import expect


def test_the_levels_view_shows_what_was_recorded_and_says_that_it_is_not_calibrated(tab, pipeline):
    average = tab.open("view=levels&sensor=array&span=3600").picture("Long-term spectral average")
    middle, row = average.label("Time (UTC)")["x"], average.label("100")["y"]
    # Only the last ten minutes or so hold sound, and the rest stays dark.
    recent, earlier = (average.colour(share * middle, row - 15, 20).sum() for share in (1.8, 0.5))
    assert recent > earlier + 8
    assert "dB full scale in 1 Hz" in average.texts()
    expect(tab.panel("Last minute")).to_contain_text("dB full scale")
    density, _ = tab.traces("Last minute")
    assert np.median(density["y"]) == pytest.approx(
        np.median(pipeline.get("/api/sensors/array/levels")["psd_db"]), abs=1
    )
    tab.button("24 h").click()
    expect(tab.panel("Long-term spectral average")).to_contain_text("columns of 2 min")
