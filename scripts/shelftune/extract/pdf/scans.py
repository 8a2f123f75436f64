"""Which pages go through OCR, and what to tell the user about them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pypdfium2

from shelftune.extract.book import WARNING, Book
from shelftune.extract.guard import listed
from shelftune.extract.pdf.ocr import SURE, confidence, level_sizes, recognise, shows_text
from shelftune.extract.pdf.page import Line, Page
from shelftune.extract.source import NeedsOcr, Source
from shelftune.progress import counted

FEWEST_SCANS = 4
"""Fewer pictures than this in a book of text are read only if they look like print."""
SAMPLED_PAGES = 3
LEAST_AGREEMENT = 0.9
"""An OCR layer is poor if it has less than this share of the words that Tesseract is sure of."""
MOST_MISSPELT = 0.04

_WORD = re.compile(r"[^\W\d_]{3,}")
_MISSPELT = re.compile(r"[a-z][\d^~|\\{}<>]+[a-z]|\b[a-z]+[A-Z][a-z]*\b")


@dataclass(slots=True)
class Doubtful:
    """The pages whose text layer may not be what they show."""

    pictures: list[Page] = field(default_factory=list)
    """With next to no text."""
    stamped: list[Page] = field(default_factory=list)
    """Pictures under a few lines of text."""
    overlaid: list[Page] = field(default_factory=list)
    """Pictures under some other program's OCR."""
    garbled: list[Page] = field(default_factory=list)

    def add_garbled(self, page: Page) -> None:
        self.stamped = [other for other in self.stamped if other is not page]
        self.overlaid = [other for other in self.overlaid if other is not page]
        self.garbled.append(page)


def read_scans(
    document: pypdfium2.PdfDocument, doubtful: Doubtful, source: Source, book: Book
) -> list[Page]:
    """Put what OCR reads on the pages that need it, and return those."""
    scans = doubtful.pictures
    if not doubtful.garbled and len(scans) < min(FEWEST_SCANS, len(document) / 2):
        scans = [page for page in scans if shows_text(document, page.number, bare=True)]
    scans = scans + [page for page in doubtful.stamped if shows_text(document, page.number, True)]
    poor = [page for page in doubtful.overlaid if _is_misspelt(page.lines)]
    if source.no_ocr:
        for page in (*scans, *doubtful.garbled, *poor):
            page.pictures = []
        for pages, what in _kinds(scans, doubtful.garbled, poor):
            book.notes.append(f"{WARNING}{what} could not be read{_named(pages)}. {source.no_ocr}")
        return []
    reader = _Reader(document, source, {page.number for page in doubtful.garbled})
    if len(poor) < len(doubtful.overlaid) and reader.disagrees(doubtful.overlaid):
        poor = doubtful.overlaid
    wanted = [*scans, *doubtful.garbled, *poor]
    layered = {page.number for page in poor}
    recognised: list[Line] = []
    unsure = []
    for page, lines in reader.read(wanted):
        page.pictures = []
        sure = confidence(lines) >= SURE
        if not sure and (page.number in layered or shows_text(document, page.number, False)):
            unsure.append(page)
        if lines and (sure or page.number not in layered):
            page.lines = lines if page.number in layered else lines + _beside(page.lines, lines)
            page.scanned = True
            recognised += lines
            book.ocr_pages += 1
    level_sizes(recognised)
    for _, what in _kinds(scans, doubtful.garbled, poor):
        book.notes.append(f"{what} went through OCR ({source.settings.ocr_language}).")
    if unsure:
        book.notes.append(
            f"{WARNING}OCR made out little of {counted(len(unsure), 'page')}{_named(unsure)}. "
            "Check that `extract.ocr` names the book's language, or scan them again."
        )
    return wanted


def _kinds(*groups: Sequence[Page]) -> Iterator[tuple[Sequence[Page], str]]:
    names = ("of pictures", "with a garbled font map", "with a poor OCR layer")
    for pages, name in zip(groups, names, strict=True):
        if pages:
            yield pages, f"{counted(len(pages), 'page')} {name}"


def _named(pages: Sequence[Page]) -> str:
    return f" ({listed(sorted(page.number for page in pages))})"


def _beside(typed: Sequence[Line], recognised: Sequence[Line]) -> list[Line]:
    """The page's own lines, less any that OCR found in the picture too."""
    seen = _words(recognised)
    return [line for line in typed if not _words([line]) <= seen]


def _words(lines: Sequence[Line]) -> set[str]:
    """Without accents, which Tesseract misses in another language than its own."""
    text = unicodedata.normalize("NFKD", " ".join(line.text for line in lines).lower())
    return set(_WORD.findall(re.sub("[\u0300-\u036f]", "", text)))


def _is_misspelt(lines: Sequence[Line]) -> bool:
    text = " ".join(line.text for line in lines)
    return len(_MISSPELT.findall(text)) > max(3, MOST_MISSPELT * text.count(" "))


@dataclass(frozen=True, slots=True)
class _Reader:
    document: pypdfium2.PdfDocument
    source: Source
    garbled: set[int]

    def read(self, pages: Sequence[Page]) -> Iterator[tuple[Page, list[Line]]]:
        if not pages:
            return
        source = self.source
        if source.ocr is None:
            raise NeedsOcr
        folder = source.ocr.folder(source.id)
        numbers = [page.number for page in pages]
        bare = {page.number for page in pages if page.lines or page.sideways} - self.garbled
        found = recognise(self.document, numbers, source.ocr, folder, bare)
        for done, (page, (_, lines)) in enumerate(zip(pages, found, strict=True), 1):
            yield page, lines
            if source.report:
                source.report(f"OCR of page {done} of {len(pages)}")

    def disagrees(self, pages: Sequence[Page]) -> bool:
        """Whether Tesseract reads a few of these pages otherwise than their layer has them."""
        step = -(-len(pages) // SAMPLED_PAGES)
        agreed = total = 0
        for page, lines in self.read(pages[step // 2 :: step]):
            words = _words([line for line in lines if line.confidence >= 90])
            agreed, total = agreed + len(words & _words(page.lines)), total + len(words)
        return total > 20 and agreed < LEAST_AGREEMENT * total
