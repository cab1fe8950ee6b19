"""Settings for the gateway."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, FilePath, SecretStr

from halocline.stages import Section


def _check_token(token: SecretStr) -> SecretStr:
    # Logins are not throttled, so a token has to be too long to guess; and it has to fit in a header.
    if not re.fullmatch(r"[!-~]{16,256}", token.get_secret_value()):
        raise ValueError("a token must be 16 to 256 ASCII characters, with no spaces")
    return token


Token = Annotated[SecretStr, AfterValidator(_check_token)]


class GatewaySettings(Section):
    http_host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token."""
    http_port: int = Field(8000, ge=1, le=65535)
    published_address: str | None = None
    """Where a container's port is published. In place of `http_host`, it decides the need for a token."""
    viewer_token: Token | None = None
    """Lets its holder read."""
    operator_token: Token | None = None
    """Lets its holder read and command."""
    tls_cert_file: FilePath | None = None
    """A PEM certificate chain. With it, the gateway speaks HTTPS only."""
    tls_key_file: FilePath | None = None
    """The certificate's PEM key, unless the same file holds it."""
