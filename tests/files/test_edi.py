import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

from halocline.errors import InputError
from halocline.files.soundings import read_soundings
from tests.files.edi_files import (
    EAST_M,
    FREQUENCY_HZ,
    NORTH_M,
    impedance_blocks,
    write_edi,
    write_profile,
    write_spectra,
)

REAL = Path(importlib.util.find_spec("mt_metadata").origin).parent / "data" / "transfer_functions"


def read(paths, component="tm"):
    [(_, snapshot)] = read_soundings(paths, component=component)
    return snapshot


def block(path, name):
    return np.array(re.search(rf">{name} .*\n([^>]*)", path.read_text())[1].split(), dtype=float)


@pytest.mark.parametrize("line_deg", [0, 60, 90, 135])
@pytest.mark.parametrize("axes_deg", [0, np.linspace(-70, 40, 16)])
@pytest.mark.parametrize("order", [1, -1])
def test_stations_fall_on_their_line_and_tm_turns_to_it(tmp_path, line_deg, axes_deg, order):
    snapshot = read(write_profile(tmp_path, line_deg, axes_deg, FREQUENCY_HZ[::order]))
    np.testing.assert_allclose(snapshot.receiver_x_m, [0, 1000, 2500, 4000], atol=0.1)
    np.testing.assert_allclose(snapshot.frequency_hz, FREQUENCY_HZ[::-1], rtol=1e-6)
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m.T, [[50, 60, 75, 90]] * 16, rtol=1e-4)
    np.testing.assert_allclose(snapshot.phase_deg, 50, atol=1e-3)


@pytest.mark.parametrize(("component", "phase_deg"), [("te", 30), ("xy", 30), ("yx", 50)])
def test_the_user_may_choose_the_component(tmp_path, component, phase_deg):
    np.testing.assert_allclose(read(write_profile(tmp_path, 90), component).phase_deg, phase_deg, atol=1e-3)


def test_frequency_lists_merge_and_empty_values_stay_empty(tmp_path):
    west = impedance_blocks(10, frequency_hz=np.array([100, 31.62278, 10]))
    east = impedance_blocks(20, frequency_hz=np.array([1, 10, 31.6]))
    west["ZYXI"][0] = west["ZXYR"][1] = 1e32
    snapshot = read(
        [write_edi(tmp_path / "w.edi", 50, 8.0, west), write_edi(tmp_path / "e.edi", 50, 8.1, east)]
    )
    np.testing.assert_allclose(snapshot.frequency_hz, [1, 10, 31.6, 100])
    expected = [[np.nan, 10, 10, np.nan], [20, 20, 20, np.nan]]
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m, expected, rtol=1e-5)


@pytest.mark.parametrize("longitudes", [("-0:00:36", "0:00:36"), ("179:59:24", "-179:59:24")])
def test_a_line_may_cross_greenwich_or_the_date_line(tmp_path, longitudes):
    paths = [
        write_edi(tmp_path / f"s{n}.edi", 0.01, at, impedance_blocks(10)) for n, at in enumerate(longitudes)
    ]
    np.testing.assert_allclose(read(paths).receiver_x_m, [0, 0.02 * EAST_M], atol=0.1)


def test_impedances_in_ohms_and_with_the_other_time_factor_read_the_same(tmp_path):
    blocks = impedance_blocks(10, line_deg=0)
    blocks |= {
        f"ZXY{part}": blocks[f"ZXY{part}"] * sign * 4e-4 * np.pi for part, sign in (("R", 1), ("I", -1))
    }
    snapshot = read([write_edi(tmp_path / "s.edi", 1, 1, blocks, "UNITS=Ohm")])
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m, 10, rtol=1e-5)
    np.testing.assert_allclose(snapshot.phase_deg, 50, atol=1e-3)


def test_resistivity_and_third_quadrant_phase_blocks_stand_in_for_impedances(tmp_path):
    blocks = {"FREQ": [10, 1], "RHOYX": [7, 8], "PHSYX": [-130, -140]}
    snapshot = read([write_edi(tmp_path / "s.edi", 1, 1, blocks)], "yx")
    np.testing.assert_allclose(
        [*snapshot.apparent_resistivity_ohm_m, *snapshot.phase_deg], [[8, 7], [40, 50]]
    )


@pytest.mark.parametrize(("component", "turn_deg"), [("xy", 0), ("yx", 180)])
def test_real_impedances_give_the_resistivities_and_phases_stored_beside_them(component, turn_deg):
    path = REAL / "tf_edi_cgg.edi"
    snapshot = read([path], component)
    resistivity, phase_deg = (block(path, name + component.upper())[::-1] for name in ("RHO", "PHS"))
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m[0], resistivity, rtol=1e-4)
    np.testing.assert_allclose(snapshot.phase_deg[0], phase_deg + turn_deg, atol=1e-2)


def test_real_spectra_turn_by_their_own_angle(tmp_path):
    """The line runs along the spectra's x axis, 107° from north."""
    spectra = REAL / "tf_edi_spectra_in.edi"
    place = (
        35.55 + 0.01 * np.cos(np.radians(107)) / 110.95,
        -106.283333 + 0.01 * np.sin(np.radians(107)) / 90.67,
    )
    profile = read([spectra, write_edi(tmp_path / "s.edi", *place, impedance_blocks(10))])
    along = profile.phase_deg[0][np.isfinite(profile.phase_deg[0])]
    np.testing.assert_allclose(along, read([spectra], "xy").phase_deg[0], atol=0.3)


def test_every_real_file_reads_in_silence(capfd):
    paths = sorted(REAL.glob("*.edi"))
    assert len(paths) > 5
    for path in paths:
        assert 10 < np.nanmedian(read([path]).phase_deg) < 80
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("pattern", "written"),
    [
        (r"DATAID=.*", 'DATAID="Site 12/b (süd)"'),
        (r" // ", "//"),
        (r"(E[-+]\d\d) ", r"\1, "),
        (r"(?<=\d)E(?=[-+]\d\d[ \n])(?!\+32)", "D"),
        (r"(?<=\d) -", "-"),
        (r"(?<=\d)\.(?=\d{6})", ","),
    ],
    ids=["odd name", "no space", "commas", "Fortran exponents", "full fields", "decimal commas"],
)
def test_other_programs_spellings_read_the_same(tmp_path, pattern, written):
    paths = write_profile(tmp_path)
    plain = read(paths)
    paths[0].write_text(re.sub(pattern, written, paths[0].read_text()), encoding="utf-8")
    np.testing.assert_equal(vars(read(paths)), vars(plain))


@pytest.mark.parametrize("longitude", ["-0:00:36", "0.01 W", "0:00.6W", "359.99"])
def test_a_position_reads_in_any_usual_form(tmp_path, longitude):
    paths = [
        write_edi(tmp_path / f"{ohm_m}.edi", "0:00:01N", place, impedance_blocks(ohm_m))
        for ohm_m, place in ((20, 0.01), (10, longitude))
    ]
    profile = read(paths)
    np.testing.assert_allclose(profile.receiver_x_m, [0, 2226.39], atol=0.1)
    np.testing.assert_allclose(profile.apparent_resistivity_ohm_m[:, 0], [10, 20], rtol=1e-4)


@pytest.mark.parametrize(
    ("place", "cause"), [("", "has no position"), ("north", "LAT=north is not an angle")]
)
def test_a_station_without_a_position_is_named(tmp_path, place, cause):
    lost = write_edi(tmp_path / "lost.edi", place, place, impedance_blocks(10))
    with pytest.raises(InputError, match=f"lost.edi.*{cause}"):
        read([*write_profile(tmp_path), lost])


def test_bad_files_name_the_cause(tmp_path):
    first, *_ = write_profile(tmp_path)
    (tmp_path / "cut.edi").write_text(first.read_text()[:900])
    (tmp_path / "empty.edi").touch()
    for paths, cause in [
        ([first, first], "same place"),
        ([tmp_path / "cut.edi"], "cut short"),
        ([tmp_path / "empty.edi"], "no >FREQ"),
        ([tmp_path / "absent.edi"], "No such file"),
        ([first, tmp_path / "table.csv"], "one kind"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(paths)


@pytest.mark.parametrize("name", ["tf_edi_spectra_in", "tf_edi_phoenix", "tf_edi_quantec", "tf_edi_metronix"])
def test_real_files_read_as_mt_metadata_reads_them(name):
    from mt_metadata.transfer_functions.io.edi import EDI

    peer = EDI(REAL / f"{name}.edi")
    expected = (0.2 * abs(peer.z[:, 0, 1]) ** 2 / peer.frequency)[np.argsort(peer.frequency)]
    np.testing.assert_allclose(
        read([REAL / f"{name}.edi"], "xy").apparent_resistivity_ohm_m[0], expected, rtol=1e-4
    )


@pytest.mark.parametrize(
    "channels", ["HX HY EX EY", "EX EY HX HY", "HX HY EX EY RRHX RRHY", "EY EX HZ HY HX HX HY"]
)
def test_cross_spectra_read_in_any_order_of_channels(tmp_path, channels):
    snapshot = read([write_spectra(tmp_path / "s.edi", channels.split())], "xy")
    np.testing.assert_allclose(snapshot.apparent_resistivity_ohm_m, 10, rtol=1e-4)
    np.testing.assert_allclose(snapshot.phase_deg, 50, atol=1e-2)


@pytest.mark.parametrize(("rotation", "phase_deg"), [(" ROT=NONE", 50), ("", 50), (" ROT=NORTH", 30)])
def test_an_impedance_that_is_not_rotated_lies_along_its_sensors(tmp_path, rotation, phase_deg):
    blocks = {
        name + rotation * (name != "FREQ"): v
        for name, v in impedance_blocks(10, 90, 90).items()
        if name != "ZROT"
    }
    paths = [write_edi(tmp_path / f"{east}.edi", 1, east, blocks) for east in (1, 1.01)]
    for path in paths:
        path.write_text(path.read_text().replace("MAXCHAN=4", ">HMEAS ID=1 CHTYPE=HX AZM= 90."))
    np.testing.assert_allclose(read(paths).phase_deg, phase_deg, atol=1e-3)


@pytest.mark.parametrize(
    ("header", "depth_m"), [("ELEV=-50", 50), ("ELEV=12", 0), ("ELEV=-100\nUNITS=FT", 30.48)]
)
def test_a_negative_elevation_is_a_depth(tmp_path, header, depth_m):
    snapshot = read([write_edi(tmp_path / "s.edi", "00:00: 0.00", 1, impedance_blocks(10), header)])
    assert snapshot.receiver_depth_m == pytest.approx([depth_m])


def test_declared_variances_turn_with_the_impedance(tmp_path):
    blocks = impedance_blocks(10)
    size = np.hypot(blocks["ZYXR"], blocks["ZYXI"])
    blocks |= {f"Z{name}.VAR": (share * size) ** 2 for name, share in {"XY": 0.5, "YX": 0.02}.items()}
    paths = [write_edi(tmp_path / f"{east}.edi", 1, east, blocks) for east in (1, 1.01)]
    np.testing.assert_allclose(read(paths).relative_error, 0.02, rtol=1e-4)


def test_the_sign_of_time_is_decided_once_for_a_survey_and_doubted_aloud(tmp_path):
    paths, notes = write_profile(tmp_path, 90), []
    odd = {name: -values if name.endswith("I") else values for name, values in impedance_blocks(10).items()}
    read_soundings(paths, notes=notes)
    assert not notes
    [(_, snapshot)] = read_soundings([*paths, write_edi(tmp_path / "odd.edi", 0.1, 19.99, odd)], notes=notes)
    np.testing.assert_allclose(snapshot.phase_deg[:, 0], [130, 50, 50, 50, 50], atol=1e-3)
    assert "sign of time is doubtful" in notes[0]
    assert "odd.edi" in notes[0]


def test_stations_on_several_lines_keep_their_y(tmp_path):
    places_m = [(x_m, y_m) for x_m in (0, 20, 40, 60) for y_m in (0, 25)]
    paths = [
        write_edi(
            tmp_path / f"{x_m}-{y_m}.edi", 0.01 + y_m / NORTH_M, 1 + x_m / EAST_M, impedance_blocks(10 + y_m)
        )
        for x_m, y_m in places_m
    ]
    snapshot = read(paths)
    np.testing.assert_allclose(
        snapshot.apparent_resistivity_ohm_m[:, 0], 10 + snapshot.receiver_y_m, atol=0.01
    )
    assert sorted(map(tuple, snapshot.receivers_m[:, :2].round(1))) == places_m


def test_a_file_with_phases_alone_names_what_it_lacks(tmp_path):
    with pytest.raises(InputError, match="no >RHOXY"):
        read([write_edi(tmp_path / "s.edi", 1, 1, {"FREQ": [10, 1], "PHSXY": [40, 50]})])
