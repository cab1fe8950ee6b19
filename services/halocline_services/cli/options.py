"""Options and groups that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Live maps and alarms for passive sonar and electromagnetic sensor feeds.",
    no_args_is_help=True,
    context_settings={"token_normalize_func": str.lower},  # `--channels Beams`
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
simulate = typer.Typer(help="Publish a simulated scene, or write it to a file.", no_args_is_help=True)
app.add_typer(simulate, name="simulate")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"halocline {version('halocline')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


class ChannelKind(StrEnum):
    beams = "beams"
    hydrophones = "hydrophones"


Config = Annotated[Path | None, typer.Option("--config", metavar="TOML", help="A settings file.")]
BrokerUrl = Annotated[
    str | None, typer.Option("--broker", metavar="URL", help="mqtt://host:port or mqtts://host:port.")
]
DataDir = Annotated[
    Path | None, typer.Option("--data-dir", metavar="DIR", help="Where alarms and checkpoints are kept.")
]
HttpPort = Annotated[int | None, typer.Option("--http-port", help="The gateway's port (8000).")]
GatewayUrl = Annotated[str | None, typer.Option("--url", metavar="URL", help="The gateway (this machine's).")]
CaFile = Annotated[
    Path | None, typer.Option(metavar="PEM", help="The authority that signed the gateway's certificate.")
]
AisFiles = Annotated[
    list[Path] | None,
    typer.Option("--ais", metavar="FILE", help="AIS as NMEA with times, or as CSV. May be repeated."),
]
Channels = Annotated[
    ChannelKind | None,
    typer.Option("--channels", help="What the channels are. By default, 24 or more are beams."),
]
ArrayFile = Annotated[
    Path | None,
    typer.Option(
        "--array",
        metavar="CSV",
        help="Hydrophone positions: x_m, y_m, and optionally depth_m or z_m, and channel.",
    ),
]
HeadingFile = Annotated[
    Path | None,
    typer.Option("--heading-log", metavar="CSV", help="The array's heading_deg at each time or time_s."),
]
SoundSpeed = Annotated[
    float | None, typer.Option("--sound-speed", metavar="M_S", help="For beamforming (1500).")
]
