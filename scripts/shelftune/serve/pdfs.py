"""Serving a book's own PDF, so that the page can open it at a source's page."""

from pathlib import Path

from starlette.responses import FileResponse

from shelftune.config.layers import load_config
from shelftune.folders import BUILD_FILE
from shelftune.runtime.files import read_cached
from shelftune.search.index import SearchIndex
from shelftune.serve.errors import HttpError
from shelftune.serve.guards import HEADERS
from shelftune.workflow.guards import SAMPLE


def pdf_response(index: SearchIndex, path: str) -> FileResponse:
    """Only a PDF that the index lists is served, whatever else the library holds."""
    if any(passage.pages for passage in index.passages(path)[:1]):
        # The last build may have been given its library by a flag.
        built = (read_cached(BUILD_FILE) or {}).get("config", {}).get("library")
        for library in (Path(built or load_config({}).library).expanduser(), SAMPLE):
            if (library / path).is_file():
                return FileResponse(library / path, headers=HEADERS, media_type="application/pdf")
    raise HttpError(
        404,
        "pdf_not_found",
        f"{path} is not a PDF of this library. If it has been moved, rebuild the index with: "
        "shelftune run index.sqlite",
    )
