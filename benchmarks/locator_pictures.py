"""Draws the pictures of docs/em-locator.md: `python -m benchmarks.locator_pictures`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks.locator import SEED, paper_tracks
from benchmarks.locator_scenes import SeaScene
from halocline.em import PAPER_RECEIVER_X_M, Body, Layer
from halocline.em.locating import locate

IMAGES = Path(__file__).parents[1] / "docs" / "images"
COLOURS = {"conductive": "tab:blue", "resistive": "tab:red"}


def draw_tracks() -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    depth, depth_error, x_error = figure.subplots(1, 3)
    seconds = paper_tracks(SEED, 0)
    for contrast, x_m, start_m, speed_m_s in (("conductive", 0, 20, 1), ("resistive", -25, 180, -1)):
        times_s, found_x_m, found_m, x_sd_m, depth_sd_m = np.transpose(
            [
                (second, body.x_m, body.depth_m, body.x_sd_m, body.depth_sd_m)
                for second, bodies in enumerate(seconds)
                for body in bodies
                if body.contrast == contrast
            ]
        )
        colour = COLOURS[contrast]
        depth.plot([0, 120], [start_m, start_m + 120 * speed_m_s], "k:", linewidth=1)
        depth.plot(times_s, found_m, color=colour, label=contrast)
        errors = (
            (depth_error, found_m - start_m - speed_m_s * times_s, depth_sd_m),
            (x_error, found_x_m - x_m, x_sd_m),
        )
        for axes, error_m, sd_m in errors:
            axes.plot(times_s, error_m, color=colour)
            axes.fill_between(times_s, -2 * sd_m, 2 * sd_m, color=colour, alpha=0.15, linewidth=0)
    depth.set(title="Depth, and the truth (dotted)", xlabel="time (s)", ylabel="m", ylim=(190, 0))
    depth.legend()
    depth_error.set(title="Error in depth, and ±2 sd as claimed", xlabel="time (s)", ylim=(-12, 12))
    x_error.set(title="Error in x, and ±2 sd as claimed", xlabel="time (s)", ylim=(-25, 25))
    return figure


def draw_section() -> Figure:
    bodies, seabed = (Body(-22, 45, 10, 8, 10), Body(20, 28, 5, 8, 0.066)), Layer(70, 2)
    scene = SeaScene([bodies], layers=(seabed,))
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, noise in zip(figure.subplots(1, 2), (1e-3, 5e-3), strict=True):
        axes.axhspan(seabed.top_m, 80, color="tan", alpha=0.5, linewidth=0)
        axes.plot(PAPER_RECEIVER_X_M, np.zeros(len(PAPER_RECEIVER_X_M)), "kv", clip_on=False)
        for body in bodies:
            axes.add_patch(Rectangle((body.left_m, body.top_m), body.width_m, body.height_m, fill=False))
        for run in range(15):
            (outcome,) = locate(scene.snapshots(noise, np.random.default_rng([SEED, run])))
            axes.axhline(outcome.water_depth_m or np.nan, color="saddlebrown", linewidth=0.4)
            for said in outcome.bodies:
                axes.plot(said.x_m, said.depth_m, ".", color=COLOURS[said.contrast], markersize=4)
        axes.set(xlim=(-60, 60), ylim=(80, 0), xlabel="x (m)", ylabel="depth (m)", aspect="equal")
        axes.set_title(f"{noise:.1%} noise: 15 single snapshots", pad=10)
    return figure


if __name__ == "__main__":
    draw_tracks().savefig(IMAGES / "em-locator-tracks.png", dpi=90)
    draw_section().savefig(IMAGES / "em-locator-section.png", dpi=90)
