from dataclasses import replace

import numpy as np
import pytest

from halocline.em import Snapshot
from halocline.packing import pack, unpack
from halocline.stages import Context, Tick
from halocline.wire.ingested import Sounding
from halocline.wire.maps import EmSections, SomMap
from halocline.wire.message import Unavailable
from halocline_services.settings import SensorSettings
from halocline_services.stages.som import SomStage
from halocline_simulators.em import Scene, load_scene, snapshots

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def paper():
    """The paper's bodies, every 4 s."""
    return [each for _, each in snapshots(load_scene().model_copy(update={"interval_s": 4.0}), 0, 164)]


def new_stage():
    return SomStage(Context("line", SensorSettings(), "run"))


def show(stage, snapshot):
    return list(stage.handle(Sounding(sensor="line", time=5.0, source="simulated", snapshot=snapshot)))


def land_profile(stations=9, frequencies=30):
    x_m, frequency_hz = np.linspace(0, 4e4, stations), np.geomspace(1e-3, 1e3, frequencies)
    resistivity = 10 ** (2 + np.sin(x_m / 1e4)[:, None] + 0.3 * np.log10(frequency_hz))
    return Snapshot(x_m, frequency_hz, resistivity, 30 + 8 * np.log10(resistivity), np.zeros(stations))


def test_units_are_virtual_sensors_in_physical_units(paper):
    sections, som = show(new_stage(), paper[0])
    assert (type(sections), type(som)) == (EmSections, SomMap)
    assert (som.units.shape, som.u_matrix.shape, som.hits.sum()) == ((100, 4), (10, 10), 1111)
    # 503·√(0.196 / f), at 1 Hz and 10 kHz.
    np.testing.assert_allclose(sections.depth_m[0, [0, -1]], [222.8, 2.228], rtol=0.01)
    x_m, depth_m, resistivity, phase_deg = som.units.T
    assert -50 <= x_m.min() < -35 < 35 < x_m.max() <= 50
    assert 2.2 < depth_m.min() < 5 < 100 < depth_m.max() < 223
    assert np.median(phase_deg) == pytest.approx(45, abs=0.3)
    # The conductor is at x = 0.
    assert abs(x_m[resistivity.argmin()]) < 10
    assert resistivity.min() < 0.193


def test_moving_bodies_are_followed_as_well_as_by_a_new_map(paper):
    stage, units = new_stage(), []
    for snapshot in paper:
        online, cold = show(stage, snapshot)[1], show(new_stage(), snapshot)[1]
        assert online.quantisation_error < 1.1 * cold.quantisation_error
        assert max(online.topographic_error, cold.topographic_error) <= 0.05
        units.append(online.units)
    assert np.abs(np.diff(units, axis=0)[..., 0]).mean(axis=1).max() < 10


@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
def test_an_empty_sea_gives_a_flat_still_sheet(noise):
    stage = new_stage()
    *_, before, after = (show(stage, each)[1] for _, each in snapshots(Scene(noise=noise), 0, 6))
    assert after.topographic_error < 0.01
    assert after.units[:, 3].std() <= 0.35 * np.degrees(noise) + 1e-6
    assert np.abs(after.units[:, 0] - before.units[:, 0]).mean() < 1


def test_missing_cells_receivers_and_halves_are_tolerated(paper):
    rng, snapshot = np.random.default_rng(0), paper[0]
    resistivity, phase_deg = (
        np.where(rng.random(table.shape) < 0.1, np.nan, table)
        for table in (snapshot.apparent_resistivity_ohm_m, snapshot.phase_deg)
    )
    resistivity[2] = phase_deg[2] = np.nan
    som = show(new_stage(), replace(snapshot, apparent_resistivity_ohm_m=resistivity, phase_deg=phase_deg))[1]
    assert np.isfinite(som.units).all()
    assert som.hits.sum() == np.sum(~np.isnan(resistivity) | ~np.isnan(phase_deg))
    assert abs(som.units[som.units[:, 2].argmin(), 0]) < 10


def test_a_feed_without_phases_gets_units_without_them(paper):
    units = show(new_stage(), replace(paper[0], phase_deg=np.full((11, 101), np.nan)))[1].units
    assert np.isfinite(units[:, :3]).all()
    assert np.isnan(units[:, 3]).all()


def test_a_blank_snapshot_says_so_and_keeps_the_map(paper):
    stage, twin, blank = new_stage(), new_stage(), np.full((11, 101), np.nan)
    for each in (stage, twin):
        show(each, paper[0])
    outputs = show(stage, replace(paper[0], apparent_resistivity_ohm_m=blank, phase_deg=blank))
    assert isinstance(outputs[1], Unavailable)
    assert show(stage, paper[1])[1].encode() == show(twin, paper[1])[1].encode()


def test_a_change_to_a_land_profile_is_mapped_at_once_across_its_decades(paper):
    stage = new_stage()
    show(stage, paper[0])
    som, cold = (show(each, land_profile())[1] for each in (stage, new_stage()))
    assert som.quantisation_error < 1.1 * cold.quantisation_error
    assert som.topographic_error <= 0.05
    assert som.units[:, 2].min() < 10 < 1000 < som.units[:, 2].max()


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (7, 1)])
def test_one_station_or_one_frequency_gives_a_finite_map(shape):
    stage = new_stage()
    for _ in range(2):
        assert np.isfinite(show(stage, land_profile(*shape))[1].units).all()


def test_a_restored_stage_shows_the_same_map_and_goes_on_alike(paper):
    stage, restored = new_stage(), new_stage()
    *_, last = (show(stage, each) for each in paper[:3])
    restored.restore(unpack(pack(stage.state())))
    assert [each.encode() for each in restored.handle(Tick(1))] == [each.encode() for each in last]
    assert list(restored.handle(Tick(1))) == list(stage.handle(Tick(1))) == []
    assert show(restored, paper[3])[1].encode() == show(stage, paper[3])[1].encode()
