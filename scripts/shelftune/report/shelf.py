"""The books and their passages, as both pages show them."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from shelftune.extract.book import WARNING
from shelftune.extract.manifest import Document, read_documents
from shelftune.files import read_json
from shelftune.progress import progress
from shelftune.report.curation import book_cell, curation_table
from shelftune.select.passage import TRAIL_SEPARATOR, Passage, Selection, read_passages, selections

BLOCK_PASSAGES = 1000
"""Passages are packed in blocks, so that neither we nor the browser hold them as one string."""
FATES = ("used", "nothing kept", "rejected", "duplicate")


@dataclass(frozen=True)
class BookFate:
    path: str
    title: str
    fate: str
    why: str
    notes: list[str]
    kept: int = 0
    passages: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shelf:
    books: list[BookFate]
    judged: list[Selection]
    relevant: Path
    curation: Path
    idle_curation: list[dict[str, Any]]
    """The lines of the curation file that match nothing."""

    @property
    def kept(self) -> int:
        return sum(book.kept for book in self.books)

    @property
    def passages(self) -> int:
        return sum(book.passages for book in self.books)

    @property
    def fates(self) -> Counter[str]:
        return Counter(book.fate for book in self.books)

    @property
    def warned(self) -> int:
        return sum(bool(book.warnings) for book in self.books)

    def packed_setup(self) -> str:
        return _packed(
            {
                "books": [{"path": b.path, "cell": book_cell(b.path)} for b in self.judged],
                "curation": curation_table(self.curation.expanduser()),
                "filename": self.curation.name,
            }
        )

    def packed_passages(self) -> Iterator[str]:
        entries = (
            _entry(number, passage)
            for number, book in enumerate(self.judged)
            for passage in read_passages(self.relevant, book)
        )
        with progress("Packing passages", self.passages, "passages") as task:
            while block := list(islice(entries, BLOCK_PASSAGES)):
                yield _packed(block)
                task.advance(len(block))


def _packed(value: object) -> str:
    """Gzipped JSON in base64: half the size, and with no character that means anything in HTML."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return base64.b64encode(gzip.compress(data, 5, mtime=0)).decode()


def _entry(book: int, passage: Passage) -> dict[str, Any]:
    place = [TRAIL_SEPARATOR.join(passage.chapter)]
    place += [f"page {passage.page}" if passage.page else ""]
    place += [f"line {passage.line}" if passage.line else ""]
    line = passage.curation_line
    return {
        "id": passage.id,
        "book": book,
        "place": ", ".join(filter(None, place)),
        "kept": passage.decision == "keep",
        "reason": passage.reason,
        "detail": f"line {line}" if line else _score(passage.score),
        "text": passage.text,
    }


def _score(score: float | None) -> str:
    return "" if score is None else f"score {score:.2f}"


def _by_reason(verb: str, counts: dict[str, int]) -> str:
    listing = ", ".join(f"{reason} {count:,}" for reason, count in Counter(counts).most_common())
    return f"{verb}: {listing}." if listing else ""


def _fate(document: Document, selection: Selection | None) -> BookFate:
    path, title = document.path, document.title
    notes = [note for note in document.notes if not note.startswith(WARNING)]
    if selection is None:
        copy = f"{document.duplicate_of} is read instead." if document.duplicate_of else ""
        reason = (document.reason or "").rstrip(".")
        why = f"{reason[0].upper()}{reason[1:]}." if reason else ""
        if not document.duplicate_of or document.duplicate_of not in why:
            why = f"{why} {copy}".strip()
        return BookFate(path, title, document.status, why, notes)
    kept, dropped = sum(selection.kept.values()), sum(selection.dropped.values())
    why = f"{_by_reason('Kept', selection.kept)} {_by_reason('Dropped', selection.dropped)}".strip()
    warnings = tuple(filter(None, [*document.warnings, selection.topic_loss]))
    fate = "used" if kept else "nothing kept"
    return BookFate(path, title, fate, why, notes, kept, kept + dropped, warnings)


def read_shelf(manifest: Path, relevant: Path, curation: Path) -> Shelf:
    judged = {selection.path: selection for selection in selections(relevant)}
    books = [_fate(document, judged.get(document.path)) for document in read_documents(manifest)]
    books.sort(key=lambda book: (FATES.index(book.fate), not book.warnings, book.path.casefold()))
    in_order = [judged[book.path] for book in books if book.path in judged]
    return Shelf(books, in_order, relevant, curation, read_json(relevant)["unmatched_curation"])
