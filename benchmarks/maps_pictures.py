"""Draws the pictures of docs/maps.md: `python -m benchmarks.maps_pictures`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from benchmarks.maps_neuroscale import serve
from benchmarks.maps_scenes import RATE_HZ, intermittent_seconds
from benchmarks.maps_som import em_points
from halocline.maps import NeuroScale, SelfOrganizingMap, stress
from halocline_simulators.em import load_scene

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def som_picture() -> Figure:
    figure = Figure((10, 3.3), layout="constrained")
    *snapshots, digits_axes = figure.subplots(1, 3)
    som, panels = SelfOrganizingMap(), dict(zip((0, 150), snapshots, strict=True))
    for second, points in enumerate(em_points(load_scene(), 151)):
        som.partial_fit(points)
        if axes := panels.get(second):
            axes.scatter(*points[:, [0, 2]].T, s=3, color="0.7")
            for lines in (som.weights_, som.weights_.swapaxes(0, 1)):
                axes.plot(lines[..., 0], lines[..., 2], ".-", color="tab:blue", linewidth=0.6, markersize=4)
            axes.set(title=f"EM feed at {second} s", xlabel="position, scaled", ylabel="resistivity, scaled")
    digits, labels = load_digits(return_X_y=True)
    som = SelfOrganizingMap(14, 14, sigma_end=0.7).fit(digits)
    digits_axes.imshow(som.u_matrix(), cmap="Greys", alpha=0.7)
    winners = som.predict(digits)
    for unit in np.unique(winners):
        row, column = divmod(unit, 14)
        digits_axes.text(
            column, row, np.bincount(labels[winners == unit]).argmax(), ha="center", va="center", size=7
        )
    digits_axes.set(title="Digits on the U-matrix", xticks=[], yticks=[])
    return figure


def neuroscale_picture() -> Figure:
    figure = Figure((10, 3.3), layout="constrained")
    *maps, novelty_axes = figure.subplots(1, 3, width_ratios=[1, 1, 1.4])
    seen, unseen, _, labels = train_test_split(*load_digits(return_X_y=True), random_state=0)
    for axes, model in zip(maps, (PCA(2), NeuroScale(2, random_state=0)), strict=True):
        images = model.fit(seen).transform(unseen)
        axes.scatter(*images.T, c=labels, cmap="tab10", s=7)
        title = f"{type(model).__name__}: stress {stress(unseen, images):.3f}"
        axes.set(title=title, xticks=[], yticks=[])
    seconds, sounding = intermittent_seconds(0, 30)
    pictures = serve(seconds, "euclidean")[0][-15:]
    novelty = np.concatenate([each.novelty for each in pictures])[::32]
    time_s, on = np.arange(len(novelty)) * 32 / RATE_HZ, sounding[-15:].ravel()[::32]
    novelty_axes.fill_between(time_s, novelty.max(), where=on, color="moccasin", label="a target sounds")
    novelty_axes.plot(time_s, novelty, linewidth=0.8)
    novelty_axes.axhline(pictures[0].novelty_threshold, color="0.3", linestyle="--", label="threshold")
    novelty_axes.set(title="Novelty, simulated sonar", xlabel="time, s")
    novelty_axes.legend(loc="upper center", fontsize=8)
    return figure


if __name__ == "__main__":
    som_picture().savefig(IMAGES / "maps-som.png", dpi=90)
    neuroscale_picture().savefig(IMAGES / "maps-neuroscale.png", dpi=90)
