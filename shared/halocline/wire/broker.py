"""Where a broker is, and how to log in to it."""

import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from halocline.errors import InputError

DEFAULT_URL = "mqtt://127.0.0.1:1883"
_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
# Without it, each hop waits some 20 ms for a delayed acknowledgement.
NO_DELAY = (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class LoginRefusedError(InputError):
    """The broker is there, and turned down the user name or the password."""


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None

    @classmethod
    def from_url(
        cls,
        url: str = DEFAULT_URL,
        *,
        username: str | None = None,
        password: str | None = None,
        ca_file: Path | None = None,
    ) -> "Broker":
        if "@" in url:
            raise InputError(
                "a broker URL takes no login: set HALOCLINE_MQTT_USERNAME and HALOCLINE_MQTT_PASSWORD"
            )
        try:
            parts = urlsplit(url)
            port = parts.port or _DEFAULT_PORTS[parts.scheme]
        except (ValueError, KeyError):
            parts = None
        if parts is None or not parts.hostname:
            raise InputError(f"broker URL {url!r} should look like mqtt://host:1883 or mqtts://host:8883")
        return cls(parts.hostname, port, parts.scheme == "mqtts", username, password, ca_file)

    def tls_context(self) -> ssl.SSLContext | None:
        return ssl.create_default_context(cafile=self.ca_file) if self.tls else None

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"
