"""`halocline paper-figure`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import app

PAPER_INTERVAL_S = 20.0


@app.command()
def paper_figure(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")] = Path("paper-figure"),
    noise: Annotated[
        float, typer.Option(metavar="SHARE", help="On each part of ln Z; the paper has none.")
    ] = 0.0,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="For the noise and the maps' training.")
    ] = 0,
) -> None:
    """Draw the EM paper's nine snapshots.

    Each has its SOM, beside the locator's reading and the truth.
    """
    if not importlib.util.find_spec("matplotlib"):
        raise InputError("drawing needs matplotlib: pip install matplotlib")
    from rich import box, print
    from rich.table import Table

    from halocline_services.analysis.paper_figure import COLUMNS, positions, study, write_figures
    from halocline_simulators.em import load_scene, snapshots

    scene = load_scene().changed(noise=noise, interval_s=PAPER_INTERVAL_S)
    nine = list(snapshots(scene, seed, scene.passage_s))
    truths = [
        {
            "conductive" if body.resistivity_ohm_m < scene.sea_resistivity_ohm_m else "resistive": body
            for body in scene.bodies_at(time_s)
        }
        for time_s, _ in nine
    ]
    moments = study(nine, truths, seed)
    written = write_figures(out, moments)
    table = Table(*(name.replace("_", "\n") for name in COLUMNS), box=box.SIMPLE_HEAD)
    for row in positions(moments):
        table.add_row(*row)
    print(table)
    typer.echo(f"wrote {len(written)} files to {out}")
