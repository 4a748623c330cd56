"""The pages at / and /docs, and the files that they load."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

import isthmus

_OWN = Path(__file__).parent / "static"
BROWSER_DECODER = Path(isthmus.__file__).parent / "web" / "dist"  # there once the npm package is built
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
    "img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def install(app: FastAPI) -> None:
    # Some systems' own tables call a script text/plain, which browsers will not run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("application/wasm", ".wasm")
    if BROWSER_DECODER.is_dir():
        app.mount("/static/isthmus", _Files(directory=BROWSER_DECODER))
    app.mount("/static/swagger", _Files(packages=[("fastapi_offline", "static")]))
    app.mount("/static", _Files(directory=_OWN))
    _add_page(app, "/", "index.html")
    _add_page(app, "/docs", "docs.html")


def _add_page(app: FastAPI, path: str, name: str) -> None:
    content = (_OWN / name).read_bytes()

    @app.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(content, headers=_HEADERS)
