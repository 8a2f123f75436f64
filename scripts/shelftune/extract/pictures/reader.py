"""OCR of one picture, keeping only what Tesseract is sure of, and the notes that tell the user."""

import re
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from lxml import html
from PIL import Image

from shelftune.extract.book import WARNING
from shelftune.extract.guard import LOST, listed
from shelftune.extract.pdf.ocr import run_tesseract
from shelftune.extract.pdf.page import Pixels, TextLine, TextPage, body_of
from shelftune.extract.pdf.paragraphs import Paragraph, paragraphs_of
from shelftune.extract.pdf.tables import with_tables
from shelftune.extract.pictures.cells import Print, find_print
from shelftune.extract.prose.grid import Cell
from shelftune.extract.prose.wrapping import Unwrapper
from shelftune.extract.source import SourceFile
from shelftune.runtime.progress import counted

SURE_CHARACTER = 98.5
"""Tesseract's confidence. It gives 90 to 98 even to a wrong digit or a misread subscript."""
MOST_UNSURE = 0.15
"""A picture with a greater share of unsure words is left out whole."""
GLYPH_PIXELS = (26, 34)
"""The height at which glyphs are shown to Tesseract: at first, and for a second opinion."""
MARGIN = 20
MOST_CELLS = 120
"""In one run of Tesseract, which refuses an image that is over 32,767 pixels high."""

_OPTIONS = ("--psm", "6", "-c", "tessedit_create_hocr=1", "-c", "hocr_char_boxes=1")
_MINUS = re.compile(r"(?<!\w)—")

_Box = tuple[int, int, int, int]
"""Top, bottom, left and right."""


@dataclass(slots=True)
class _CellText:
    characters: str = ""
    """All that Tesseract read, without spaces."""
    sure: str = ""
    """The words, with `LOST` for each that has an unsure character."""


class PictureReader:
    """Reads the pictures of one book, and remembers the places to tell the user about."""

    def __init__(self, source: SourceFile) -> None:
        self._source = source
        self._read: list[str] = []
        self.flagged: list[str] = []

    def read(self, pixels: Pixels, place: str, page: int = 0) -> list[Paragraph]:
        """The table, formula or text in a picture. Empty if it has none, or if OCR fails on it."""
        found = find_print(pixels)
        if found is None and pixels.shape[0] > pixels.shape[1]:
            found = find_print(np.rot90(pixels, -1))  # A wide table is printed sideways.
        if found is None:
            return []
        lines = [] if self._source.no_ocr else self._recognise(found, place)
        words = [word for line in lines for word in line.text.split()]
        unsure = words.count(LOST)
        sparse = len(words) < 3 * len(lines) and sum(bool(line.cells) for line in lines) < 2
        if sparse and all(word.isalpha() for word in words):
            return []  # A logo, or an ornamental heading.
        legible = bool(words) and not sparse and unsure <= MOST_UNSURE * len(words)
        if unsure or not legible:
            self.flagged.append(place)
        if not legible:
            return []
        self._read.append(place)
        sheet = TextPage(page, lines)
        body, unwrapper = body_of([sheet]), Unwrapper([line.text for line in lines])
        sheet.lines = with_tables(lines, body, unwrapper)
        return paragraphs_of([sheet], body, unwrapper)

    def notes(self) -> list[str]:
        notes = []
        if self._read:
            notes.append(f"OCR read {_pictures(self._read)}.")
        if self.flagged:
            advice = self._source.ocr_fault or "If they matter, type them into a file of their own."
            notes.append(
                f"{WARNING}Tables or formulas may be missing: {_pictures(self.flagged)} "
                f"could not be read in full. {advice}"
            )
        return notes

    def _recognise(self, found: Print, place: str) -> list[TextLine]:
        rows = {row: found.cells(*row) for row in found.rows}
        boxes = [(*row, *cell) for row in rows for cell in rows[row]]
        texts = (
            text
            for start in range(0, len(boxes), MOST_CELLS)
            for text in self._texts(found, boxes[start : start + MOST_CELLS], place)
        )
        lines, size = [], 2 * found.glyph_height
        for (_, bottom), spans in rows.items():
            cells = [Cell(next(texts), *span) for span in spans]
            text = " ".join(cell.text for cell in cells)
            lines.append(TextLine(text, cells[0].left, cells[-1].right, bottom, size))
            lines[-1].cells = cells if len(cells) > 1 else []
        return lines

    def _texts(self, found: Print, boxes: list[_Box], place: str) -> list[str]:
        cells = self._read_cells(found, boxes, GLYPH_PIXELS[0], place)
        if any(LOST in cell.sure for cell in cells):
            again = self._read_cells(found, boxes, GLYPH_PIXELS[1], place)
            cells = list(map(_confirmed, cells, again))
        return [cell.sure.strip() or LOST for cell in cells]

    def _read_cells(
        self, found: Print, boxes: list[_Box], glyph_pixels: int, place: str
    ) -> list[_CellText]:
        """Tesseract invents dashes in wide gaps, so it is shown each cell on a line of its own."""
        self._source.report(f"OCR of a picture ({place})")
        sheet, pitch = _stacked(found, boxes, glyph_pixels / found.glyph_height)
        name = f"{sha256(sheet.tobytes()).hexdigest()[:16]}.hocr"
        output = run_tesseract(self._source, place, name, lambda: sheet, _OPTIONS)
        cells = [_CellText() for _ in boxes]
        for word in html.fromstring(output.encode() or b"<p/>").find_class("ocrx_word"):
            _, top, _, bottom = map(int, re.findall(r"\d+", word.get("title"))[:4])
            characters = word.find_class("ocrx_cinfo")
            confidence = min((float(c.get("title").split()[-1]) for c in characters), default=0)
            text = _MINUS.sub("−", "".join(each.text or "" for each in characters)).strip()
            cell = cells[(top + bottom) // 2 // pitch]
            cell.characters += text
            cell.sure += f" {text if confidence >= SURE_CHARACTER else LOST}"
        return cells


def _confirmed(first: _CellText, second: _CellText) -> _CellText:
    agree = first.characters == second.characters
    return second if agree and second.sure.count(LOST) < first.sure.count(LOST) else first


def _pictures(places: list[str]) -> str:
    return f"{counted(len(places), 'picture')} ({listed(list(dict.fromkeys(places)))})"


def _stacked(found: Print, boxes: list[_Box], scale: float) -> tuple[Pixels, int]:
    """The cells one under another in black on white, and the height that each is given."""
    cells = []
    for top, bottom, left, right in boxes:
        ink = found.ink[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1]
        cell = Image.fromarray((255 - 255 * ink / ink.max()).astype(np.uint8))
        size = max(1, round(cell.width * scale)), max(1, round(cell.height * scale))
        cells.append(cell.resize(size, Image.Resampling.LANCZOS))
    pitch = max(cell.height for cell in cells) + 2 * MARGIN
    width = max(cell.width for cell in cells) + 2 * MARGIN
    sheet = Image.new("L", (width, pitch * len(cells)), "white")
    for index, cell in enumerate(cells):
        sheet.paste(cell, (MARGIN, index * pitch + MARGIN))
    return np.asarray(sheet), pitch
