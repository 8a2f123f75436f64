"""What earlier readers stored: OCR pages, and books that a curation file may still refer to."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from shelftune.extract.book import Book
from shelftune.extract.manifest import read_stored_book
from shelftune.folders import STORE
from shelftune.runtime.files import file_digest, remove

FORMER_BOOKS = STORE / "former-books"
OCR_PAGES = STORE / "ocr" / "checked"


def clear_caches(cache: Path, entries: Mapping[Path, str]) -> None:
    """Delete earlier readers' caches, and all that is stored of books that have left the library.

    A reading that differs from today's is saved. `entries` gives each cache entry's book id.
    """
    for old_cache in set(cache.parent.glob("*")) - {cache}:
        for entry, book_id in entries.items():
            old, new = (old_cache / entry.name).with_suffix(".book"), entry.with_suffix(".book")
            if old.is_file() and not (new.is_file() and file_digest(old) == file_digest(new)):
                (FORMER_BOOKS / book_id).mkdir(parents=True, exist_ok=True)
                old.replace(FORMER_BOOKS / book_id / f"{old_cache.name}.book")
        remove(old_cache)
    wanted = {entry.name for entry in entries} | set(entries.values())
    for path in [*cache.glob("*"), *FORMER_BOOKS.glob("*")]:
        if path.stem not in wanted:
            remove(path)


def former_books(book_id: str) -> Iterator[Book]:
    return map(read_stored_book, sorted((FORMER_BOOKS / book_id).glob("*.book")))


def adopt_ocr_pages(book: Path, book_id: str) -> None:
    """Keep the pages that an earlier release read by OCR, unless the book has changed since.

    That release did not check that the bytes which it read were those which it had hashed.
    """
    for folder in OCR_PAGES.parent.glob(f"{book_id}-*"):
        unchanged = all(page.stat().st_mtime > book.stat().st_ctime for page in folder.iterdir())
        if unchanged and not (OCR_PAGES / folder.name).exists():
            OCR_PAGES.mkdir(exist_ok=True)
            folder.replace(OCR_PAGES / folder.name)
        remove(folder)
