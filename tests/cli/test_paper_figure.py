import csv

import pytest
from matplotlib.image import imread

from halocline_services.cli.commands.paper_figure import paper_figure


def test_the_papers_panels_are_drawn_and_both_readers_find_the_resistor_at_60_m(tmp_path, capsys):
    paper_figure(out=tmp_path)
    assert len(list(tmp_path.glob("t*.png"))) == 9
    assert imread(tmp_path / "t120.png").std() > 0.05
    with (tmp_path / "positions.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if (row["time_s"], row["body"]) == ("120", "resistive"))
    for reader, error_m in (("true", 0), ("locator", 1), ("som", 20)):
        assert (float(row[f"{reader}_x_m"]), float(row[f"{reader}_depth_m"])) == pytest.approx(
            (-25, 60), abs=error_m
        )
    assert row["som_depth_m"] in capsys.readouterr().out
