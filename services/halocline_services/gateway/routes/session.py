"""Logging a browser in and out."""

import logging
import re

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from halocline.wire.message import Model
from halocline_services.gateway.access import SESSION_PATH, SESSION_S, Role, Tokens, cookie_name
from halocline_services.gateway.resources import BODY_PROBLEMS, problems

log = logging.getLogger(__name__)


class Session(Model):
    login_required: bool
    role: Role | None


class Login(BaseModel):
    token: str = Field(max_length=1000, repr=False)


router = APIRouter(prefix=SESSION_PATH, tags=["access"])


@router.get("")
async def session(request: Request) -> Session:
    return Session(login_required=request.app.state.tokens.required, role=request.state.role)


@router.post("", responses=BODY_PROBLEMS)
async def log_in(login: Login, request: Request, response: Response) -> Session:
    """Sets a cookie that stands for the token, on the WebSocket too."""
    tokens: Tokens = request.app.state.tokens
    if not tokens.required:
        return await session(request)
    role = tokens.role_of_token(login.token.strip())
    if role is None:
        log.warning("refused a login from %s", request.client and request.client.host)
        raise HTTPException(401, "the login was refused: that is not a valid token")
    _end_login(request)  # its cookie is about to be replaced, and could then never be logged out
    response.set_cookie(
        cookie_name(request),
        tokens.log_in(role),
        max_age=SESSION_S,
        path=_cookie_path(request),
        httponly=True,
        samesite="strict",
        # Behind a proxy, only the browser's Origin tells that it speaks HTTPS.
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
    )
    return Session(login_required=True, role=role)


@router.delete("", responses=problems(503))
async def log_out(request: Request, response: Response) -> Session:
    """Ends the login for every tab, WebSocket and copy of its cookie."""
    if not request.app.state.tokens.required:
        return await session(request)
    _end_login(request)
    response.delete_cookie(cookie_name(request), path=_cookie_path(request))
    return Session(login_required=True, role=None)


def _end_login(request: Request) -> None:
    try:
        request.app.state.tokens.log_out(request)
    except OSError as error:
        raise HTTPException(503, f"the gateway cannot write to its data folder: {error.strerror}") from error


def _cookie_path(request: Request) -> str:
    """A proxy may serve several gateways under one name."""
    prefix = request.headers.get("x-forwarded-prefix", "")
    return prefix if re.fullmatch(r"/[A-Za-z0-9._~%/-]*", prefix) else "/"
