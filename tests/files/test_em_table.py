import numpy as np
import pytest

from halocline.em import Body, forward
from halocline.errors import InputError
from halocline.files.em_table import READINGS, write_table
from halocline.files.soundings import read_soundings

HEADER = "x_m,frequency_hz,apparent_resistivity_ohm_m,phase_deg"


def read(folder, *texts):
    paths = [folder / f"{index}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return read_soundings(paths)


def test_a_written_table_reads_back_with_its_rows_in_any_order(tmp_path):
    snapshots = [(1.8e9 + step / 4, forward([Body(0, 20 + step, 5, 8, 10)])) for step in range(2)]
    write_table(tmp_path / "table.csv", snapshots)
    header, *rows = (tmp_path / "table.csv").read_text().splitlines()
    shuffled = read(tmp_path, "\n".join([header, *np.random.default_rng(0).permutation(rows)]))
    for (time_s, snapshot), (read_s, read_back) in zip(snapshots, shuffled, strict=True):
        assert read_s == time_s
        for name, values in vars(snapshot).items():
            assert getattr(read_back, name) == (None if values is None else pytest.approx(values, rel=1e-7))


def test_absent_rows_empty_cells_and_no_value_marks_are_missing(tmp_path):
    [(time_s, snapshot)] = read(tmp_path, f"{HEADER}\n5,10,2,\n5,1,-999,40\n0,1,3,41\n0,1,3,41\n")
    assert time_s == 0
    np.testing.assert_equal(snapshot.apparent_resistivity_ohm_m, [[3, np.nan], [np.nan, 2]])
    np.testing.assert_equal(snapshot.phase_deg, [[41, np.nan], [40, np.nan]])


@pytest.mark.parametrize("phases", [(40, 52), (-140, -128), (220, 232), (-40, -52), (140, 128), (40, -128)])
def test_every_phase_convention_comes_out_around_45_degrees(tmp_path, phases):
    [(_, snapshot)] = read(tmp_path, "{}\n0,1,1,{}\n0,2,1,{}\n".format(HEADER, *phases))
    np.testing.assert_allclose(snapshot.phase_deg, [[40, 52]])


def test_tables_merge_by_time_and_keep_one_grid(tmp_path):
    late, early = f"time_s,{HEADER}\n9,0,1,1,45\n", f"{HEADER},time_s\n0,1,1,45,3\n10,1,2,45,3\n"
    (first_s, _), (last_s, last) = read(tmp_path, late, early)
    assert (first_s, last_s) == (3, 9)
    np.testing.assert_equal(last.apparent_resistivity_ohm_m, [[1], [np.nan]])


def test_a_towed_receiver_keeps_its_own_place_in_each_snapshot(tmp_path):
    rows = "".join(f"{step},{10 * step},1,1,45\n" for step in range(9))
    places = [snapshot.receiver_x_m.tolist() for _, snapshot in read(tmp_path, f"time_s,{HEADER}\n{rows}")]
    assert places == [[10 * step] for step in range(9)]


def test_receivers_have_their_depths(tmp_path):
    [(_, snapshot)] = read(tmp_path, f"{HEADER},receiver_depth_m\n10,1,1,45,7\n0,1,1,45,3\n")
    assert snapshot.receiver_depth_m.tolist() == [3, 7]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,1,1,45\n0,1,2,45", "two different readings for x = 0 m, 1 Hz"),
        ("0,0,1,45", "frequency_hz is 0"),
        ("0,1,-0.7,45", "apparent_resistivity_ohm_m is -0.7"),
        ("0,1,1,785", "phase_deg is 785"),
        ("0,1,,", "every reading is empty"),
    ],
)
def test_an_impossible_table_names_the_cause(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"{HEADER}\n{rows}\n")


def test_a_grid_keeps_its_y_its_errors_and_its_bathymetry(tmp_path):
    rows = "0,1,1,45,20,0.01,52\n0,1,2,45,-20,,48\n"
    [(_, snapshot)] = read(tmp_path, f"{HEADER},Y (m),relative_error,water_depth_m\n{rows}")
    write_table(tmp_path / "again.csv", [(0, snapshot)])
    for each in snapshot, read_soundings([tmp_path / "again.csv"])[0][1]:
        assert each.receiver_y_m.tolist() == [-20, 20]
        assert each.water_depth_m.tolist() == [48, 52]
        np.testing.assert_equal(each.relative_error, [[np.nan], [0.01]])


@pytest.mark.parametrize(("given", "lacking"), [READINGS, READINGS[::-1]])
def test_a_table_with_one_kind_of_reading_names_the_other(tmp_path, given, lacking):
    (path := tmp_path / "line.csv").write_text(f"x_m,frequency_hz,{given}\n0,1,45\n")
    read_soundings([path], notes=(notes := []))
    assert f"has no {lacking}" in notes[0]
