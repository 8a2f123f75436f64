"""Reading one file into the cache. This is what a worker process runs."""

import re
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path

from shelftune.extract.book import Book
from shelftune.extract.guard import mark_undecoded, mixed_encodings
from shelftune.extract.manifest import store_book
from shelftune.extract.matter.paths import only_chapter
from shelftune.extract.matter.titles import split_label
from shelftune.extract.prose.authors import author_from
from shelftune.extract.prose.redaction import redact_book
from shelftune.extract.prose.stamps import remove_stamps
from shelftune.extract.prose.titles import title_from, without_label_headings
from shelftune.extract.readers.archive import is_unpacked_epub, packed
from shelftune.extract.readers.formats import Format, format_named, format_of
from shelftune.extract.shelf.library import LibraryFile, snapshot
from shelftune.extract.shelf.workers import Report
from shelftune.extract.source import NeedsOcr, SourceFile, Unreadable
from shelftune.runtime.files import digest, read_cached, write_json

_GUTENBERG_TITLE = re.compile(
    r"^The Project Gutenberg e\w+(?: of| #\d+:|,) (.+?)(?:, by .*)?\.?$", re.I
)


@dataclass(slots=True)
class ReadResult:
    """The format of a book that was read, or the reason why its file was rejected."""

    reason: str | None = None
    valid_for: str | None = None
    """A digest of the settings, if other settings could give another result."""
    format: str | None = None


@dataclass(frozen=True, slots=True)
class ReadJob:
    file: LibraryFile
    sha: str
    source: SourceFile
    entry: Path
    """The path of the cache entry's files, without their suffixes."""

    @property
    def book(self) -> Path:
        return self.entry.with_suffix(".book")

    @property
    def settings_digest(self) -> str:
        return digest(self.source.settings.model_dump())

    def recall(self) -> ReadResult | None:
        stored = read_cached(self.entry.with_suffix(".json"))
        if stored is None or stored["valid_for"] not in (None, self.settings_digest):
            return None
        return ReadResult(**stored) if stored["reason"] or self.book.exists() else None

    def remember(self, result: ReadResult) -> ReadResult:
        write_json(self.entry.with_suffix(".json"), asdict(result))
        return result

    def rejected(self, reason: str) -> ReadResult:
        return ReadResult(reason, self.settings_digest)


def read_book(source: SourceFile) -> tuple[Format, Book]:
    """Read a file by its real format, whatever its suffix. Raises `Unreadable` or `NeedsOcr`."""
    if is_unpacked_epub(source.path):
        with packed(source.path) as path:
            return read_book(replace(source, path=path))
    format = format_of(source)
    book: Book = import_module(f"shelftune.extract.readers.{format.name}").read(source)
    if not book.blocks and not book.records:
        raise Unreadable("It holds no text. Check that it is the right file.")
    if format is not format_named(source.path.name):
        book.notes.append(
            f"It is mislabelled, and was read as the {format.name.upper()} that it is."
        )
    redact_book(book, in_project=source.code_path is not None)
    if format.signature is None:
        book.notes += mixed_encodings(source.path.read_bytes())
    remove_stamps(book)
    mark_undecoded(book)
    book.blocks = without_label_headings(book.blocks)
    if book.author in ("", book.title):  # Some programs fill every field with the title.
        book.author = author_from(book.blocks)
    book.title = _title(book)
    return format, book


def _title(book: Book) -> str:
    """A file that is one chapter of a course says which, since the others have the same title."""
    title = _GUTENBERG_TITLE.sub(r"\1", book.title) or title_from(book.blocks)
    word, number, _ = split_label(only_chapter(book.blocks))
    chapter = f"{word} {number}"
    return f"{title} ({chapter})" if number and chapter.lower() not in title.lower() else title


def read_into_cache(job: ReadJob, report: Report) -> ReadResult | None:
    """Returns None if the file needs OCR and the job has none."""
    try:
        with snapshot(job.file, job.sha, job.entry) as path:
            format, book = read_book(replace(job.source, path=path, report=report))
    except NeedsOcr:
        return None
    except Unreadable as error:
        rejection = job.rejected(str(error))
        return job.remember(rejection) if error.lasting else rejection
    store_book(job.book, book)
    result = ReadResult(format=format.name)
    # A result for which Tesseract was missing or failed is not cached: it may work next time.
    return result if job.source.ocr_fault and job.source.settings.ocr else job.remember(result)
