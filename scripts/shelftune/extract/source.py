"""A reader's input, and the errors that a reader raises."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from shelftune.config.extract import Extract
from shelftune.runtime.progress import log

OCR_PAGE_SECONDS = 240

DAMAGED = "It is damaged or cut short. Download or copy it again."
DRM = "It is locked with DRM. Use a copy without DRM."
PASSWORD = "It needs a password. Save a copy without one."


@dataclass(frozen=True, slots=True)
class Ocr:
    """How to run Tesseract, and where to keep the pages that it has read."""

    program: Path
    language: str
    threads: int
    store: Path
    failures: dict[str, str] = field(default_factory=dict, compare=False)
    """What to tell the user, by each place in the book on which Tesseract failed."""

    def folder(self, book_id: str) -> Path:
        return self.store / f"{book_id}-{self.language}"


@dataclass(frozen=True, slots=True)
class SourceFile:
    """One file to read. A reader must not let the name of `path` reach the book."""

    path: Path
    id: str
    settings: Extract
    code_path: str | None = None
    """For source code and what else a project holds, the path within that project."""
    ocr: Ocr | None = None
    no_ocr: str | None = None
    """Why OCR is not available, and what to do about it."""
    report: Callable[[str], None] = log
    """Reports progress in a long step. Each call restarts the time limit."""

    @property
    def ocr_fault(self) -> str | None:
        """Why OCR is not available or has failed, and what to do about it."""
        return next(iter(self.ocr.failures.values()), None) if self.ocr else self.no_ocr


class Unreadable(Exception):
    """The file gives no book. The message names the cause and the next step."""

    def __init__(self, reason: str, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting
        """False if the cause may lie outside the file, so that the next run tries again."""


class NeedsOcr(Exception):
    """The reader was given neither `ocr` nor `no_ocr`. Tesseract is fetched only on demand."""
