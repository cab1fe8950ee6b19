import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline.errors import InputError
from halocline.files.table import read_columns


def read(folder, text, encoding="utf-8", **options):
    path = folder / "table.csv"
    path.write_bytes(text.encode(encoding))
    return read_columns(path, ["x_m", "y_m"], **options)


@pytest.mark.parametrize(
    "text",
    [
        "x_m,y_m\n-1.5,2000\n0.25,3\n",
        "\ufeffX_M,Y_M\r\n-1.5,2000\r\n0.25,3",
        "x_m,y_m\r-1.5,2e3\r0.25,3\r",
        "sep=;\nx_m;y_m\n-1,5;2.000\n0,25;3\n",
        'x_m,y_m\n"-1,5",2000\n"0,25",3\n',
        'x_m,y_m\n-1.5,"2,000"\n0.25,3\n',
        "Positions x_m and y_m\n\n,Y (m),X (m),note\n,2000,−1.5,bow\n,,,\n,3,0.25\n\n",
        "x_m\ty_m\n-1,5\t2\u00a0000\n0,25\t3\n",
        "# x_m  y_m\n  -1.5   2000\n# aft\n   0.25  3  \n",
        "x_m,y_m\n[m],(m)\n-1.5,2000\n0.25,3\n",
        "x_m, y_m,\n-1.5, 2000,\nx_m, y_m,\n0.25, 3,\n",
    ],
)
def test_every_way_of_saving_a_table_reads_the_same(tmp_path, text):
    columns = read(tmp_path, text)
    assert columns["x_m"].tolist() == [-1.5, 0.25]
    assert columns["y_m"].tolist() == [2000, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column x_m, y_m"),
        ("x_m,z_m\n1,2\n", "no column y_m"),
        ("x_m,y_m\n", "no rows"),
        ("x_m,y_m,x_m\n1,2,3\n", "two columns named x_m"),
        ("x_m,y_m\n1,5,2,5\n", "line 2 has 4 cells"),
        ("x_m,y_m\n1,2\n3,\n", "line 3: y_m is empty"),
        ("x_m,y_m\n1,two\n", "line 2: y_m is 'two'"),
        ("x_m,y_m\nkm,km\n1,2\n", "line 2: x_m is 'km'"),
        ("x_m,y_m\n#REF!,1\n1,2\n", "line 2: x_m is '#REF!'"),
        ("x_m,y_m\n1,inf\n", "line 2: y_m is 'inf'"),
        ("x_m;y_m\n1,250;2\n", "line 2: 1,250 may have"),
        ("x_m;y_m\n1,5;2.5\n", "line 2: y_m is '2.5'"),
    ],
)
def test_a_bad_or_ambiguous_table_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_utf_16_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, "x_m,y_m\n1,2\n", "utf-16")


def test_empty_cells_are_nan_where_allowed_and_an_empty_optional_column_is_absent(tmp_path):
    columns = read(tmp_path, "x_m,y_m,z_m\n1,,\n2,#N/A,\n3,4,\n", optional=["z_m"], may_be_empty=["y_m"])
    np.testing.assert_equal(columns, {"x_m": [1, 2, 3], "y_m": [np.nan, np.nan, 4]})


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=20), st.sampled_from(".,"))
def test_numbers_survive_either_decimal_mark(tmp_path_factory, numbers, mark):
    text = "x_m;y_m\n0.5;0\n" + "".join(f"{number!r};0\n" for number in numbers)
    assert read(tmp_path_factory.mktemp("table"), text.replace(".", mark))["x_m"].tolist() == [0.5, *numbers]


@pytest.mark.parametrize("last_note", ["", 'deep"'], ids=["never closed", "closed by a later one"])
def test_a_quote_that_swallows_rows_is_refused_with_its_line(tmp_path, last_note):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read(tmp_path, f'x_m,y_m,note\n0,0,\n1,0,"bent\n2,0,\n3,0,{last_note}\n')


def test_a_note_may_run_over_lines_and_later_lines_keep_their_numbers(tmp_path):
    text = 'x_m,y_m,note\n0,0,"moved,\nby 2"\n1,5,\n'
    assert read(tmp_path, text)["y_m"].tolist() == [0, 5]
    with pytest.raises(InputError, match="line 5: y_m"):
        read(tmp_path, text + "2,far,\n")
