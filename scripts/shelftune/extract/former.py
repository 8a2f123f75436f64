"""Books as earlier versions of the readers gave them, which a curation file may still refer to."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from shelftune.extract.book import Book
from shelftune.extract.manifest import read_stored_book
from shelftune.files import file_digest, remove
from shelftune.folders import STORE

FORMER_BOOKS = STORE / "former-books"


def keep_former(old_cache: Path, entries: Mapping[Path, str]) -> None:
    """Save the readings that differ from today's. `entries` gives each cache entry's book id."""
    for entry, book_id in entries.items():
        old, new = (old_cache / entry.name).with_suffix(".book"), entry.with_suffix(".book")
        if old.is_file() and not (new.is_file() and file_digest(old) == file_digest(new)):
            (FORMER_BOOKS / book_id).mkdir(parents=True, exist_ok=True)
            old.replace(FORMER_BOOKS / book_id / f"{old_cache.name}.book")


def forget_former(shelved: set[str]) -> None:
    """Of the books that have left the library."""
    for folder in FORMER_BOOKS.glob("*"):
        if folder.name not in shelved:
            remove(folder)


def former_books(book_id: str) -> Iterator[Book]:
    return map(read_stored_book, sorted((FORMER_BOOKS / book_id).glob("*.book")))
