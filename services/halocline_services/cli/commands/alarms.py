"""`halocline alarms`."""

import contextlib
import json
from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import Config, app


@app.command()
def alarms(
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep printing events, through any outage.")
    ] = False,
    after: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The events after this sequence number; 0 for all.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The gateway (this machine's).")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="PEM", help="The authority that signed the gateway's certificate.")
    ] = None,
    config: Config = None,
) -> None:
    """Print the active alarms, or alarm events, as JSON lines.

    A gateway that needs a token gets HALOCLINE_VIEWER_TOKEN, or the one in the settings.
    """
    from halocline.wire.alarm_client import AlarmClient
    from halocline_services.settings import load_settings

    settings = load_settings(config)
    token = settings.viewer_token or settings.operator_token
    url = url or f"{'https' if settings.tls_cert_file else 'http'}://127.0.0.1:{settings.http_port}"
    client = AlarmClient(url, token=token.get_secret_value() if token else None, ca_file=ca_file)
    with client, contextlib.suppress(KeyboardInterrupt):
        events = (
            client.follow(after) if follow else client.active() if after is None else client.events(after)
        )
        for event in events:
            typer.echo(json.dumps(event))
