import socket
from enum import StrEnum
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import BrokerUrl, Config, DataDir, HttpPort, app

_BROKER = "halocline_services.broker.embedded:serve"
_AS_SERVICE = "halocline_services.host.process:run_named_service"


class Demo(StrEnum):
    papers = "papers"
    harbour = "harbour"


@app.command()
def up(
    no_simulators: Annotated[
        bool, typer.Option("--no-simulators", help="Serve your own sensors only.")
    ] = False,
    scene: Annotated[
        Demo, typer.Option("--demo", help="The papers' scenes, or a harbour with a chart and AIS.")
    ] = Demo.papers,
    broker: BrokerUrl = None,
    mqtt_port: Annotated[int | None, typer.Option(help="The embedded broker's port (1883).")] = None,
    http_port: HttpPort = None,
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Run everything, with a demo.

    The broker is an embedded one, unless --broker names another.
    """
    from halocline.files.disk import claim
    from halocline_services.cli import demo
    from halocline_services.host.assignment import assignments
    from halocline_services.host.children import preload, supervised
    from halocline_services.host.logs import configure_logs
    from halocline_services.host.process import in_layers, run_services
    from halocline_services.host.router import host_of, worker_modules
    from halocline_services.pipeline.registry import SINGLETONS, runnable
    from halocline_services.settings import load_settings

    if no_simulators and scene is not Demo.papers:
        raise InputError("--no-simulators leaves no room for --demo")
    places = demo.harbour_settings() if scene is Demo.harbour else {}
    settings = load_settings(
        config, broker=broker, mqtt_port=mqtt_port, http_port=http_port, data_dir=data_dir, **places
    )
    address = settings.mqtt()
    if not settings.broker:
        _check_free("127.0.0.1", settings.mqtt_port, "--mqtt-port, or name that broker with --broker")
    _check_free(settings.http_host, settings.http_port, "--http-port")
    with claim(settings.data_dir, "alarms"):  # a folder in use is refused before anything starts
        demo.switch(settings.data_dir, None if no_simulators else scene.value)

    hosted = assignments(runnable(), settings)
    brokers = [] if settings.broker else [supervised("broker", _AS_SERVICE, _BROKER)]
    services = [supervised(name, _AS_SERVICE, target) for name, target in SINGLETONS.items()]
    simulators = [] if no_simulators else [supervised("simulators", f"{demo.__name__}:play_{scene.value}")]
    configure_logs(settings.log_format)
    preload(
        [
            *worker_modules(hosted),
            *(target.partition(":")[0] for target in SINGLETONS.values()),
        ]
    )
    scheme = "https" if settings.tls_cert_file else "http"
    typer.echo(
        f"Console: {scheme}://localhost:{settings.http_port}/\nBroker:  {address}\nCtrl-C stops everything."
    )
    run_services(settings, [in_layers(brokers, services, map(host_of, hosted), simulators)])


def _check_free(host: str, port: int, remedy: str) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(
            f"cannot listen on port {port} of {host}: {cause}; choose another with {remedy}"
        ) from None
