import pytest

from halocline.errors import InputError
from halocline.files.array_file import read_array_file
from halocline_services.settings import load_settings


@pytest.mark.parametrize(
    "text", ["x_m, y_m\n0,1.5\n-2,0\n", "\ufeffPier\r\nname;Y (m);X (m)\r\na;1,5;0\r\nb;0;-2\r\n"]
)
def test_positions_come_in_the_order_of_the_rows(tmp_path, text):
    (path := tmp_path / "array.csv").write_bytes(text.encode())
    assert read_array_file(path) == ((0, 1.5), (-2, 0))


def test_a_variable_may_name_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "array.csv").write_text("x_m,y_m\n0,0\n1,0\n")
    monkeypatch.setenv("HALOCLINE_ARRAY", str(path))
    assert load_settings().for_sensor("pier").array == ((0, 0), (1, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x_m\n1\n", "y_m"), ("x_m,y_m\n" + "0,0\n" * 257, "limit of 256"), ("x_m,y_m\n1e300,0\n", "less than")],
    ids=["no y", "too many", "too far"],
)
def test_a_bad_array_file_is_a_bad_setting_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "array.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(array=path)
