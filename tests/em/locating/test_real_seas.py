"""Scenes from other solvers: uneven seabeds, seabed receivers, and bodies with a length."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.em_reference import table
from benchmarks.locator import alarms
from benchmarks.locator_scenes import as_read, random_gains
from halocline.em import Body, Layer, forward
from halocline.em.locating import locate
from halocline.files.soundings import read_soundings
from tests.em.locating.scenes import altered, assert_found, feed

CASES = Path(__file__).parents[1] / "data" / "cases"


def case(name):
    (found,) = locate(read_soundings(sorted(CASES.glob(name))))
    assert found.state == "locating"
    return found


def scenes(name, kind, count):
    return [scene for scene in table(name) if scene.truth["kind"] == kind][:count]


@pytest.mark.parametrize(
    ("name", "contrast", "x_m", "depth_m", "finite"),
    [
        ("slope-8deg-one-body.csv", "resistive", 12, 20, False),
        ("hull-60m.csv", "resistive", 12, 20, True),
        ("sphere.csv", "resistive", 12, 20, True),
        ("edi-sensors-along-line/*", "resistive", 62, 20, False),
        ("edi-declared-errors/*", "resistive", 62, 20, False),
        ("edi-on-seabed/*", "conductive", 62, 56, None),
    ],
)
def test_one_body_is_found_within_its_error_bars(name, contrast, x_m, depth_m, finite):
    (body,) = case(name).bodies
    assert (body.contrast, body.y_m) == (contrast, None)
    assert finite in (None, body.length_m is not None)  # None: this data cannot tell
    assert abs(body.x_m - x_m) < min(3 * body.x_sd_m, 0.5)
    assert abs(body.depth_m - depth_m) < min(3 * body.depth_sd_m, 1.5)


def test_a_gentle_slope_is_a_seabed_and_no_body():
    found = case("slope-1deg-empty.csv")
    assert not found.bodies
    assert found.water_depth_m == pytest.approx(50, abs=1)


def test_a_body_that_the_noise_hides_lies_below_the_depth_of_sight():
    found = case("too-deep-for-its-noise.csv")
    assert not found.bodies
    assert 15 < found.depth_of_sight_m < 35


def test_the_depth_of_sight_shrinks_when_receivers_die():
    snapshots = feed([[]] * 3)
    dead = altered(snapshots[2:], *[np.where(np.arange(11) < 6, np.nan, 1)[:, None]] * 2)
    before, _, after = locate(snapshots[:2] + dead)
    assert after.depth_of_sight_m == pytest.approx(next(locate(dead)).depth_of_sight_m, abs=3)
    assert after.depth_of_sight_m < before.depth_of_sight_m / 2


def test_nothing_is_said_to_be_seen_in_a_wide_gap_between_receivers():
    x_m = (-400, -375, -350, -325, 325, 350, 375, 400)
    (found,) = locate(feed([[]], x_m=x_m))
    assert "could go unseen at any depth" in found.reach


@pytest.mark.parametrize("kind", ["slope", "step", "sand waves", "slope and sand waves"])
def test_an_uneven_sea_raises_nothing_and_its_seabed_is_found(kind):
    for scene in scenes("empty", kind, 2):
        found = list(locate(scene.feed(1e-3, 4, np.random.default_rng(0))))
        assert not alarms(found)
        np.testing.assert_allclose(found[-1].seabed_m, scene.truth["seabed_m"], rtol=0.12)


def test_a_chart_is_taken_as_the_seabed():
    (scene,) = scenes("body", "slope", 1)
    ((_, snapshot),) = scene.feed(1e-3, 1, np.random.default_rng(0))
    (found,) = locate([(0, replace(snapshot, water_depth_m=np.array(scene.truth["seabed_m"])))])
    np.testing.assert_allclose(found.seabed_m, scene.truth["seabed_m"])
    assert scene.error_m(*found.bodies) < 1


@pytest.mark.parametrize(
    ("name", "kind"),
    [("body", "slope and sand waves"), *(("seabed", kind) for kind in ("above", "buried", "resting"))],
)
def test_a_body_is_placed_over_relief_and_around_seabed_receivers(name, kind):
    (scene,) = scenes(name, kind, 1)
    found = list(locate(scene.feed(1e-3, 2, np.random.default_rng(0))))
    assert len(alarms(found)) == 1
    assert scene.error_m(*found[-1].bodies) < 2


def test_the_models_error_beside_seabed_receivers_is_no_second_body_in_the_mean_of_many_snapshots():
    assert len(alarms(locate(table("seabed")[14].feed(1e-3, 10, np.random.default_rng([1, 68]))))) == 1


def test_what_a_steep_slope_does_to_a_shallow_body_is_no_second_body():
    scene = table("body")[7]
    found = list(locate(scene.feed(1e-3, 10, np.random.default_rng([1, 7]))))
    assert len(alarms(found)) == 1
    assert scene.error_m(*found[-1].bodies) < 0.5


@pytest.mark.parametrize(("index", "within"), [(0, 0.6), (3, 0.05)], ids=["shallow and steep", "wavy"])
def test_under_a_grid_a_slope_in_any_direction_raises_nothing(index, within):
    scene = table("grid")[index]
    (found,) = locate(scene.feed(1e-3, 1, np.random.default_rng(0)))
    assert (found.state, found.bodies) == ("locating", [])
    np.testing.assert_allclose(found.seabed_m, scene.truth["seabed_m"], rtol=within)


def test_under_a_grid_a_sphere_has_a_y():
    (scene,) = scenes("finite", "grid", 1)
    (found,) = locate(scene.feed(1e-3, 1, np.random.default_rng(0)))
    (body,) = found.bodies
    assert scene.error_m(body) < 1.5
    assert abs(body.y_m - scene.truth["bodies"][0]["y_m"]) < 3 * body.y_sd_m < 3


def test_under_a_grid_a_long_body_is_no_row_of_spheres():
    x_m, y_m = np.mgrid[-20:21:10, -20:21:10].reshape(2, -1)
    body, random = Body(4, 16, 8, 6, 10), np.random.default_rng(0)
    snapshot = forward([body], layers=[Layer(60, 1.5)], receiver_x_m=x_m, receiver_y_m=y_m)
    (found,) = locate([(0, as_read(snapshot, random_gains(25, random), 1e-3, random))])
    assert_found(found.bodies, [body], within_m=0.5)
    assert found.bodies[0].length_m is None


@pytest.mark.parametrize(
    ("body", "level_m"),
    [(Body(0, 12, 10, 10, 1e3, 10), 0), (Body(12, 40, 8, 8, 1e3, 8), 50)],
    ids=["shallow", "over the receivers"],
)
def test_a_sphere_larger_than_the_skin_depth_is_placed_by_its_centre(body, level_m):
    random, sea = np.random.default_rng(0), {"layers": [Layer(50, 1)], "receiver_depth_m": level_m}
    snapshot = forward([body], 0.25, frequency_hz=np.geomspace(1, 1e4, 21), **sea)
    (found,) = locate([(0, as_read(snapshot, random_gains(11, random), 1e-3, random))])
    assert_found(found.bodies, [body], within_m=0.8)


def test_a_hull_along_the_line_has_error_bars_that_allow_for_its_ends():
    random = np.random.default_rng(0)
    snapshot = forward([Body(0, 20, 60, 8, 100, 8)], 0.25, frequency_hz=np.geomspace(1, 630, 15))
    ((body,),) = (
        found.bodies for found in locate([(0, as_read(snapshot, random_gains(11, random), 1e-3, random))])
    )
    assert abs(body.depth_m - 20) < 2 * body.depth_sd_m < 10


def test_receivers_moored_at_two_depths_find_a_body_below_them():
    depths_m = np.resize([10.0, 14.0], 11)
    snapshot = forward([Body(8, 35, 10, 8, 10)], layers=[Layer(70, 2)], receiver_depth_m=depths_m)
    (found,) = locate([(0, snapshot)])
    assert [(body.x_m, body.depth_m) for body in found.bodies] == [pytest.approx((8, 35), abs=0.3)]
    assert found.water_depth_m == pytest.approx(70, abs=1)


@pytest.mark.parametrize(
    ("depths_m", "moments"),
    [((10.0,), [[], [Body(8, 25, 10, 8, 50)]]), ((20.0,), [[Body(8, 10, 6, 5, 0.2)]]), ((10.0, 14.0), [[]])],
    ids=["by a body below", "by a body above", "by two depths"],
)
def test_receivers_moored_in_brackish_water_are_told_from_ones_on_mud(depths_m, moments):
    sea = {"layers": [Layer(50, 5)], "receiver_depth_m": np.resize(depths_m, 11)}
    random = np.random.default_rng(0)
    gains = random_gains(11, random)
    *_, found = locate(enumerate(as_read(forward(b, 1.0, **sea), gains, 1e-3, random) for b in moments))
    assert (found.state, found.water_depth_m) == ("locating", pytest.approx(50, abs=1.5))
    assert found.sea_resistivity_ohm_m == pytest.approx(1, rel=0.03)
    assert_found(found.bodies, moments[-1], within_m=0.5)
