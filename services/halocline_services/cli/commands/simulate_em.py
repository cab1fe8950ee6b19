"""`halocline simulate em`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import BrokerUrl, Config, simulate


@simulate.command()
def em(
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write a table and its ground truth, not a feed.")
    ] = None,
    scene: Annotated[Path | None, typer.Option(metavar="TOML", help="The paper's scene by default.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same noise and gains.")] = 0,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Endless by default, or one passage with --out.")
    ] = None,
    noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="On each part of ln Z; 0.001 is 0.1%.")
    ] = None,
    speed: Annotated[float, typer.Option(metavar="X", help="Times real time.")] = 1.0,
    sensor: Annotated[str, typer.Option(metavar="ID", help="The feed's sensor id.")] = "em-sim",
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Simulate a line of EM receivers: a sinking conductor and a rising resistor, or your own scene."""
    from halocline_simulators.em import frames, load_scene

    if duration is not None and not 0 < duration < math.inf:
        raise InputError("--duration must be a number of seconds above 0")
    chosen = load_scene(scene)
    if noise is not None:
        chosen = chosen.changed(noise=noise)
    if out:
        from halocline_simulators.em.recording import write_recording

        for path in write_recording(out, chosen, seed, duration or chosen.passage_s):
            typer.echo(f"wrote {path}")
    else:
        from halocline_services.settings import load_settings
        from halocline_simulators.playback import play

        mqtt = load_settings(config, broker=broker).mqtt()
        play(frames(chosen, seed, duration_s=duration), sensor, mqtt, speed)
