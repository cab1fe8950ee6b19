"""`halocline simulate sonar`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import BrokerUrl, Config, simulate

WRITTEN_DURATION_S = 60.0


@simulate.command()
def sonar(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write WAV, FLAC or NPY and its ground truth, not a feed."),
    ] = None,
    scene: Annotated[Path | None, typer.Option(metavar="TOML", help="The paper's scene by default.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same samples.")] = 0,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Endless by default, or 60 with --out.")
    ] = None,
    speed: Annotated[float, typer.Option(metavar="X", help="Times real time.")] = 1.0,
    sensor: Annotated[str, typer.Option(metavar="ID", help="The feed's sensor id.")] = "sonar-sim",
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Simulate a passive sonar: three weak targets in 64 beams, or your own scene."""
    from halocline_simulators.sonar import frames, load_scene

    if duration is not None and not 0 < duration < math.inf:
        raise InputError("--duration must be a number of seconds above 0")
    chosen = load_scene(scene)
    if out:
        from halocline_simulators.sonar.recording import write_recording

        for path in write_recording(out, chosen, seed, duration or WRITTEN_DURATION_S):
            typer.echo(f"wrote {path}")
    else:
        from halocline_services.settings import load_settings
        from halocline_simulators.playback import play

        mqtt = load_settings(config, broker=broker).mqtt()
        play(frames(chosen, seed, duration_s=duration), sensor, mqtt, speed)
