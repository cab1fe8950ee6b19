"""Who may read and who may command."""

import hmac
import ipaddress
import logging
import re
import time
from typing import Literal

from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from halocline.errors import InputError
from halocline_services.settings.gateway import GatewaySettings

log = logging.getLogger(__name__)

Role = Literal["viewer", "operator"]

SESSION_PATH = "/api/session"
SESSION_S = 90 * 24 * 3600  # a wall screen stays logged in for a season
PUBLIC_PATHS = {"/", "/livez", "/healthz", "/docs", "/openapi.json", "/asyncapi.json", SESSION_PATH}
PUBLIC_FOLDERS = ("/console/", "/docs/")
SAFETY_HEADERS = {
    # The chart library writes its own style sheets.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; "
    "img-src 'self' data: blob:; media-src 'self' blob:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache, private",
}
_HOST = re.compile(r"(?P<name>\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:(?P<port>[0-9]{1,5}))?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def check_exposure(settings: GatewaySettings) -> None:
    address = settings.published_address or settings.http_host
    if is_loopback(address):
        return
    if not Tokens(settings).required:
        raise InputError(
            f"serving on {address or 'every address'} needs credentials: run `halocline secure`, "
            "or set HALOCLINE_VIEWER_TOKEN and HALOCLINE_OPERATOR_TOKEN"
        )
    if not settings.tls_cert_file:
        log.warning("serving on %s without TLS: unless a proxy adds it, tokens travel in the clear", address)


class Tokens:
    def __init__(self, settings: GatewaySettings) -> None:
        self._secrets: dict[Role, bytes] = {}
        if settings.operator_token:
            self._secrets["operator"] = settings.operator_token.get_secret_value().encode()
        if settings.viewer_token:
            self._secrets["viewer"] = settings.viewer_token.get_secret_value().encode()
        if len(set(self._secrets.values())) < len(self._secrets):
            raise InputError("the viewer's token and the operator's must differ")

    @property
    def required(self) -> bool:
        return bool(self._secrets)

    def role_of(self, connection: HTTPConnection) -> Role | None:
        if not self.required:
            return "operator"
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.role_of_token(token.strip())
        cookie = connection.cookies.get(cookie_name(connection), "")
        expiry = cookie.partition(".")[0]
        if not re.fullmatch(r"[0-9]{1,12}", expiry) or int(expiry) < time.time():
            return None
        signed = (role for role in self._secrets if _same(cookie, self._signed(role, expiry).encode()))
        return next(signed, None)

    def role_of_token(self, token: str) -> Role | None:
        return next((role for role, secret in self._secrets.items() if _same(token, secret)), None)

    def cookie_for(self, role: Role) -> str:
        """It does not reveal the token, outlives a restart of the gateway, and dies with the token."""
        return self._signed(role, str(int(time.time()) + SESSION_S))

    def _signed(self, role: Role, expiry: str) -> str:
        return f"{expiry}.{hmac.new(self._secrets[role], expiry.encode(), 'sha256').hexdigest()}"


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, and two gateways may be tunnelled to one localhost."""
    host = _HOST.fullmatch(connection.headers.get("host", "").lower())
    return f"halocline-{host['port']}" if host and host["port"] else "halocline"


class Guard:
    """Stands before every request and WebSocket, and leaves the client's role in `request.state.role`."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        connection = HTTPConnection(scope)
        connection.state.role = self._tokens.role_of(connection)
        app = self._app
        if refusal := self._foreign(connection) or self._unauthorised(connection):
            status, cause = refusal
            app = JSONResponse(
                {"detail": cause}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else {}
            )
        await app(scope, receive, send_safely if scope["type"] == "http" else send)

    def _foreign(self, connection: HTTPConnection) -> tuple[int, str] | None:
        host = connection.headers.get("host", "").lower()
        parts = _HOST.fullmatch(host)
        # A foreign page can point a name of its own at 127.0.0.1. With tokens, that gains it nothing.
        if not (self._tokens.required or (parts and is_loopback(parts["name"]))):
            return 403, "without tokens, the gateway answers only as localhost or 127.0.0.1"
        origin = connection.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return 403, "pages from other origins may not use the gateway"
        return None

    def _unauthorised(self, connection: HTTPConnection) -> tuple[int, str] | None:
        path, role = connection.scope["path"], connection.state.role
        if path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDERS):
            return None
        if role is None and "authorization" in connection.headers:
            return 401, "the login was refused: that is not a valid token"
        if role is None:
            return 401, "log in, or send a token as `Authorization: Bearer …`"
        if role != "operator" and connection.scope.get("method", "GET") not in ("GET", "HEAD"):
            return 403, "that takes the operator's token"
        return None


def _same(given: str, secret: bytes) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret)
