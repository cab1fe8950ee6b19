"""The entry point: gathers the commands, and turns bad input into one line and exit status 2."""

import importlib
import os
import pkgutil
import sys

import typer

from halocline.errors import InputError
from halocline_services.cli import commands
from halocline_services.cli.options import app


def main() -> None:
    # Halocline spreads its work over processes, which BLAS threads would only fight.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    try:
        sys.exit(app(prog_name="halocline", standalone_mode=False))
    except InputError as error:
        typer.echo(f"halocline: {error}", err=True)
    except typer.TyperException as error:
        cause = error.format_message()  # with no arguments at all, the help
        typer.echo(cause if cause.startswith("Usage") else f"halocline: {cause}", err=True)
    sys.exit(2)
