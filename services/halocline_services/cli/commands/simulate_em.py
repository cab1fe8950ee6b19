"""`halocline simulate em`."""

from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import BrokerUrl, Config, simulate
from halocline_services.cli.simulating import SceneFile, Seed, Sensor, Speed, check_duration


@simulate.command()
def em(
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write a table and its ground truth, not a feed.")
    ] = None,
    scene: SceneFile = None,
    seed: Seed = 0,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=check_duration, help="Endless by default, or one passage with --out."
        ),
    ] = None,
    noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="On each part of ln Z; 0.001 is 0.1%.")
    ] = None,
    speed: Speed = 1.0,
    sensor: Sensor = "em-sim",
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Simulate a line of EM receivers.

    The scene is a sinking conductor and a rising resistor, or your own.
    """
    from halocline_simulators.em import frames, load_scene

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
