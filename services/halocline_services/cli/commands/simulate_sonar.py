"""`halocline simulate sonar`."""

from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import BrokerUrl, Config, simulate
from halocline_services.cli.simulating import SceneFile, Seed, Sensor, Speed, check_duration

WRITTEN_DURATION_S = 60.0


@simulate.command()
def sonar(
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write WAV, FLAC or NPY and its ground truth, not a feed."),
    ] = None,
    scene: SceneFile = None,
    seed: Seed = 0,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=check_duration, help="Endless by default, or 60 with --out."
        ),
    ] = None,
    speed: Speed = 1.0,
    sensor: Sensor = "sonar-sim",
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Simulate a passive sonar.

    The scene is three weak targets in 64 beams, or your own.
    """
    from halocline_simulators.sonar import frames, load_scene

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
