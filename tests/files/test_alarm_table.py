import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from halocline.files.alarm_table import alarms_csv


def test_numbers_stay_numbers_and_absent_keys_are_empty():
    event = {"id": "a-1", "x_m": -25.5, "bearing_deg": None, "tonals_hz": [50.5, 101.0]}
    (row,) = csv.DictReader(io.StringIO(alarms_csv([event])))
    assert [row[key] for key in ("x_m", "bearing_deg", "depth_m", "tonals_hz")] == [
        "-25.5",
        "",
        "",
        "50.5 | 101",
    ]


@given(st.text('=+-@;,"\t\r\n\0\x1b a1', max_size=8))
@example("=1+1")
@example("a;=1+1")
def test_no_cell_starts_a_formula_whichever_separator_a_spreadsheet_expects(text):
    table = alarms_csv([{"sensor": text, "notes": [{"time": "", "text": text}]}])
    assert not {"\0", "\x1b"} & set(table)
    for separator in ",;":
        _, row = csv.reader(io.StringIO(table), delimiter=separator)
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
