"""Reading one file into the cache. This is what a worker process runs."""

from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from shelftune.extract.book import Book
from shelftune.extract.guard import mark_undecoded, mixed_encodings
from shelftune.extract.manifest import read_stored_book, readable_text, store_book
from shelftune.extract.prose.legibility import noise
from shelftune.extract.prose.redaction import redact_book
from shelftune.extract.prose.stamps import remove_stamps
from shelftune.extract.prose.titles import title_from, without_label_headings
from shelftune.extract.readers.archive import is_unpacked_epub, packed
from shelftune.extract.readers.formats import Format, format_named, format_of
from shelftune.extract.shelf.duplicates import OCR_RANK, Copy, hashes_of, variety_of
from shelftune.extract.shelf.library import LibraryFile, snapshot
from shelftune.extract.shelf.workers import Report
from shelftune.extract.source import NeedsOcr, SourceFile, Unreadable
from shelftune.runtime.files import digest, read_cached, replacing, write_json, write_text


@dataclass(slots=True)
class ReadResult:
    """The facts about a book that was read, or the reason why its file was rejected."""

    reason: str | None = None
    valid_for: str | None = None
    """A digest of the settings, if other settings could give another result."""
    title: str = ""
    kind: str | None = None
    format: str | None = None
    chars: int = 0
    notes: list[str] = field(default_factory=list)
    text_digest: str = ""
    rank: int = 0
    noise: float = 0.0
    variety: float = 0.0
    accented: bool = False


@dataclass(frozen=True, slots=True)
class ReadJob:
    file: LibraryFile
    sha: str
    source: SourceFile
    entry: Path
    """The path of the cache entry's files, without their suffixes."""

    @property
    def text(self) -> Path:
        return self.entry.with_suffix(".txt")

    @property
    def book(self) -> Path:
        return self.entry.with_suffix(".book")

    @property
    def hashes(self) -> Path:
        return self.entry.with_suffix(".hashes")

    @property
    def settings_digest(self) -> str:
        return digest(self.source.settings.model_dump())

    def recall(self) -> ReadResult | None:
        stored = read_cached(self.entry.with_suffix(".json"))
        if stored is None or stored["valid_for"] not in (None, self.settings_digest):
            return None
        whole = stored["reason"] or all(
            path.exists() for path in (self.text, self.book, self.hashes)
        )
        return ReadResult(**stored) if whole else None

    def remember(self, result: ReadResult) -> ReadResult:
        write_json(self.entry.with_suffix(".json"), asdict(result))
        return result

    def rejected(self, reason: str) -> ReadResult:
        return ReadResult(reason, self.settings_digest)

    def copy(self, result: ReadResult) -> Copy:
        return Copy(
            self.source.id,
            np.fromfile(self.hashes, np.uint64),
            lambda: read_stored_book(self.book).blocks,
            result.variety,
            result.noise,
            result.rank,
            result.accented,
        )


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
    book.title = book.title or title_from(book.blocks)
    return format, book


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
    text = readable_text(book)
    prose = text if book.kind == "prose" else ""
    write_text(job.text, text)
    store_book(job.book, book)
    with replacing(job.hashes) as scratch:
        scratch.write_bytes(hashes_of(prose).tobytes())
    result = ReadResult(
        title=book.title,
        kind=book.kind,
        format=format.name,
        chars=len(text),
        notes=book.notes,
        text_digest=digest(book.kind, [record.row for record in book.records] or text),
        rank=OCR_RANK if book.ocr_pages > len({b.page for b in book.blocks}) / 2 else format.rank,
        noise=noise(text),
        variety=variety_of(prose),
        accented=not text.isascii(),
    )
    # A result for which Tesseract was missing or failed is not cached: it may work next time.
    return result if job.source.ocr_fault and job.source.settings.ocr else job.remember(result)
