"""`halocline simulate harbour`."""

from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import BrokerUrl, Config, simulate
from halocline_services.cli.simulating import Seed, Speed, check_duration

WRITTEN_DURATION_S = 180.0


@simulate.command()
def harbour(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write recordings, AIS and settings, not feeds.")
    ] = None,
    scene: Annotated[Path | None, typer.Option(metavar="TOML", help="The demo's by default.")] = None,
    seed: Seed = 0,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=check_duration, help="Endless by default, or 180 with --out."
        ),
    ] = None,
    speed: Speed = 1.0,
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Simulate several sensors in one harbour, with AIS.

    The scene is a ferry, a boat with no AIS and a silent body, or your own.
    """
    from halocline_services.cli.demo import play_harbour
    from halocline_services.settings import load_settings
    from halocline_simulators.harbour import DEMO, load_harbour
    from halocline_simulators.harbour.recording import write_harbour

    chosen = load_harbour(scene)
    if out:
        beside = scene.parent if scene else DEMO
        for path in write_harbour(out, chosen, seed, duration or WRITTEN_DURATION_S, beside):
            typer.echo(f"wrote {path}")
    else:
        play_harbour(load_settings(config, broker=broker), chosen, seed, duration, speed)
