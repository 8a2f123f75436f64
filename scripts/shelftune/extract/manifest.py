"""manifest.json and the stored books: all that later stages need to read."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal

from shelftune.errors import UserError
from shelftune.extract.book import WARNING, Block, Book, Record
from shelftune.models.chat.rows import row_text
from shelftune.runtime.files import read_json, write_json, write_text

__all__ = ["Document", "kept_documents", "load_book", "read_documents"]

Status = Literal["kept", "duplicate", "rejected"]

_BLOCK_FIELDS = attrgetter(
    "text", "kind", "level", "page", "outline", "semantics", "last_page", "turns", "guessed"
)


@dataclass(slots=True)
class Document:
    """One file of the library, and what became of it."""

    path: str
    """Relative to the library, with forward slashes."""
    status: Status
    id: str | None = None
    """A hash of the file's bytes. None only if they could not be read."""
    duplicate_of: str | None = None
    reason: str | None = None
    title: str = ""
    kind: str | None = None
    format: str | None = None
    chars: int = 0
    notes: list[str] = field(default_factory=list)
    text: str | None = None
    """A kept book as readable text, relative to the manifest."""
    book: str | None = None
    """The book with its structure, for `load_book`. A duplicate has it too."""
    overlaps: list[str] = field(default_factory=list)
    """The paths of cleaner kept books that have some of this one's body."""
    author: str = ""

    @property
    def warnings(self) -> list[str]:
        """The notes which say that text may be missing or wrong."""
        return [note.removeprefix(WARNING) for note in self.notes if note.startswith(WARNING)]


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    write_json(path, {"documents": [asdict(document) for document in documents]})


def read_documents(manifest: Path) -> list[Document]:
    return [Document(**entry) for entry in read_json(manifest)["documents"]]


def kept_documents(manifest: Path) -> list[Document]:
    """The kept documents, sorted by id, so that renaming a file does not change the order."""
    kept = [document for document in read_documents(manifest) if document.status == "kept"]
    return sorted(kept, key=lambda document: document.id or "")


def load_book(manifest: Path, document: Document) -> Book:
    path = manifest.parent / str(document.book)
    if not path.is_file():
        raise UserError(f"{path} is missing. Delete {manifest} and run again.")
    return replace(read_stored_book(path), title=document.title, author=document.author)


def read_stored_book(path: Path) -> Book:
    stored = read_json(path)
    stored["blocks"] = [
        Block(*(tuple(value) if isinstance(value, list) else value for value in values))  # type: ignore[arg-type]
        for values in stored["blocks"]
    ]
    stored["records"] = [Record(*record) for record in stored["records"]]
    return Book(**stored)


def store_book(path: Path, book: Book) -> None:
    stored = {
        "format_version": 1,
        "title": book.title,
        "author": book.author,
        "kind": book.kind,
        "notes": book.notes,
        "ocr_pages": book.ocr_pages,
        "page_labels": book.page_labels,
        "blocks": list(map(_BLOCK_FIELDS, book.blocks)),
        "records": [(record.row, record.line) for record in book.records],
    }
    # Not `write_json`: indenting takes the slow encoder, and a book has thousands of blocks.
    write_text(path, json.dumps(stored, ensure_ascii=False))


def readable_text(book: Book) -> str:
    """A book for people to read, with headings marked as in Markdown."""
    parts = [f"{'#' * b.level} {b.text}" if b.kind == "heading" else b.text for b in book.blocks]
    parts += [row_text(record.row) for record in book.records]
    return "\n\n".join(parts) + "\n"
