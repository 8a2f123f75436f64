"""Every route of `shelftune serve`, behind the guard."""

from collections.abc import Sequence
from pathlib import Path

from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from shelftune.report.page import render
from shelftune.search.ranking import Library
from shelftune.serve.completions import Completions
from shelftune.serve.errors import HttpError
from shelftune.serve.guards import Guard, site
from shelftune.serve.pdfs import pdf_response
from shelftune.serve.tools import MOST_NEIGHBOURS, mcp_server, passages_around
from shelftune.serve.upstream import Upstream


def application(
    library: Library, upstream: Upstream, models: Sequence[str], key: str | None, max_requests: int
) -> Guard:
    """`models` are listed first, and the first of them is the default."""

    def passage(request: Request) -> Response:
        neighbours = request.query_params.get("neighbours", "1")
        if neighbours not in map(str, range(MOST_NEIGHBOURS + 1)):
            message = f"`neighbours` must be a whole number from 0 to {MOST_NEIGHBOURS}."
            raise HttpError(400, "invalid_value", message, "neighbours")
        id_, path = request.path_params["id"], request.query_params.get("path")
        return JSONResponse(passages_around(library, id_, int(neighbours), path))

    completions, tools = Completions(library, upstream, models, bool(key)), mcp_server(library)
    # The guard checks Host and Origin. The SDK's own check would refuse every name but localhost.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp = tools.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=unchecked
    )
    routes = [
        Route("/v1/models", completions.models),
        Route("/v1/models/{name:path}", completions.model),
        Route("/v1/chat/completions", completions, methods=["POST"]),
        # A GET would open an empty stream that never ends, and would use up a request slot.
        Route("/mcp", mcp, methods=["POST"]),
        Route("/books", lambda _: JSONResponse({"books": library.index.books()})),
        Route("/passages/{id}", passage),
        Route(
            "/pdfs/{path:path}",
            lambda asked: pdf_response(library.index, asked.path_params["path"]),
        ),
    ]
    page = render("ask", Path(__file__).with_name("assets"))
    return Guard(site(page, routes, lambda _: tools.session_manager.run()), key, max_requests)
