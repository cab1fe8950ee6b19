"""What the commands that read users' files share: their options, notes and progress bar."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from halocline.errors import InputError

if TYPE_CHECKING:
    from halocline.files.opening import ReadOptions
    from halocline_services.settings import Settings


class JoinKind(StrEnum):
    time = "time"
    channels = "channels"
    none = "none"


class ComponentKind(StrEnum):
    tm = "tm"
    te = "te"
    xy = "xy"
    yx = "yx"


def check_rate(rate_hz: float | None) -> float | None:
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise InputError("--sample-rate must be a number of hertz above 0")
    return rate_hz


Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="WAV, FLAC, MP3, NPY, recorded feeds, EM tables, EDI, or folders."),
]
Sensor = Annotated[
    str | None, typer.Option("--sensor", metavar="ID", help="The feed's id. By default, from the file names.")
]
Join = Annotated[
    JoinKind | None,
    typer.Option(
        "--join",
        help="Files follow each other, are a channel each, or are apart. By default their names say.",
    ),
]
Start = Annotated[
    str | None, typer.Option("--start", metavar="ISO_TIME", help="The time of the first sample.")
]
Timezone = Annotated[
    str, typer.Option("--timezone", metavar="ZONE", help="Of times that name none: Europe/Oslo, +02:00.")
]
NpyRate = Annotated[
    float | None,
    typer.Option("--sample-rate", metavar="HZ", callback=check_rate, help="Of NPY files, which hold none."),
]
Channel = Annotated[
    list[int] | None,
    typer.Option(
        "--channel", metavar="N", min=0, help="Read only this one, counted from 0. May be repeated."
    ),
]
Component = Annotated[
    ComponentKind, typer.Option("--component", help="Of EDI files; tm and te are rotated to their line.")
]


def read_options(
    settings: "Settings",
    start: str | None,
    timezone: str,
    channel: list[int] | None = None,
    heading_log: Path | None = None,
    **given: Any,
) -> "ReadOptions":
    from halocline.files.heading_log import HeadingLog
    from halocline.files.opening import ReadOptions
    from halocline.files.stamps import parse_time, parse_timezone

    zone = parse_timezone(timezone)
    own = settings.for_sensor(given.get("sensor") or "")
    return ReadOptions(
        timezone=zone,
        start_time=parse_time(start, zone) if start else None,
        chosen_channels=tuple(dict.fromkeys(channel)) if channel else None,
        channels=own.channels,
        element_xyz_m=own.array,
        heading_log=HeadingLog.read(heading_log, zone) if heading_log else None,
        sound_speed_m_s=own.sound_speed_m_s,
        **given,
    )


def printable(text: str) -> str:
    """A file's name cannot send commands to the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"halocline: {printable(note)}", err=True)


@contextmanager
def progress_bar(label: str, share_done: Callable[[], float], *, shown: bool = True) -> Iterator[None]:
    """On standard error, if that is a terminal."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (shown and console.is_terminal):
        yield
        return
    bar = Progress(console=console)
    task = bar.add_task(label, total=1.0)

    def draw() -> Progress:
        bar.update(task, completed=share_done())
        return bar

    with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False):
        yield
