"""Opening a PDF, and loading the text layer of each page."""

import io
import logging
from pathlib import Path

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.book import WARNING
from shelftune.extract.guard import ink, listed
from shelftune.extract.pdf.lines import TextLayer
from shelftune.extract.pdf.objects import picture_share, survey
from shelftune.extract.pdf.page import TextPage
from shelftune.extract.prose.legibility import is_enciphered, is_unmapped
from shelftune.extract.source import DAMAGED, DRM, PASSWORD, Unreadable
from shelftune.runtime.progress import counted

REPAIRED = "It is damaged, and was read as far as it could be repaired."
STAMP_CHARS = 100
"""A picture with less text than this, such as a page number, counts as having none."""
NOTICE_CHARS = 1000
"""A scan may carry this much text: a library's notice, or a buyer's address."""


def open_pdf(path: Path) -> tuple[pypdfium2.PdfDocument, list[str]]:
    """The document, and notes for the user. pypdf's more forgiving parser is the second try."""
    try:
        return pypdfium2.PdfDocument(path), []
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise Unreadable(PASSWORD) from error
        if error.err_code == pdfium.FPDF_ERR_SECURITY:
            raise Unreadable(DRM) from error
    try:
        return pypdfium2.PdfDocument(_rewritten(path)), [REPAIRED]
    except Exception as error:  # pypdf raises all kinds of errors on a damaged file.
        raise Unreadable(DAMAGED) from error


def _rewritten(path: Path) -> bytes:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    data = path.read_bytes()
    # pypdf skips any junk before the header, and rebuilds a wrong table of objects.
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data[max(0, data.find(b"%PDF-")) :]))
    rewritten = io.BytesIO()
    writer.write(rewritten)
    return rewritten.getvalue()


def load_pages(document: pypdfium2.PdfDocument, notes: list[str]) -> list[TextPage]:
    """The pages that can be loaded, each with any reason to doubt its text layer."""
    pages, texts, hiding = [], [], []
    for index in range(len(document)):
        try:
            sheet = document[index]
            pictures, hides_text, overlaid = survey(sheet)
            layer = TextLayer(sheet)
        except pypdfium2.PdfiumError:
            continue
        lines, sideways = layer.lines()
        landscape = sheet.get_width() > sheet.get_height()
        page = TextPage(index + 1, lines, landscape, sideways=sideways, pictures=pictures)
        page.ink = ink(layer.text)
        share = picture_share(sheet, pictures)
        if not layer.text.strip():  # Letters may have been turned into drawings.
            page.scanned = share > 0.2 or pdfium.FPDFPage_CountObjects(sheet) > 200
        else:
            page.scanned = share > 0.7 and len(layer.text) < STAMP_CHARS
        if page.scanned:
            page.doubt = "picture"
        elif share > 0.6 and (overlaid or len(layer.text) < NOTICE_CHARS):
            page.doubt = "overlaid" if overlaid else "stamped"
        hiding += [page.number] * hides_text
        pages.append(page)
        texts.append(layer.text)
        sheet.close()
    if not pages:
        raise Unreadable(DAMAGED)
    if lost := len(document) - len(pages):
        notes.append(f"{WARNING}It is damaged: {counted(lost, 'page')} could not be loaded.")
    if hiding:
        where = f"{counted(len(hiding), 'page')} ({listed(hiding)})"
        notes.append(f"White or invisible text was left out on {where}.")
    enciphered = is_enciphered("".join(texts[:: len(texts) // 40 + 1]))
    for page, text in zip(pages, texts, strict=True):
        if not page.scanned and (is_unmapped(text) or (enciphered and is_enciphered(text))):
            page.lines, page.ink, page.doubt = [], 0, "garbled"
    return pages
