"""PDF: from its text layer where that is sound, and by OCR where it is not."""

import re
from collections.abc import Sequence

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.book import Book
from shelftune.extract.cleaning import one_line
from shelftune.extract.legibility import is_enciphered, is_unmapped
from shelftune.extract.outline import under_outline
from shelftune.extract.pdf.bookmarks import bookmarks_of, place_bookmarks
from shelftune.extract.pdf.columns import in_reading_order
from shelftune.extract.pdf.headings import mark_headings
from shelftune.extract.pdf.lines import TextLayer
from shelftune.extract.pdf.margins import remove_margins
from shelftune.extract.pdf.ocr import has_ocr_layer, level_sizes, recognise
from shelftune.extract.pdf.page import Page, body_of
from shelftune.extract.pdf.paragraphs import paragraphs_of
from shelftune.extract.pdf.repair import open_pdf
from shelftune.extract.pdf.slides import without_overlays
from shelftune.extract.source import DAMAGED, NeedsOcr, Source, Unreadable
from shelftune.progress import counted

STAMP_CHARS = 100
"""A scan may carry this much real text: a library's stamp, or a page number."""
FEWEST_SCANS = 4
"""Fewer pictures than this in a book of text are its covers and plates."""

_NO_TITLE = re.compile(r"^untitled|^microsoft \w+ - |\.\w{2,4}$", re.IGNORECASE)


def read(source: Source) -> Book:
    document, notes = open_pdf(source.path)
    with document:
        book = Book(_title(document), notes=notes)
        pages, garbled = _text_layers(document, book)
        scans = [page for page in pages if page.scanned]
        _level_ocr_layer(pages, book)
        if garbled or len(scans) >= min(FEWEST_SCANS, len(pages) / 2):
            _read_pictures(document, [*scans, *garbled], bool(garbled), source, book)
        bookmarks = list(bookmarks_of(document))
    pages = without_overlays([page for page in pages if page.lines])
    body = body_of(pages)
    remove_margins(pages, body)
    for page in pages:
        page.lines = in_reading_order(page.lines)
    paragraphs = paragraphs_of(pages, body)
    if not paragraphs:
        raise Unreadable(" ".join(["No text was found in it.", *book.notes]), not source.no_ocr)
    mark_headings(paragraphs, body)
    marks = place_bookmarks(bookmarks, paragraphs)
    book.blocks = under_outline([paragraph.block() for paragraph in paragraphs], marks)
    return book


def _title(document: pypdfium2.PdfDocument) -> str:
    try:
        title = one_line(document.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return ""
    return "" if _NO_TITLE.search(title) else title


def _text_layers(document: pypdfium2.PdfDocument, book: Book) -> tuple[list[Page], list[Page]]:
    """All pages that can be loaded, and those among them whose text is garbled."""
    pages, texts = [], []
    for index in range(len(document)):
        try:
            sheet = document[index]
            layer = TextLayer(sheet)
        except pypdfium2.PdfiumError:
            continue
        width, height = sheet.get_size()
        scanned = len(layer.text) < STAMP_CHARS and _is_picture(sheet, layer.text)
        pages.append(Page(index + 1, layer.lines(), width > height, scanned))
        texts.append(layer.text)
        sheet.close()
    if not pages:
        raise Unreadable(DAMAGED)
    if lost := len(document) - len(pages):
        book.notes.append(f"It is damaged: {counted(lost, 'page')} could not be loaded.")
    enciphered = is_enciphered("".join(texts[:: len(texts) // 40 + 1]))
    garbled = [
        page
        for page, text in zip(pages, texts, strict=True)
        if not page.scanned and (is_unmapped(text) or (enciphered and is_enciphered(text)))
    ]
    for page in garbled:
        page.lines = []
    return pages, garbled


def _level_ocr_layer(pages: Sequence[Page], book: Book) -> None:
    upright = [page for page in pages if page.lines and not page.landscape and not page.scanned]
    lines = [line for page in upright for line in page.lines]
    if has_ocr_layer(lines):
        level_sizes(lines)
        book.ocr_pages += len(upright)
        for page in upright:
            page.scanned = True


def _is_picture(sheet: pypdfium2.PdfPage, text: str) -> bool:
    """Mostly images, or letters that were turned into drawings."""
    if not text.strip() and pdfium.FPDFPage_CountObjects(sheet) > 200:
        return True
    covered = 0.0
    for image in sheet.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE], max_depth=3):
        left, bottom, right, top = image.get_bounds()
        covered += (right - left) * (top - bottom)
    width, height = sheet.get_size()
    return bool(covered > (0.7 if text.strip() else 0.2) * width * height)


def _read_pictures(
    document: pypdfium2.PdfDocument,
    pages: Sequence[Page],
    garbled: bool,
    source: Source,
    book: Book,
) -> None:
    what = (
        f"{counted(len(pages), 'page')} {'with a garbled font map' if garbled else 'of pictures'}"
    )
    if source.no_ocr:
        book.notes.append(f"{what} could not be read. {source.no_ocr}")
        return
    if source.ocr is None:
        raise NeedsOcr
    by_number = {page.number: page for page in pages}
    folder = source.ocr.store / f"{source.id}-{source.ocr.language}"
    recognised = []
    for done, (number, lines) in enumerate(
        recognise(document, list(by_number), source.ocr, folder)
    ):
        if lines:
            by_number[number].lines, by_number[number].scanned = lines, True
            recognised += lines
            book.ocr_pages += 1
        if source.report:
            source.report(f"OCR of page {done + 1} of {len(pages)}")
    level_sizes(recognised)
    book.notes.append(f"{what} went through OCR ({source.ocr.language}).")
