"""Reading a PDF from its text layer, and by OCR where that is missing or garbled."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import pypdfium2

from shelftune.extract.book import WARNING, Block, Book
from shelftune.extract.guard import Tally, ink, shortfall
from shelftune.extract.pdf import intrusions
from shelftune.extract.pdf.columns import in_reading_order
from shelftune.extract.pdf.document import load_pages, open_pdf
from shelftune.extract.pdf.headings import mark_headings, place_bookmarks
from shelftune.extract.pdf.margins import remove_margins
from shelftune.extract.pdf.page import Body, TextPage, body_of
from shelftune.extract.pdf.paragraphs import paragraphs_of
from shelftune.extract.pdf.scans import read_scans
from shelftune.extract.pdf.signs import spell_out_ligatures
from shelftune.extract.pdf.tables import with_tables
from shelftune.extract.pictures.in_pdf import insert_pictures, read_pictures
from shelftune.extract.pictures.reader import PictureReader
from shelftune.extract.prose.authors import checked_author
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.outline import under_outline
from shelftune.extract.prose.stamps import stamp_note
from shelftune.extract.prose.titles import LONGEST_TITLE, NO_TITLE
from shelftune.extract.prose.wrapping import Unwrapper
from shelftune.extract.source import SourceFile, Unreadable

LABEL_CHARS = 40
"""Less sideways text than this is the label of an axis."""

_FILE_NAME = re.compile(r"^untitled|^microsoft \w+ - |\.\w{2,4}$", re.IGNORECASE)


def read(source: SourceFile) -> Book:
    document, notes = open_pdf(source.path)
    with document:
        book = _read(document, source, Book("", notes=notes))
        book.title = _title(_metadata(document, "Title"), book.blocks)
        book.author = checked_author(_metadata(document, "Author"), book.blocks)
        with suppress(UnicodeDecodeError):
            labels = [one_line(document.get_page_label(at)) for at in range(len(document))]
            book.page_labels = labels if any(labels) else []
    return book


def _read(document: pypdfium2.PdfDocument, source: SourceFile, book: Book) -> Book:
    loaded = load_pages(document, book.notes)
    read_scans(document, loaded, source, book)
    reader = PictureReader(source)
    pictures = list(read_pictures(document, loaded, reader))
    book.notes += reader.notes()
    intrusions.clear_overlays(loaded, keep={picture.page for picture in pictures})
    pages = [page for page in loaded if page.lines]
    spell_out_ligatures([line for page in pages for line in (*page.lines, *page.sideways)])
    body = body_of(pages)
    remove_margins(pages, body)
    stamps = intrusions.remove_page_stamps(pages)
    unwrapper = Unwrapper([line.text for page in pages for line in page.lines])
    for page in pages:
        _lay_out(page, body, unwrapper)
    paragraphs = paragraphs_of(pages, body, unwrapper)
    mark_headings(paragraphs, body)
    insert_pictures(paragraphs, pictures)
    if not paragraphs:
        told = [note.removeprefix(WARNING) for note in book.notes]
        raise Unreadable(" ".join(["No text was found in it.", *told]), not source.ocr_fault)
    marks = place_bookmarks(document, paragraphs)
    book.blocks = under_outline([paragraph.block() for paragraph in paragraphs], marks)
    came_out = _ink_by_page(book.blocks)
    book.notes += stamp_note(stamps)
    book.notes += shortfall(
        Tally(f"page {at.number}", at.ink, came_out[at.number]) for at in loaded
    )
    return book


def _lay_out(page: TextPage, body: Body, unwrapper: Unwrapper) -> None:
    intrusions.remove_line_numbers(page)
    intrusions.join_drop_caps(page, unwrapper.is_word)
    intrusions.set_side_notes_apart(page, body)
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


def _metadata(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeDecodeError:
        return ""


def _title(field: str, blocks: Sequence[Block]) -> str:
    """The title in the metadata, unless it is a file's name or a title page run together."""
    title, first = one_line(field), blocks[0]
    run_together = "  " in field.strip() or len(title) > LONGEST_TITLE
    if run_together and first.kind == "heading" and title.startswith(f"{first.text} "):
        return first.text
    return "" if _FILE_NAME.search(title) or NO_TITLE.fullmatch(title) else title
