"""Every route of `shelftune serve`, behind the guard."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from shelftune.search.ranking import Library
from shelftune.serve.completions import Completions
from shelftune.serve.errors import HANDLERS
from shelftune.serve.guards import Guard
from shelftune.serve.passages import passage_routes
from shelftune.serve.tools import mcp_server
from shelftune.serve.upstream import Upstream

PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def _page_routes() -> Iterator[Route]:
    """The page at / and its files. They hold no book text, so they need no key."""
    style = files("shelftune.report") / "assets" / "page.css"
    for file in (style, *(files("shelftune.serve") / "assets").iterdir()):
        if media_type := MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            url = "/" if file.name == "ask.html" else f"/assets/{file.name}"
            response = Response(file.read_bytes(), 200, PAGE_HEADERS, media_type)
            yield Route(url, response, methods=["GET"])


def application(
    library: Library, upstream: Upstream, models: Sequence[str], key: str | None, max_requests: int
) -> ASGIApp:
    """`models` are listed first, and the first of them is the default."""
    completions = Completions(library, upstream, models)
    page, tools = list(_page_routes()), mcp_server(library)
    # The guard checks Host and Origin. The SDK's own check would refuse every name but localhost.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp = tools.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=unchecked
    )
    routes = [
        Route("/v1/models", completions.models),
        Route("/v1/chat/completions", completions, methods=["POST"]),
        # A GET would open an empty stream that never ends, and would use up a request slot.
        Route("/mcp", mcp, methods=["POST"]),
        *passage_routes(library),
        *page,
    ]
    app = Starlette(
        routes=routes, exception_handlers=HANDLERS, lifespan=lambda _: tools.session_manager.run()
    )
    return Guard(app, key, max_requests, public={route.path for route in page})
