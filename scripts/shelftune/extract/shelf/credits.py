"""Settling each book's title and author, from Calibre's files and from its other copies."""

from collections.abc import Sequence
from pathlib import Path

from shelftune.extract.book import WARNING
from shelftune.extract.manifest import Document
from shelftune.extract.opf import title_and_author
from shelftune.extract.prose.redaction import Redactor
from shelftune.extract.shelf.duplicates import WHOLE
from shelftune.extract.shelf.library import LibraryFile


def credit_books(documents: Sequence[Document], files: Sequence[LibraryFile]) -> None:
    """Calibre's metadata wins over the file's own. A kept book also learns from its duplicates."""
    calibre = {file.name: _calibre(file.opf) for file in files if file.opf}
    copies = {document.path: [document] for document in documents}
    for document in sorted(documents, key=lambda document: document.id or ""):
        if document.duplicate_of:
            kept = copies[document.duplicate_of]
            if document.chars >= WHOLE * kept[0].chars:  # A part may have its own author.
                kept.append(document)
    for document, *duplicates in copies.values():
        if calibre.get(document.path) == ("", ""):
            document.notes.append(
                f"{WARNING}The OPF file beside it gives no title or author, so the book's own are "
                "used. Edit the book's metadata in Calibre, or set them in the curation file."
            )
        given = [calibre[each.path] for each in (document, *duplicates) if each.path in calibre]
        given += [(document.title, each.author) for each in (document, *duplicates)]
        titles, authors = zip(*given, strict=True)
        document.title = next(filter(None, titles), "")
        document.author = next(filter(None, authors), "")


def _calibre(opf: Path) -> tuple[str, str]:
    try:
        title, author = Redactor().redact(title_and_author(opf.read_bytes()))
    except OSError:
        return "", ""
    return title, author
