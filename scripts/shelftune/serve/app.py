"""Every route of `shelftune serve`, behind the guard."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.routing import Route
from starlette.types import ASGIApp

from shelftune.search.ranking import Library
from shelftune.serve.completions import Completions
from shelftune.serve.errors import HANDLERS
from shelftune.serve.guards import Guard
from shelftune.serve.upstream import Upstream


def application(
    library: Library, upstream: Upstream, models: Sequence[str], key: str | None, max_requests: int
) -> ASGIApp:
    """`models` are listed first, and the first of them is the default."""
    completions = Completions(library, upstream, models)
    routes = [
        Route("/v1/models", completions.models),
        Route("/v1/chat/completions", completions, methods=["POST"]),
    ]
    return Guard(Starlette(routes=routes, exception_handlers=HANDLERS), key, max_requests)
