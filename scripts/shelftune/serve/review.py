"""The routes of `shelftune review`, behind the guard."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from shelftune.dataset.review import approve, is_approved
from shelftune.report.live import OTHER_COPIES, RELEVANT, LiveReview
from shelftune.report.page import render
from shelftune.report.passages import book_cell
from shelftune.runtime.digests import file_fingerprint
from shelftune.runtime.files import file_digest
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.store import CurationFile
from shelftune.serve.errors import HttpError, parse_body
from shelftune.serve.guards import HEADERS, Guard, site
from shelftune.workflow.fingerprints import DATASET
from shelftune.workflow.launch import BuildFailed, build
from shelftune.workflow.records import StageRecord

MAX_REQUESTS = 16
BODY_BYTES = 64 << 20
"""A change may name every passage of a shelf."""


class PageRequest(BaseModel):
    lines: list[CurationLine] = []
    is_switch: bool = False
    edition: str = ""
    version: str = ""
    """`edition` and `version` identify what the page showed."""


class Review:
    def __init__(self, curation: Path, arguments: Sequence[str]) -> None:
        """`arguments` go to Snakemake when the dataset is built."""
        self._file, self._arguments = CurationFile(curation), arguments
        self.live = LiveReview(self._file)
        self._lock = threading.RLock()

    def content(self, request: Request) -> Response:
        with self._lock:
            state = self.state()
            html = render("review_content", content=self.live.content, state=state, editable=True)
        return HTMLResponse(html, headers=HEADERS)

    def _approved(self) -> bool:
        """Whether the dataset on disk is approved, and matches the page's decisions."""
        record = StageRecord.load("dataset")
        return bool(
            record
            and RELEVANT.exists()
            and record.inputs.get(str(RELEVANT)) == file_digest(RELEVANT)
            and record.fingerprint["curation"] == file_fingerprint(str(self._file.path))
            and is_approved(DATASET)
        )

    def state(self, _: PageRequest | None = None) -> dict[str, Any]:
        with self._lock:
            extra = {"undoable": self._file.can_undo(), "approved": self._approved()}
            return self.live.state() | extra | {"file": str(self._file.path)}

    def decide(self, asked: PageRequest) -> dict[str, Any]:
        with self._lock:
            books = {book_cell(book.path) for book in self.live.content.books}
            if unknown := next((line for line in asked.lines if line.book not in books), None):
                message = f"There is no book `{unknown.book}` in the library. Reload the page."
                raise HttpError(409, "unknown_book", message)
            self.live.save(asked.lines, asked.is_switch)
        return self._after_change()

    def undo(self, _: PageRequest) -> dict[str, Any]:
        with self._lock:
            undone = self._file.undo()
        return self._after_change() | {"undone": undone}

    def _after_change(self) -> dict[str, Any]:
        """Another copy of a book has other passages, which only the select stage can produce."""
        if self.state()["problem"] == OTHER_COPIES:
            with suppress(BuildFailed):  # The change is saved, and the console has the error.
                build([str(RELEVANT), *self._arguments])
        return self.state()

    def approve(self, asked: PageRequest) -> dict[str, Any]:
        """The build may change the edition: a dropped book's text is no longer a repeat."""
        edition, sources = self.state()["edition"], _selected_from()
        build([str(DATASET.name), *self._arguments])
        with self._lock:
            changes = {
                "The books or the config have changed": _selected_from() != sources,
                "The decisions have changed": self._file.version != asked.version,
                "A build has changed the passages": edition != asked.edition,
            }
            if cause := next((cause for cause, changed in changes.items() if changed), None):
                message = f"{cause} since the page showed them. Look again, and then approve."
                raise HttpError(409, "changed", message)
            approve(DATASET)
            return self.state()


def _selected_from() -> object:
    """All that the last selection was made from, apart from the curation file."""
    record = StageRecord.load("select")
    return record and (record.inputs, record.fingerprint | {"curation": None})


def _route(path: str, act: Callable[[PageRequest], dict[str, Any]], method: str = "POST") -> Route:
    async def endpoint(request: Request) -> Response:
        asked = parse_body(PageRequest, await request.body() or b"{}")
        return JSONResponse(await run_in_threadpool(act, asked), headers=HEADERS)

    return Route(path, endpoint, methods=[method])


def application(review: Review, key: str | None) -> Guard:
    routes = [
        Route("/content", review.content),
        _route("/state", review.state, "GET"),
        _route("/decisions", review.decide),
        _route("/undo", review.undo),
        _route("/approval", review.approve),
    ]
    return Guard(site(render("review", editable=True), routes), key, MAX_REQUESTS, BODY_BYTES)
