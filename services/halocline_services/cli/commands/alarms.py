"""`halocline alarms`."""

import contextlib
import json
from typing import Annotated

import typer

from halocline_services.cli.options import CaFile, Config, GatewayUrl, app


@app.command()
def alarms(
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep printing events, through any outage.")
    ] = False,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The events after this sequence number; 0 for all.")
    ] = None,
    url: GatewayUrl = None,
    ca_file: CaFile = None,
    config: Config = None,
) -> None:
    """Print the active alarms, or alarm events, as JSON lines.

    A gateway that needs a token gets HALOCLINE_VIEWER_TOKEN, or the one in the settings.
    """
    from halocline_services.cli.gateway_client import gateway_client

    client = gateway_client(config, url, ca_file)
    with client, contextlib.suppress(KeyboardInterrupt):
        events = (
            client.follow(after) if follow else client.active() if after is None else client.events(after)
        )
        for event in events:
            typer.echo(json.dumps(event))
