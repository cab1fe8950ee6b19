"""The console and the API's own description. Every file comes from an installed package, none from a CDN."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from halocline_services.gateway.asyncapi import asyncapi_document

GATEWAY = Path(__file__).parents[1]
CONSOLE = GATEWAY.parent / "console"


def add_pages(app: FastAPI) -> None:
    _add_file(app, "/", CONSOLE / "index.html")
    _add_file(app, "/console/plotly.min.js", _package_folder("plotly") / "package_data" / "plotly.min.js")
    app.mount("/console", StaticFiles(directory=CONSOLE, check_dir=False))
    _add_file(app, "/docs", GATEWAY / "api_page" / "index.html")
    _add_file(app, "/docs/start.js", GATEWAY / "api_page" / "start.js")
    app.mount("/docs/swagger", StaticFiles(directory=_package_folder("fastapi_swagger") / "resources"))
    app.add_route(
        "/asyncapi.json", lambda request: JSONResponse(asyncapi_document()), include_in_schema=False
    )


def _add_file(app: FastAPI, route: str, file: Path) -> None:
    # Unlike a plain FileResponse, this tells a browser that its copy is still good.
    folder = StaticFiles(directory=file.parent, check_dir=False)

    async def serve(request: Request) -> Response:
        return await folder.get_response(file.name, request.scope)

    app.add_route(route, serve, include_in_schema=False)


def _package_folder(name: str) -> Path:
    """Found without importing the package, of which only the files are wanted."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name)
    return Path(spec.origin).parent
