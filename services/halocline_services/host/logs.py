"""One line an event on standard error, as text or as JSON."""

import logging

import structlog


def configure_logs(log_format: str) -> None:
    renderer = (
        structlog.processors.JSONRenderer()
        if log_format == "json"
        else structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, pad_level=False)
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer,
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
            ],
        )
    )
    # Other libraries stay at warnings: httpx, for one, logs each URL, and a webhook's may hold a secret.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("halocline", "halocline_services", "halocline_simulators"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("mqtt").setLevel(logging.CRITICAL)  # the connection reports its own troubles, once
