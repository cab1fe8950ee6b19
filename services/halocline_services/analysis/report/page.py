"""Packs the console's modules, plotly and the collected pictures into one HTML file."""

import base64
import gzip
import html
import json
import posixpath
import re
from importlib.resources import files
from pathlib import Path

from halocline.packing import State, pack

CONSOLE = Path(__file__).parents[2] / "console"
_RELATIVE_IMPORT = re.compile(r'from "(\.[^"]+\.js)"')

_PAGE = """<!doctype html>
<html lang="en" class="report">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="{icon}">
<style>{style}</style>
<script type="importmap">{import_map}</script>
</head>
<body>
<noscript>This report draws its table and pictures with JavaScript.</noscript>
<script type="application/gzip" id="stored" data-version="2">{stored}</script>
<script type="application/gzip" id="plotly">{plotly}</script>
<script type="module">import "console/report.js";</script>
</body>
</html>
"""


def write_report(path: Path, updates: State, title: str) -> None:
    page = _PAGE.format(
        title=html.escape(title),
        icon=_data_url("image/svg+xml", (CONSOLE / "icon.svg").read_bytes()),
        style="".join(sheet.read_text("utf-8") for sheet in sorted(CONSOLE.glob("styles/*.css"))),
        import_map=json.dumps({"imports": dict(map(_module, sorted(CONSOLE.rglob("*.js"))))}),
        stored=_compressed(pack(updates)),
        plotly=_compressed((files("plotly") / "package_data/plotly.min.js").read_bytes()),
    )
    path.write_text(page, "utf-8", errors="replace")


def _module(file: Path) -> tuple[str, str]:
    """A module at a data: URL has no folder, so its imports get the names that the import map knows."""
    name = f"console/{file.relative_to(CONSOLE).as_posix()}"
    folder = posixpath.dirname(name)
    source = _RELATIVE_IMPORT.sub(
        lambda match: f'from "{posixpath.normpath(posixpath.join(folder, match[1]))}"',
        file.read_text("utf-8"),
    )
    return name, _data_url("text/javascript", source.encode())


def _compressed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(content).decode()}"
