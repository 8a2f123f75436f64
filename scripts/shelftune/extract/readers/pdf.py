"""Reading a PDF from its text layer, and by OCR where that is missing or garbled."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.book import WARNING, Block, Book
from shelftune.extract.guard import Tally, ink, listed, shortfall
from shelftune.extract.pdf.bookmarks import bookmarks_of, place_bookmarks
from shelftune.extract.pdf.columns import in_reading_order
from shelftune.extract.pdf.headings import mark_headings
from shelftune.extract.pdf.intrusions import (
    join_drop_caps,
    remove_line_numbers,
    remove_page_stamps,
    set_side_notes_apart,
)
from shelftune.extract.pdf.ligatures import spell_out_ligatures
from shelftune.extract.pdf.lines import TextLayer
from shelftune.extract.pdf.margins import remove_margins
from shelftune.extract.pdf.objects import picture_share, survey
from shelftune.extract.pdf.ocr import has_ocr_layer, level_sizes
from shelftune.extract.pdf.page import Body, TextPage, body_of
from shelftune.extract.pdf.paragraphs import paragraphs_of
from shelftune.extract.pdf.repair import open_pdf
from shelftune.extract.pdf.scans import read_scans
from shelftune.extract.pdf.slides import without_overlays
from shelftune.extract.pdf.tables import with_tables
from shelftune.extract.pictures.in_pdf import insert_pictures, read_pictures
from shelftune.extract.pictures.reader import PictureReader
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.legibility import is_enciphered, is_unmapped
from shelftune.extract.prose.outline import under_outline
from shelftune.extract.prose.stamps import stamp_note
from shelftune.extract.prose.wrapping import Unwrapper
from shelftune.extract.source import DAMAGED, SourceFile, Unreadable
from shelftune.runtime.progress import counted

STAMP_CHARS = 100
"""A picture with less real text than this, such as a page number, has none to speak of."""
NOTICE_CHARS = 1000
"""A scan may carry this much: a library's notice, or a buyer's address."""
LABEL_CHARS = 40
"""Less sideways text than this is the label of an axis."""

_NO_TITLE = re.compile(r"^untitled|^microsoft \w+ - |\.\w{2,4}$", re.IGNORECASE)


def read(source: SourceFile) -> Book:
    document, notes = open_pdf(source.path)
    with document:
        book = Book(_title(document), notes=notes)
        pages, went_in = _text_layers(document, book)
        _level_ocr_layer(pages, book)
        for page in read_scans(document, pages, source, book):
            went_in[page.number] = sum(ink(line.text) for line in page.lines)
        reader = PictureReader(source)
        pictures = list(read_pictures(document, pages, reader))
        book.notes += reader.notes()
        bookmarks = list(bookmarks_of(document))
    filled = [page for page in pages if page.lines]
    pages = without_overlays(filled, keep={picture.page for picture in pictures})
    for number in {page.number for page in filled} - {page.number for page in pages}:
        del went_in[number]
    spell_out_ligatures([line for page in pages for line in (*page.lines, *page.sideways)])
    body = body_of(pages)
    remove_margins(pages, body)
    stamps = remove_page_stamps(pages)
    for stamp in stamps:
        went_in[stamp.page] -= ink(stamp.text)
    unwrapper = Unwrapper([line.text for page in pages for line in page.lines])
    for page in pages:
        _lay_out(page, body, unwrapper)
    paragraphs = paragraphs_of(pages, body, unwrapper)
    mark_headings(paragraphs, body)
    insert_pictures(paragraphs, pictures)
    if not paragraphs:
        told = [note.removeprefix(WARNING) for note in book.notes]
        raise Unreadable(" ".join(["No text was found in it.", *told]), not source.ocr_fault)
    marks = place_bookmarks(bookmarks, paragraphs)
    book.blocks = under_outline([paragraph.block() for paragraph in paragraphs], marks)
    came_out = _ink_by_page(book.blocks)
    book.notes += stamp_note(len(stamps))
    book.notes += shortfall(Tally(f"page {at}", went_in[at], came_out[at]) for at in went_in)
    return book


def _lay_out(page: TextPage, body: Body, unwrapper: Unwrapper) -> None:
    remove_line_numbers(page)
    join_drop_caps(page, unwrapper.is_word)
    set_side_notes_apart(page, body)
    page.lines = with_tables(in_reading_order(page.lines), body, unwrapper)
    if len(page.sideways) > 1 and sum(len(line.text) for line in page.sideways) > LABEL_CHARS:
        page.sideways = with_tables(in_reading_order(page.sideways), body, unwrapper)
    else:
        page.sideways = []


def _ink_by_page(blocks: Sequence[Block]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for block in blocks:
        for page, (start, end) in enumerate(pairwise([0, *block.turns, None]), block.page or 0):
            counts[page] += ink(block.text[start:end])
    return counts


def _title(document: pypdfium2.PdfDocument) -> str:
    try:
        title = one_line(document.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return ""
    return "" if _NO_TITLE.search(title) else title


def _text_layers(
    document: pypdfium2.PdfDocument, book: Book
) -> tuple[list[TextPage], dict[int, int]]:
    """The pages that can be loaded, and the count of letters and digits on each, by its number."""
    pages, texts, hiding = [], [], []
    for index in range(len(document)):
        try:
            sheet = document[index]
            drawn = survey(sheet)
            layer = TextLayer(sheet)
        except pypdfium2.PdfiumError:
            continue
        landscape = sheet.get_width() > sheet.get_height()
        page = TextPage(index + 1, layer.lines(), landscape, pictures=drawn.pictures)
        page.sideways = layer.sideways
        few = drawn.overlaid or len(layer.text) < NOTICE_CHARS
        share = picture_share(sheet, drawn.pictures) if few else 0
        if not layer.text.strip():  # Letters may have been turned into drawings.
            page.scanned = share > 0.2 or pdfium.FPDFPage_CountObjects(sheet) > 200
        else:
            page.scanned = share > 0.7 and len(layer.text) < STAMP_CHARS
        if page.scanned:
            page.doubt = "picture"
        elif share > 0.6:
            page.doubt = "overlaid" if drawn.overlaid else "stamped"
        hiding += [page.number] * drawn.has_hidden_text
        pages.append(page)
        texts.append(layer.text)
        sheet.close()
    if not pages:
        raise Unreadable(DAMAGED)
    if lost := len(document) - len(pages):
        book.notes.append(f"{WARNING}It is damaged: {counted(lost, 'page')} could not be loaded.")
    if hiding:
        where = f"{counted(len(hiding), 'page')} ({listed(hiding)})"
        book.notes.append(f"White or invisible text was left out on {where}.")
    enciphered = is_enciphered("".join(texts[:: len(texts) // 40 + 1]))
    for page, text in zip(pages, texts, strict=True):
        if not page.scanned and (is_unmapped(text) or (enciphered and is_enciphered(text))):
            page.lines = []
            page.doubt = "garbled"
    return pages, {page.number: ink(text) for page, text in zip(pages, texts, strict=True)}


def _level_ocr_layer(pages: Sequence[TextPage], book: Book) -> None:
    upright = [page for page in pages if page.lines and not page.landscape and not page.scanned]
    lines = [line for page in upright for line in page.lines]
    if has_ocr_layer(lines):
        level_sizes(lines)
        book.ocr_pages += len(upright)
        for page in upright:
            page.scanned = True
