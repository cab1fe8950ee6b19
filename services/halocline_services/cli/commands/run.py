import re
from typing import Annotated

import typer

from halocline.errors import InputError
from halocline_services.cli.options import BrokerUrl, Config, DataDir, HttpPort, app


@app.command()
def run(
    services: Annotated[
        list[str], typer.Argument(metavar="SERVICE...", help="Such as ingest, detect, alarms or gateway.")
    ],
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

    from halocline_services.host.assignment import assignments
    from halocline_services.host.children import preload
    from halocline_services.host.logs import configure_logs
    from halocline_services.host.process import run_services
    from halocline_services.host.router import host_of, worker_modules
    from halocline_services.pipeline.registry import SINGLETONS, runnable
    from halocline_services.settings import load_settings

    if unknown := [service for service in services if service not in runnable()]:
        raise InputError(f"there is no service {unknown[0]!r}; choose from {', '.join(runnable())}")
    settings = load_settings(config, broker=broker, http_port=http_port, data_dir=data_dir)
    settings.mqtt()
    singletons = [SINGLETONS[service] for service in SINGLETONS if service in services]
    share = None if shard is None else _parse_shard(shard)
    if share and singletons and share[0] > 0:
        raise InputError("one alarms service and one gateway cover all shards: run them without --shard")
    if share and not settings.sensors:
        raise InputError("--shard splits the configured sensors: name them in [sensors.<id>] tables")
    configure_logs(settings.log_format)
    if hosted := assignments(services, settings, share):
        preload(worker_modules(hosted))
    run_services(settings, [*map(host_of, hosted), *map(pkgutil.resolve_name, singletons)])


def _parse_shard(shard: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard)
    if not parts or int(parts[1]) >= int(parts[2]):
        raise InputError(f"--shard {shard} should be I/N with I from 0 to N-1, such as 0/3")
    return int(parts[1]), int(parts[2])
