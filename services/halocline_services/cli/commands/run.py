import re
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import BrokerUrl, Config, DataDir, HttpPort, app
from halocline_services.pipeline.registry import SERVICES, STAGES


@app.command()
def run(
    services: Annotated[list[str], typer.Argument(metavar="SERVICE...", help=", ".join(SERVICES))],
    broker: BrokerUrl = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="Take the Ith of N shares of the configured sensors, from 0."),
    ] = None,
    http_port: HttpPort = None,
    data_dir: DataDir = None,
    config: Config = None,
) -> None:
    """Run the named services only."""
    import pkgutil

    from halocline_services.host.assignment import Assignment
    from halocline_services.host.children import preload
    from halocline_services.host.logs import configure_logs
    from halocline_services.host.process import run_services
    from halocline_services.host.router import host_of, worker_modules
    from halocline_services.pipeline.registry import SINGLETONS
    from halocline_services.settings import load_settings

    if unknown := [service for service in services if service not in SERVICES]:
        raise InputError(f"there is no service {unknown[0]!r}; choose from {', '.join(SERVICES)}")
    settings = load_settings(config, broker=broker, http_port=http_port, data_dir=data_dir)
    settings.mqtt()
    stages = tuple(service for service in STAGES if service in services)
    singletons = [SINGLETONS[service] for service in SINGLETONS if service in services]
    assignment = Assignment(stages)
    if shard is not None:
        index, count = _parse_shard(shard)
        if singletons and index > 0:
            raise InputError("one alarms service and one gateway cover all shards: run them without --shard")
        if not settings.sensors:
            raise InputError("--shard splits the configured sensors: name them in [sensors.<id>] tables")
        assignment = Assignment.of_shard(stages, index, count, settings)
    configure_logs(settings.log_format)
    hosts = []
    if stages:
        preload(worker_modules(assignment))
        hosts.append(host_of(assignment))
    run_services(settings, [*hosts, *map(pkgutil.resolve_name, singletons)])


def _parse_shard(shard: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard)
    if not parts or int(parts[1]) >= int(parts[2]):
        raise InputError(f"--shard {shard} should be I/N with I from 0 to N-1, such as 0/3")
    return int(parts[1]), int(parts[2])
