"""`halocline record`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from halocline_services.cli.options import BrokerUrl, Config, DataDir, app


@app.command()
def record(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, `recordings` in the data folder.")
    ] = None,
    sensor: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this feed; may be repeated.")
    ] = None,
    quota_mb: Annotated[
        float, typer.Option(metavar="MB", min=1, help="Past it, the oldest files are deleted.")
    ] = 10_000.0,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="By default, until Ctrl-C.")
    ] = None,
    data_dir: DataDir = None,
    broker: BrokerUrl = None,
    config: Config = None,
) -> None:
    """Store raw sonar and EM feeds, for `replay` and `analyze`."""
    import asyncio

    from halocline.files.disk import claim
    from halocline.wire import topics
    from halocline.wire.connection import Connection
    from halocline_services.host.recorder import Recorder
    from halocline_services.settings import load_settings
    from halocline_simulators.playback import until_signalled

    settings = load_settings(config, broker=broker, data_dir=data_dir)
    folder = out or settings.data_dir / "recordings"
    sensors = {topics.check_sensor_id(name) for name in sensor or ()} or {topics.ANY}
    feeds = [topic for name in sensors for topic in (topics.raw("sonar", name), topics.raw("em", name))]

    async def listen() -> None:
        connection = Connection(settings.mqtt(), feeds, recorder.take)
        with suppress(TimeoutError):
            async with asyncio.timeout(duration), asyncio.TaskGroup() as tasks:
                tasks.create_task(connection.run())
                await announce(connection)

    async def announce(connection: Connection) -> None:
        while not connection.connected:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        typer.echo(f"recording from {connection.broker} to {folder}", err=True)

    with claim(folder, "record"):
        recorder = Recorder(folder, quota_mb * 1e6, settings.max_sensors)
        with until_signalled():
            asyncio.run(listen())
    typer.echo(f"stored {recorder.stored} frames, and dropped {recorder.dropped}", err=True)
