"""The text of each passage that the curation file names, kept for when its id changes."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from pydantic import TypeAdapter

from shelftune.extract.manifest import Document
from shelftune.extract.shelf.former import former_books
from shelftune.folders import STORE
from shelftune.runtime.files import read_cached, write_json
from shelftune.select.curation.follow import Trace
from shelftune.select.passage import Passage
from shelftune.select.split import split_book

TRACES = STORE / "curated-passages.json"

Traces = dict[str, dict[str, Trace]]
"""By passage id, and then by the path that its book had."""
_STORED = TypeAdapter(Traces)


def traces_of(passages: Sequence[Passage], ids: Collection[str]) -> dict[str, Trace]:
    return {
        passage.id: Trace(passage.text, page=passage.page, place=at / len(passages))
        for at, passage in enumerate(passages)
        if passage.id in ids
    }


def former_passages(document: Document) -> Iterable[list[Passage]]:
    """The book's passages under each earlier reading of it."""
    return (split_book(book, document.path) for book in former_books(document.id or "none"))


def recall(ids: set[str], documents: Sequence[Document]) -> Traces:
    """The traces that earlier builds saved, and those found in the books' earlier readings."""
    known = _STORED.validate_python((read_cached(TRACES) or {}).get("passages", {}))
    if wanted := ids - known.keys():
        for document in documents:
            for passages in former_passages(document):
                add(known, document.path, traces_of(passages, wanted))
    return known


def add(known: Traces, path: str, found: Mapping[str, Trace]) -> None:
    for passage_id, trace in found.items():
        known.setdefault(passage_id, {})[path] = trace


def remember(known: Traces) -> None:
    if known:
        write_json(TRACES, {"passages": _STORED.dump_python(known)})
