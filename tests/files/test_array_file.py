import pytest

from halocline.errors import InputError
from halocline.files.array_file import read_array_file
from halocline_services.settings import load_settings


@pytest.mark.parametrize(
    "text", ["x_m, y_m\n0,1.5\n-2,0\n", "\ufeffPier\r\nname;Y (m);X (m)\r\na;1,5;0\r\nb;0;-2\r\n"]
)
def test_positions_come_in_the_order_of_the_rows(tmp_path, text):
    (path := tmp_path / "array.csv").write_bytes(text.encode())
    assert read_array_file(path) == ((0, 1.5, 0), (-2, 0, 0))


@pytest.mark.parametrize(
    "text",
    [
        "x_m,y_m,depth_m\n0,1,20\n2,3,21.5\n",
        "name,X,Y,Z\nH 0,0,1,-20\nH 1,2,3,-21.5\n",
        "x y z\n0 1 -20\n2 3 -21.5\n",
        "channel,x_m,y_m,z_m,depth_m\n1,2,3,-21.5,31.5\n0,0,1,-20,30\n",
        "Channel;x;y;Depth (m)\n2;2;3;21,5\n1;0;1;20\n",
    ],
)
def test_z_is_up_and_the_channel_column_gives_the_order(tmp_path, caplog, text):
    (path := tmp_path / "array.csv").write_text(text)
    assert read_array_file(path) == ((0, 1, -20), (2, 3, -21.5))
    assert not caplog.records


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("depth_ft", ("3", "4"), "depth_ft would be ignored"),
        ("Height (m)", ("3", "4"), "height_m would be ignored"),
        ("polarity", ("1", "-1"), "polarity would be ignored"),
        ("hydrophone", ("2", "1"), "hydrophone numbers the rows in another order"),
        ("channel", ("1", "1"), "each of the 2 channels once"),
        ("channel", ("2", "3"), "from 0 or 1"),
        ("z_m", ("2", ""), "z_m is empty"),
        ("z_m,depth_m", ("1,1", "2,2"), "disagree"),
    ],
)
def test_no_column_that_changes_the_meaning_is_ignored(tmp_path, header, cells, cause):
    (path := tmp_path / "array.csv").write_text(f"x_m,y_m,{header}\n0,0,{cells[0]}\n1,0,{cells[1]}\n")
    with pytest.raises(InputError, match=cause):
        read_array_file(path)


def test_any_other_column_is_named_as_unused(tmp_path, caplog):
    (path := tmp_path / "array.csv").write_text("x_m,y_m,sensitivity_db\n0,0,-170\n1,0,-171\n")
    assert len(read_array_file(path)) == 2
    assert "sensitivity_db is not used" in caplog.text


def test_a_variable_may_name_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "array.csv").write_text("x_m,y_m\n0,0\n1,0\n")
    monkeypatch.setenv("HALOCLINE_ARRAY", str(path))
    assert load_settings().for_sensor("pier").array == ((0, 0, 0), (1, 0, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x_m\n1\n", "y_m"), ("x_m,y_m\n" + "0,0\n" * 257, "limit of 256"), ("x_m,y_m\n1e300,0\n", "less than")],
    ids=["no y", "too many", "too far"],
)
def test_a_bad_array_file_is_a_bad_setting_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "array.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(array=path)


def test_a_last_column_with_no_name_may_be_missing_from_a_row(tmp_path):
    (path := tmp_path / "array.csv").write_text("x_m,y_m,\n0,0,first\n1.5,0\n")
    assert read_array_file(path) == ((0, 0, 0), (1.5, 0, 0))
