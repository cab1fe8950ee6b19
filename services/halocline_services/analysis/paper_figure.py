"""The EM paper's figures: data and SOM units in three panels, and who reads the bodies' places better."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from halocline.arrays import Floats
from halocline.em import Body, Snapshot
from halocline.em.locating import LocatedBody, locate
from halocline.files.outputs import Outputs
from halocline.maps import SelfOrganizingMap
from halocline.maps.sounding_features import SoundingFeatures

X, DEPTH, RESISTIVITY, PHASE = range(4)
PANELS = {RESISTIVITY: "apparent resistivity (Ωm)", X: "position (m)", DEPTH: "skin depth (m)"}
TRUTH, SOM, LOCATOR, DATA = "#009e73", "#000000", "#d55e00", "#b8b8b8"
COLUMNS = [
    "time_s",
    "body",
    *(f"{reader}_{axis}_m" for reader in ("true", "som", "locator") for axis in ("x", "depth")),
]


@dataclass(frozen=True)
class Moment:
    time_s: float
    truth: dict[str, Body]
    """By contrast, `conductive` or `resistive`."""
    data: Floats
    units: Floats
    """Both (points, 4): x, skin depth, apparent resistivity and phase."""
    located: list[LocatedBody]

    @property
    def som_reading(self) -> tuple[str, float, float]:
        """The paper's reading by eye, as a rule: the contrast, x and depth of the unit furthest from 45°."""
        unit = self.units[np.argmax(abs(self.units[:, PHASE] - 45))]
        return "conductive" if unit[PHASE] > 45 else "resistive", unit[X], unit[DEPTH]


def study(
    snapshots: Sequence[tuple[float, Snapshot]], truths: Sequence[dict[str, Body]], seed: int
) -> list[Moment]:
    """A new map for each snapshot, by the paper's sequential rule; one locator for them all."""
    moments = []
    for (time_s, snapshot), truth, outcome in zip(snapshots, truths, locate(snapshots), strict=True):
        features = SoundingFeatures.of(snapshot)
        som = SelfOrganizingMap(10, 10, rule="sequential", sigma_end=0, random_state=seed).fit(
            features.points
        )
        units = features.physical(som.weights_.reshape(-1, 4))
        moments.append(Moment(time_s, truth, features.physical(features.points), units, outcome.bodies))
    return moments


def positions(moments: Sequence[Moment]) -> list[list[str]]:
    """Rows under `COLUMNS`. A reader that does not see a body leaves its cells empty."""
    rows = []
    for moment in moments:
        contrast_read, *som_m = moment.som_reading
        for contrast, body in moment.truth.items():
            found = [(other.x_m, other.depth_m) for other in moment.located if other.contrast == contrast]
            true_m = body.x_m, body.depth_m
            readings = (
                true_m,
                som_m if contrast == contrast_read else None,
                min(found, key=lambda place_m: math.dist(place_m, true_m), default=None),
            )
            cells = [f"{place_m[axis]:z.1f}" if place_m else "" for place_m in readings for axis in (0, 1)]
            rows.append([f"{moment.time_s:g}", contrast, *cells])
    return rows


def write_figures(folder: Path, moments: Sequence[Moment]) -> list[Path]:
    figures = {f"t{moment.time_s:03.0f}.png": _panels([moment]) for moment in moments}
    figures |= {"all.png": _panels(moments), "positions.png": _tracks(moments)}
    with Outputs("paper-figure") as outputs:
        for name, figure in figures.items():
            figure.savefig(outputs.stage(folder / name), dpi=90)
        with outputs.stage(folder / "positions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([COLUMNS, *positions(moments)])
    return [folder / name for name in (*figures, "positions.csv")]


def _panels(moments: Sequence[Moment]) -> Figure:
    figure = Figure((11, 1.2 + 2.1 * len(moments)), layout="constrained")
    rows = figure.subplots(len(moments), 3, sharey="row", squeeze=False)
    for moment, row in zip(moments, rows, strict=True):
        row[0].set_ylabel(f"t = {moment.time_s:g} s\nphase (°)")
        for axes, (feature, label) in zip(row, PANELS.items(), strict=True):
            axes.plot(*moment.data[:, [feature, PHASE]].T, "o", color=DATA, markersize=3, label="data")
            axes.plot(*moment.units[:, [feature, PHASE]].T, "^", color=SOM, markersize=3, label="SOM units")
            axes.ticklabel_format(useOffset=False)
            axes.locator_params("x", nbins=4 if feature == RESISTIVITY else 6)
            axes.set_xlabel(label if moment is moments[-1] else "")
            if feature != RESISTIVITY:
                _mark_bodies(axes, moment, feature)
    _legend(figure)
    return figure


def _mark_bodies(axes: Axes, moment: Moment, feature: int) -> None:
    for body in moment.truth.values():
        span_m = (body.left_m, body.right_m) if feature == X else (body.top_m, body.bottom_m)
        axes.axvspan(*span_m, color=TRUTH, alpha=0.25, linewidth=0, label="true bodies")
    for found in moment.located:
        axes.axvline(
            found.x_m if feature == X else found.depth_m, color=LOCATOR, linewidth=1, label="locator"
        )


def _tracks(moments: Sequence[Moment]) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    times_s = [moment.time_s for moment in moments]
    for axes, name, place in zip(figure.subplots(1, 2), ("x_m", "depth_m"), (1, 2), strict=True):
        for contrast in moments[0].truth:
            true_m = [getattr(moment.truth[contrast], name) for moment in moments]
            axes.plot(times_s, true_m, color=TRUTH, label="true bodies")
        axes.plot(
            times_s, [moment.som_reading[place] for moment in moments], "^", color=SOM, label="SOM reading"
        )
        for moment in moments:
            for found in moment.located:
                sd_m = getattr(found, name.replace("_m", "_sd_m"))
                axes.errorbar(
                    moment.time_s,
                    getattr(found, name),
                    2 * sd_m,
                    fmt=".",
                    color=LOCATOR,
                    label="locator, ±2 sd",
                )
        axes.set(xlabel="time (s)", ylabel="position (m)" if name == "x_m" else "depth (m)")
    figure.axes[1].invert_yaxis()
    _legend(figure)
    return figure


def _legend(figure: Figure) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=4, frameon=False)
