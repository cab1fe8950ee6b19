"""Puts the routes, the WebSocket and the guard together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from halocline_services.gateway.access import Guard, Tokens
from halocline_services.gateway.metrics import PipelineMetrics
from halocline_services.gateway.pipeline import Pipeline
from halocline_services.gateway.resources import problems
from halocline_services.gateway.routes import alarms, health, sensors, session, stages
from halocline_services.gateway.routes.pages import add_pages
from halocline_services.gateway.subscriptions import MAX_REQUEST_BYTES, Subscriptions

ROUTERS = (sensors.router, stages.router, alarms.router, alarms.one, health.router, session.router)
DESCRIPTION = """\
Answers are JSON, or msgpack with `Accept: application/msgpack`.
On `/ws`, send `{"subscribe": [PATH, …]}` with GET paths under `/api/`, and get `{"path", "data"}`.
The MQTT topics are described in [/asyncapi.json](/asyncapi.json).
"""


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Tokens are checked by the guard, of which the routes know nothing."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}, {}]
        return document


def create_api() -> Api:
    app = Api(
        title="Halocline",
        version=version("halocline"),
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_REQUEST_BYTES,
        responses=problems(401, 403, 422),
        exception_handlers={RequestValidationError: _name_the_problem, 405: _list_the_methods},
    )
    for router in ROUTERS:
        app.include_router(router)
    return app


def create_app(pipeline: Pipeline, tokens: Tokens) -> ASGIApp:
    app = create_api()
    subscriptions = Subscriptions(pipeline.changes)
    app.state.pipeline, app.state.tokens = pipeline, tokens
    app.state.metrics = PipelineMetrics(pipeline, subscriptions)
    app.add_api_websocket_route("/ws", subscriptions.serve)
    add_pages(app)
    return Guard(app, tokens)


async def _list_the_methods(request: Request, error: Exception) -> Response:
    """FastAPI's own answer lists those of the first route with this path only."""
    routes = [route for router in ROUTERS for route in router.routes if isinstance(route, Route)]
    matching = [route for route in routes if route.path_regex.match(request.scope["path"])]
    own = [route for route in matching if route.path == matching[0].path]  # a word outranks an {id}
    allowed = sorted({name for route in own for name in route.methods or ()} or {"GET"})
    return JSONResponse({"detail": "Method Not Allowed"}, 405, {"Allow": ", ".join(allowed)})


async def _name_the_problem(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input, which may be a token."""
    problem = error.errors()[0]
    place = ".".join(str(part)[:64] for part in problem["loc"])
    return JSONResponse({"detail": f"{place}: {problem['msg']}"}, 422)
