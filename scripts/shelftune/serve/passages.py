"""Reading the index without a search: the books, and a passage in its context."""

from dataclasses import asdict
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from shelftune.search.ranking import Library
from shelftune.serve.errors import HttpError

MOST_NEIGHBOURS = 10
SEARCH_ONLY_FIELDS = ("quote", "score")


def passages_around(
    library: Library, id_: str, neighbours: int, path: str | None
) -> list[dict[str, Any]]:
    if not (found := library.index.around(id_, neighbours, path)):
        raise HttpError(
            404,
            "passage_not_found",
            f"The index has no passage {id_}{f' in {path}' if path else ''}. It may have been "
            "rebuilt since, so search again.",
        )
    return [{k: v for k, v in p.as_json().items() if k not in SEARCH_ONLY_FIELDS} for p in found]


def passage_routes(library: Library) -> list[Route]:
    """Starlette runs these in threads, since they may wait for a running search."""

    def books(request: Request) -> Response:
        return JSONResponse({"books": [asdict(book) for book in library.index.books()]})

    def passage(request: Request) -> Response:
        neighbours = request.query_params.get("neighbours", "1")
        if neighbours not in map(str, range(MOST_NEIGHBOURS + 1)):
            message = f"`neighbours` must be a whole number from 0 to {MOST_NEIGHBOURS}."
            raise HttpError(400, "invalid_value", message, "neighbours")
        id_, path = request.path_params["id"], request.query_params.get("path")
        return JSONResponse({"passages": passages_around(library, id_, int(neighbours), path)})

    return [Route("/books", books), Route("/passages/{id}", passage)]
