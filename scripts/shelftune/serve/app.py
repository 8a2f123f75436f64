"""Every route of `shelftune serve`, behind the guard."""

from collections.abc import Sequence

from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.types import ASGIApp

from shelftune.search.ranking import Library
from shelftune.serve.completions import Completions
from shelftune.serve.errors import HANDLERS
from shelftune.serve.guards import Guard
from shelftune.serve.page import page_routes
from shelftune.serve.passages import passage_routes
from shelftune.serve.tools import mcp_server
from shelftune.serve.upstream import Upstream


def application(
    library: Library, upstream: Upstream, models: Sequence[str], key: str | None, max_requests: int
) -> ASGIApp:
    """`models` are listed first, and the first of them is the default."""
    completions, page, tools = (
        Completions(library, upstream, models),
        page_routes(),
        mcp_server(library),
    )
    # The guard checks Host and Origin. The SDK's own check would refuse every name but localhost.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp = tools.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=unchecked
    )
    routes = [
        Route("/v1/models", completions.models),
        Route("/v1/chat/completions", completions, methods=["POST"]),
        # A GET would be a stream that stays open and empty, and holds a slot.
        Route("/mcp", mcp, methods=["POST"]),
        *passage_routes(library),
        *page,
    ]
    app = Starlette(
        routes=routes, exception_handlers=HANDLERS, lifespan=lambda _: tools.session_manager.run()
    )
    return Guard(app, key, max_requests, public={route.path for route in page})
