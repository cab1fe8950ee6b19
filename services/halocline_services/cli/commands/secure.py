from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import app


@app.command()
def secure(
    host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name or address by which others reach this machine."),
    ] = None,
    sensor: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A sensor that gets a login.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(metavar="IP", help="The address to serve on (all of them).")
    ] = None,
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where the secrets go.")] = Path(
        "secrets"
    ),
) -> None:
    """Make the secrets for serving beyond this machine.

    They are tokens, a TLS certificate and broker logins.
    Run it again to add hosts or sensors; the secrets that exist are kept.
    """
    from halocline_services.credentials.folder import secure as write_secrets

    known = write_secrets(folder, host or [], sensor or [], address)
    typer.echo(
        f"Start:    docker compose --env-file {folder}/services.env up\n"
        f"Console:  https://{known.hosts[0]}:8000/ (its tokens are in {folder}/services.env)\n"
        f"Hand out: {folder}/mosquitto/ca.pem to every client, with its own file from {folder}/logins/"
    )
