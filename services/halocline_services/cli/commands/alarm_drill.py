"""`halocline test-alarm`."""

import time
from typing import Annotated, Any

import typer

from halocline.errors import InputError
from halocline_services.cli.options import CaFile, Config, GatewayUrl, app

SENSOR = "test"
SUMMARY = "This is a test of the alarm path. Nothing was detected."


@app.command("test-alarm")
def send_test_alarm(
    wait: Annotated[
        float, typer.Option(min=0, max=600, metavar="SECONDS", help="How long the webhook may take.")
    ] = 15.0,
    url: GatewayUrl = None,
    ca_file: CaFile = None,
    config: Config = None,
) -> None:
    """Send a marked test alarm through a running Halocline to its webhook.

    A gateway that needs a token gets HALOCLINE_OPERATOR_TOKEN, or the one in the settings.
    """
    from halocline_services.cli.gateway_client import gateway_client

    with gateway_client(config, url, ca_file, as_operator=True) as client:

        def webhook() -> dict[str, Any] | None:
            return next((one for one in client.health()["services"] if one["name"] == "webhook"), None)

        if (before := webhook()) is None:
            raise InputError("the running alarm service has no webhook: set `webhook`, and restart it")
        test = {
            "kind": "test_alarm",
            "key": f"{time.time():.3f}",
            "details": {"test": True, "summary": SUMMARY},
        }
        alarm = client.submit(SENSOR, test | {"hold_s": 5})
        deadline, now = time.monotonic() + wait, before
        # Events are posted in order, so once none is under way this one has gone.
        while now["messages"] == before["messages"] or now["lag_s"] or now["problem"]:
            if time.monotonic() > deadline:
                cause = now["problem"] or next(iter(now["notices"]), "it gave no answer")
                raise InputError(f"{alarm['id']} was raised, but the webhook has not taken it: {cause}")
            time.sleep(0.25)
            now = webhook() or now
    typer.echo(f"The webhook took the test alarm {alarm['id']}.")
