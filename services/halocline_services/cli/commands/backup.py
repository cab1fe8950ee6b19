"""`halocline backup`."""

from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import Config, DataDir, app


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder for the copy.")],
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Copy the data folder. It is safe while Halocline runs.

    To restore, stop Halocline and put the copy in the data folder's place.
    """
    from halocline_services.alarms.backup import back_up
    from halocline_services.settings import load_settings

    kept = back_up(load_settings(config, data_dir=data_dir).data_dir, folder)
    typer.echo(f"Copied to {folder}, with the alarm history up to event {kept.newest_sequence}.")
