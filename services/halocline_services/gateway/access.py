"""Who may read and who may command."""

import asyncio
import hmac
import logging
import re
import secrets
import time
from contextlib import suppress
from typing import Literal

from fastapi import status
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from halocline.errors import InputError
from halocline.wire.proxy import is_loopback
from halocline_services.gateway.logins import Logins
from halocline_services.host.process import in_background
from halocline_services.settings import Settings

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
_RECHECK_S = 1.0
_COOKIE = re.compile(r"(?P<expiry>[0-9]{1,12})\.[0-9a-f]{32}")
_HOST = re.compile(r"(?P<name>\[[0-9a-f:.]+\]|[a-z0-9._-]+)(:(?P<port>[0-9]{1,5}))?")


def check_exposure(settings: Settings) -> None:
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
    def __init__(self, settings: Settings) -> None:
        self._logins = Logins(settings.data_dir / "logins")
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
        login = self._login_of(connection)
        return login[0] if login else None

    def role_of_token(self, token: str) -> Role | None:
        return next((role for role, secret in self._secrets.items() if _same(token, secret)), None)

    def log_in(self, role: Role) -> str:
        """The cookie. It does not reveal the token, and dies with the token."""
        cookie = f"{int(time.time()) + SESSION_S}.{secrets.token_hex(16)}"
        self._logins.add(self._login_name(role, cookie))
        return cookie

    def log_out(self, connection: HTTPConnection) -> None:
        if login := self._login_of(connection):
            self._logins.remove(login[1])

    def _login_of(self, connection: HTTPConnection) -> tuple[Role, str] | None:
        cookie = _COOKIE.fullmatch(connection.cookies.get(cookie_name(connection), ""))
        if not cookie or int(cookie["expiry"]) < time.time():
            return None
        named = ((role, self._login_name(role, cookie.string)) for role in self._secrets)
        return next(((role, name) for role, name in named if name in self._logins), None)

    def _login_name(self, role: Role, cookie: str) -> str:
        digest = hmac.digest(self._secrets[role], cookie.encode(), "sha256").hex()
        return f"{role}-{cookie.partition('.')[0]}-{digest}"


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
            code, cause = refusal
            app = JSONResponse({"detail": cause}, code, {"WWW-Authenticate": "Bearer"} if code == 401 else {})
        if scope["type"] == "http":
            await app(scope, receive, send_safely)
        elif refusal or not self._tokens.required:
            await app(scope, receive, send)
        else:
            await self._while_logged_in(connection, receive, send)

    async def _while_logged_in(self, socket: HTTPConnection, receive: Receive, send: Send) -> None:
        """A WebSocket gets nothing once its login has ended, and is closed even if it is idle."""

        async def send_if_allowed(message: Message) -> None:
            if message["type"] != "websocket.send" or self._tokens.role_of(socket):
                await send(message)

        async def close_at_logout() -> None:
            while self._tokens.role_of(socket):  # noqa: ASYNC110
                await asyncio.sleep(_RECHECK_S)
            with suppress(OSError, RuntimeError):  # the client has gone already
                code = status.WS_1008_POLICY_VIOLATION
                await send({"type": "websocket.close", "code": code, "reason": "the login has ended"})

        async with in_background(close_at_logout()):
            await self._app(socket.scope, receive, send_if_allowed)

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
