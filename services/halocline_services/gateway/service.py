"""Runs the gateway."""

import asyncio
import contextlib
import os
import socket
import ssl
import sys
from collections.abc import Iterator

import uvicorn

from halocline.errors import InputError
from halocline.wire.broker import NO_DELAY
from halocline_services.gateway.access import Tokens, check_exposure
from halocline_services.gateway.app import create_app
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.subscriptions import MAX_CLIENTS, MAX_REQUEST_BYTES
from halocline_services.host.process import in_background
from halocline_services.settings import Settings

MAX_CONNECTIONS = 2 * MAX_CLIENTS
DROP_STALLED_S = 60


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the command that runs the services."""
        yield


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    check_exposure(settings)
    pipeline = Pipeline(settings)
    server = _Server(_configure(settings, pipeline))
    with _listen(settings.http_host, settings.http_port) as listener:
        async with in_background(pipeline.run()), asyncio.TaskGroup() as tasks:
            tasks.create_task(server.serve([listener]))
            await stop.wait()
            server.should_exit = True


def _configure(settings: Settings, pipeline: Pipeline) -> uvicorn.Config:
    if settings.tls_key_file and not settings.tls_cert_file:
        raise InputError("tls_key_file needs tls_cert_file")
    config = uvicorn.Config(
        create_app(pipeline, Tokens(settings)),
        lifespan="off",
        log_config=None,
        # Below this, uvicorn logs each URL, in which a careless client may have put its token.
        log_level="warning",
        access_log=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=1,
        ws="websockets-sansio",
        ws_max_size=MAX_REQUEST_BYTES,
        ws_ping_timeout=DROP_STALLED_S,
        # It would compress every picture once for each client: forty times the cost.
        ws_per_message_deflate=False,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(
            f"cannot use the certificate {settings.tls_cert_file} and its key: {error}"
        ) from error
    return config


def _listen(host: str, port: int) -> socket.socket:
    address = host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"cannot serve on {host}, port {port}: {cause}; choose another with --http-port"
        ) from error
    listener.setsockopt(*NO_DELAY)
    if sys.platform == "linux":
        # Closing waits for unsent data, so a client that never reads would hold its socket for good.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, DROP_STALLED_S * 1000)
    return listener
