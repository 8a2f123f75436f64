"""Opening a PDF, with pypdf's more forgiving parser as a second try."""

import io
import logging
from pathlib import Path

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.source import DAMAGED, DRM, PASSWORD, Unreadable

REPAIRED = "It is damaged, and was read as far as it could be repaired."


def open_pdf(path: Path) -> tuple[pypdfium2.PdfDocument, list[str]]:
    """The document, and notes for the user."""
    try:
        return pypdfium2.PdfDocument(path), []
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise Unreadable(PASSWORD) from error
        if error.err_code == pdfium.FPDF_ERR_SECURITY:
            raise Unreadable(DRM) from error
    try:
        return pypdfium2.PdfDocument(_rewritten(path)), [REPAIRED]
    except Exception as error:  # pypdf meets damage with whatever error comes first.
        raise Unreadable(DAMAGED) from error


def _rewritten(path: Path) -> bytes:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    data = path.read_bytes()
    # pypdf skips any junk before the header, and rebuilds a table of objects that misleads.
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data[max(0, data.find(b"%PDF-")) :]))
    rewritten = io.BytesIO()
    writer.write(rewritten)
    return rewritten.getvalue()
