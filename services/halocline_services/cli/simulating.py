"""The options that both simulators take."""

import math
from pathlib import Path
from typing import Annotated

import typer

from halocline.errors import InputError

SceneFile = Annotated[Path | None, typer.Option("--scene", metavar="TOML", help="The paper's by default.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed gives the same data.")]
Speed = Annotated[float, typer.Option("--speed", metavar="X", help="Times real time.")]
Sensor = Annotated[str, typer.Option("--sensor", metavar="ID", help="The feed's sensor id.")]


def check_duration(duration_s: float | None) -> float | None:
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise InputError("--duration must be a number of seconds above 0")
    return duration_s
