import json

import pytest

from halocline.errors import InputError
from halocline.files.geojson import read_coastline, read_zones
from tests.site.drawn import box

SQUARE = (0, 0, 100, 100)


def saved(tmp_path, stored):
    path = tmp_path / "chart.geojson"
    path.write_text(stored if isinstance(stored, str) else json.dumps(stored), "utf-8-sig")
    return path


def test_rules_are_read_as_a_gis_table_saves_them_and_entering_is_the_default(tmp_path):
    features = [
        box(*SQUARE, Name=" Fuel  pier\0", DARK="Yes", **{"Max speed kn": "7,5"}, loiter_s=None, fill="#f00"),
        box(*SQUARE),
        {"type": "Feature", "geometry": None, "properties": {}},
    ]
    pier, plain = read_zones(saved(tmp_path, {"type": "FeatureCollection", "features": features}))
    assert (pier.name, pier.entering, pier.dark, pier.max_speed_kn, pier.loiter_s) == (
        "Fuel pier",
        False,
        True,
        7.5,
        None,
    )
    assert (plain.name, plain.entering, plain.dark) == ("zone 2", True, False)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (box(*SQUARE, max_speed=5), "has 'max_speed'; the rules are"),
        (box(*SQUARE, loiter_s=-1), "loiter_s must be a number above 0"),
        (box(*SQUARE, dark="maybe"), "dark must be true or false"),
        ({"features": [box(*SQUARE, name="a")] * 2}, "names of their own"),
        ({"type": "LineString", "coordinates": [[3, 59], [3, 60]]}, "must be a polygon"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]}, "Self-intersection"),
        ({"type": "Polygon", "coordinates": [[[5e5, 6e6], [5e5, 7e6], [6e5, 6e6]]]}, "WGS 84"),
        ({"features": []}, "holds no shape"),
        ("<kml/>", "is not GeoJSON"),
        ("[" * 100_000, "is not GeoJSON"),
    ],
    ids=range(10),
)
def test_a_bad_zone_file_names_the_cause(tmp_path, stored, cause):
    with pytest.raises(InputError, match=cause):
        read_zones(saved(tmp_path, stored))


def test_a_coastline_is_its_polygons_and_lines(tmp_path):
    lines = {"type": "MultiLineString", "coordinates": [[[3, 59, 0], [3, 60, 0]], [[4, 59, 0], [4, 60, 0]]]}
    features = [
        box(*SQUARE),
        {"type": "Feature", "geometry": lines},
        {"type": "Point", "coordinates": [3, 59]},
    ]
    shapes = read_coastline(saved(tmp_path, {"features": features}))
    assert [shape["type"] for shape in shapes] == ["Polygon", "LineString", "LineString"]
