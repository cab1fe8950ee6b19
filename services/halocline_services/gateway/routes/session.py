"""Logging a browser in and out."""

import logging

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from halocline.wire.message import Model
from halocline_services.gateway.access import SESSION_PATH, SESSION_S, Role, Tokens, cookie_name
from halocline_services.gateway.resources import BODY_PROBLEMS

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
    response.set_cookie(
        cookie_name(request),
        tokens.cookie_for(role),
        max_age=SESSION_S,
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https",
    )
    return Session(login_required=True, role=role)


@router.delete("")
async def log_out(request: Request, response: Response) -> Session:
    response.delete_cookie(cookie_name(request))
    return (
        Session(login_required=True, role=None)
        if request.app.state.tokens.required
        else await session(request)
    )
