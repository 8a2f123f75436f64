"""The characters of a page's text layer, and what PDFium can say about each."""

import ctypes
import math
import re
import unicodedata
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

# PDFium puts this in place of a hyphen at the end of a line, and of the line break after it.
HYPHEN = "\ufffe"
NOTHING = "\u200b"
"""Takes the place of a character that is struck out, so that the others keep their offsets."""
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_FRACTION = re.compile(r"(\d?)([⁰¹²³⁴-⁹]+⁄[₀-₉]+)")
_EDGES = (("right", "left", 1), ("top", "bottom", 1), ("left", "right", -1), ("bottom", "top", -1))


class Glyph(NamedTuple):
    """A character's origin, in axes that turn with its text."""

    x: float
    y: float
    size: float
    angle: int


class Box(NamedTuple):
    """A character's bounds in the page's own axes, in which y grows upwards."""

    left: float
    bottom: float
    right: float
    top: float


class Characters:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._owner = page.get_textpage()
        self._page = self._owner.raw
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix, self._box = pdfium.FS_MATRIX(), pdfium.FS_RECTF()
        self._font = ctypes.create_string_buffer(128)
        text: str = self._owner.get_text_range(errors="surrogatepass")
        self.units = text if text.isascii() else _ASTRAL.sub(_surrogates, text)
        """The text, with offsets as PDFium counts them: in UTF-16."""
        self.hanging: set[int] = set()
        """Tall signs whose origin is at their top. Their middle gives their line's baseline."""
        self._astral = len(self.units) != len(text)
        self._aligned = len(self.units) == self._owner.count_chars()

    def put(self, offset: int, text: str) -> None:
        """Write over as many characters as `text` has."""
        self.units = self.units[:offset] + text + self.units[offset + len(text) :]

    def text(self, start: int, end: int) -> str:
        text = self.units[start:end]
        if text.isascii():
            return text
        text = text.replace(HYPHEN, "-").replace(NOTHING, "")
        if "⁄" in text:
            text = _FRACTION.sub(_plain_fraction, text)
        if self._astral:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        return text

    def _index(self, offset: int) -> int:
        if self._aligned:
            return offset
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(self._page, offset))

    def glyph(self, offset: int) -> Glyph:
        index, matrix = self._index(offset), self._matrix
        pdfium.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        pdfium.FPDFText_GetMatrix(self._page, index, matrix)
        x, y, a, b = self._x.value, self._y.value, matrix.a, matrix.b
        scale = math.hypot(a, b) or 1.0
        height = abs(a * matrix.d - b * matrix.c) / scale
        size = round(abs(pdfium.FPDFText_GetFontSize(self._page, index)) * height, 1)
        size = size if 1 <= size < 1000 else 10.0
        if offset in self.hanging:
            box = self.ink(offset)
            y = (box.top + box.bottom) / 2 - size / 4
        if b == 0 and a > 0:
            return Glyph(x, -y, size, 0)
        angle = round(math.degrees(math.atan2(b, a)))
        return Glyph((x * a + y * b) / scale, (x * b - y * a) / scale, size, angle)

    def font(self, offset: int) -> bytes:
        """The name of a character's font. A space that PDFium inserted has none."""
        self._font.value = b""
        pdfium.FPDFText_GetFontInfo(
            self._page, self._index(offset), self._font, len(self._font), None
        )
        return self._font.value

    def ink(self, offset: int) -> Box:
        return Box(*self._owner.get_charbox(self._index(offset)))

    def gap(self, before: int, after: int, angle: int = 0) -> float:
        """The white space between two characters of a line that runs at this angle."""
        box = self._box
        ends, starts, sign = _EDGES[round(angle / 90) % 4]
        pdfium.FPDFText_GetLooseCharBox(self._page, self._index(before), box)
        end: float = getattr(box, ends)
        pdfium.FPDFText_GetLooseCharBox(self._page, self._index(after), box)
        return float(sign * (getattr(box, starts) - end))

    def is_one_run(self, start: int, end: int) -> bool:
        """Whether one operator drew these characters, and so in one font on one baseline."""
        return bool(pdfium.FPDFText_CountRects(self._page, self._index(start), end - start) < 2)


def _plain_fraction(found: re.Match[str]) -> str:
    fraction = unicodedata.normalize("NFKC", found[2]).replace("⁄", "/")
    return f"{found[1]} {fraction}" if found[1] else fraction


def _surrogates(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
