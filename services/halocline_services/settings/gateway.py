"""Settings for the gateway."""

from pydantic import Field

from halocline_services.settings.section import Section


class GatewaySettings(Section):
    http_host: str = "127.0.0.1"
    """The address to listen on."""
    http_port: int = Field(8000, ge=1, le=65535)
