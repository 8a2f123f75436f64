"""The page at /, as static files. They hold nothing of the books, so they need no key."""

from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _route(url: str, package: str, name: str) -> Route:
    content = (files(package) / "assets" / name).read_bytes()

    async def asset(request: Request) -> Response:
        return Response(content, 200, HEADERS, MEDIA_TYPES[PurePath(name).suffix])

    return Route(url, asset)


def page_routes() -> list[Route]:
    own = ("ask.css", "ask.js", "api.js", "sources.js")
    return [
        _route("/", "shelftune.serve", "ask.html"),
        _route("/assets/page.css", "shelftune.report", "page.css"),
        *(_route(f"/assets/{name}", "shelftune.serve", name) for name in own),
    ]
