"""How commands reach a running gateway."""

from pathlib import Path

from halocline.wire.alarm_client import AlarmClient
from halocline_services.settings import load_settings


def gateway_client(
    config: Path | None, url: str | None, ca_file: Path | None, *, as_operator: bool = False
) -> AlarmClient:
    settings = load_settings(config)
    token = settings.operator_token if as_operator else settings.viewer_token or settings.operator_token
    url = url or f"{'https' if settings.tls_cert_file else 'http'}://127.0.0.1:{settings.http_port}"
    return AlarmClient(url, token=token.get_secret_value() if token else None, ca_file=ca_file)
