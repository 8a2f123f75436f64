"""Which pages go through OCR, and what to tell the user about them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median

import pypdfium2

from shelftune.extract.book import WARNING, Book
from shelftune.extract.guard import ink, listed
from shelftune.extract.pdf.ocr import SURE, confidence, recognise, shows_text
from shelftune.extract.pdf.page import TextLine, TextPage
from shelftune.extract.source import SourceFile
from shelftune.runtime.progress import counted

FEWEST_SCANS = 4
"""Fewer pictures than this in a book of text are read only if they look like print."""
SAMPLED_PAGES = 3
LEAST_AGREEMENT = 0.9
"""An OCR layer is poor if it has less than this share of the words that Tesseract is sure of."""
MOST_MISSPELT = 0.04
ADVICE = "Check that `extract.ocr` names the book's language, or scan them again."

_WORD = re.compile(r"[^\W\d_]{3,}")
_MISSPELT = re.compile(r"[a-z][\d^~|\\{}<>]+[a-z]|\b[a-z]+[A-Z][a-z]*\b")


def read_scans(
    document: pypdfium2.PdfDocument, pages: Sequence[TextPage], source: SourceFile, book: Book
) -> None:
    """Run OCR on the pages that need it, or else flag them."""
    _level_ocr_layer(pages, book)
    scans, stamped, overlaid, garbled = (
        [page for page in pages if page.doubt == doubt]
        for doubt in ("picture", "stamped", "overlaid", "garbled")
    )
    if not garbled and len(scans) < min(FEWEST_SCANS, len(document) / 2):
        scans = [page for page in scans if shows_text(document, page.number, bare=True)]
    scans += [page for page in stamped if shows_text(document, page.number, bare=True)]
    poor = [page for page in overlaid if _is_misspelt(page.lines)]
    if not source.no_ocr and len(poor) < len(overlaid) and _disagrees(document, overlaid, source):
        poor = overlaid
    wanted = [*scans, *garbled, *poor]
    for page in wanted:
        page.pictures = []
    kinds = {
        "of pictures": scans,
        "with a garbled font map": garbled,
        "with a poor OCR layer": poor,
    }
    for kind, group in kinds.items():
        what = f"{counted(len(group), 'page')} {kind}"
        if group and source.no_ocr:
            book.notes.append(f"{WARNING}{what} could not be read{_named(group)}. {source.no_ocr}")
        elif group:
            book.notes.append(f"{what} went through OCR ({source.settings.ocr_language}).")
    if source.no_ocr:
        return
    recognised: list[TextLine] = []
    unsure = []
    for page, lines in zip(wanted, recognise(document, wanted, source), strict=True):
        sure, layered = confidence(lines) >= SURE, page.doubt == "overlaid"
        failed = source.ocr_fault and not lines
        if not sure and (layered or failed or shows_text(document, page.number, bare=False)):
            unsure.append(page)
        if lines and (sure or not layered):
            page.lines = lines if layered else lines + _beside(page.lines, lines)
            page.scanned = True
            recognised += lines
            book.ocr_pages += 1
        page.ink = sum(ink(line.text) for line in page.lines)
    _level_sizes(recognised)
    if unsure:
        what = f"{counted(len(unsure), 'page')}{_named(unsure)}"
        book.notes.append(f"{WARNING}OCR made out little of {what}. {source.ocr_fault or ADVICE}")


def _level_ocr_layer(pages: Sequence[TextPage], book: Book) -> None:
    """Another program's OCR sizes each line to fit the scan, which would hide the paragraphs."""
    upright = [page for page in pages if page.lines and not page.landscape and not page.scanned]
    lines = [line for page in upright for line in page.lines]
    sizes = Counter(line.size for line in lines if len(line.text) > 30)
    if sizes.total() > 20 and max(sizes.values()) < 0.25 * sizes.total():
        _level_sizes(lines)
        book.ocr_pages += len(upright)
        for page in upright:
            page.scanned = True


def _level_sizes(lines: Sequence[TextLine]) -> None:
    """Give all lines one size unless they are much taller: OCR heights vary with the letters."""
    usual = round(median(line.size for line in lines), 1) if lines else 0
    for line in lines:
        line.size = round(line.size) if line.size > 1.5 * usual else usual


def _named(pages: Sequence[TextPage]) -> str:
    return f" ({listed(sorted(page.number for page in pages))})"


def _beside(typed: Sequence[TextLine], recognised: Sequence[TextLine]) -> list[TextLine]:
    """The page's own lines, less any that OCR found in the picture too."""
    seen = _words(recognised)
    return [line for line in typed if not _words([line]) <= seen]


def _words(lines: Sequence[TextLine]) -> set[str]:
    """The lines' words without accents, which Tesseract misses in other languages."""
    text = unicodedata.normalize("NFKD", " ".join(line.text for line in lines).lower())
    return set(_WORD.findall(re.sub("[\u0300-\u036f]", "", text)))


def _is_misspelt(lines: Sequence[TextLine]) -> bool:
    text = " ".join(line.text for line in lines)
    return len(_MISSPELT.findall(text)) > max(3, MOST_MISSPELT * text.count(" "))


def _disagrees(
    document: pypdfium2.PdfDocument, pages: Sequence[TextPage], source: SourceFile
) -> bool:
    """Whether Tesseract reads a sample of these pages differently from their OCR layer."""
    step = -(-len(pages) // SAMPLED_PAGES)
    sample = pages[step // 2 :: step]
    agreed = total = 0
    for page, lines in zip(sample, recognise(document, sample, source), strict=True):
        words = _words([line for line in lines if line.confidence >= 90])
        agreed, total = agreed + len(words & _words(page.lines)), total + len(words)
    return total > 20 and agreed < LEAST_AGREEMENT * total
