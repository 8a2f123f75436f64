"""The lines of a page's text layer, with their places and fonts.

Asking PDFium about every character would take ten times as long as reading the page, so only
the ends of each line are measured, and the gaps between words only where a wide one is likely.
"""

import ctypes
import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf.page import Line

# PDFium puts this in place of a hyphen at the end of a line, and of the line break after it.
HYPHEN = "\ufffe"
WIDE_GAP = 0.95
"""In font sizes. LaTeX's gutter is 1."""

_LINE = re.compile(rf"[^\s{HYPHEN}](?:[^\r\n{HYPHEN}]*[^\s{HYPHEN}])?{HYPHEN}?")
# Where an exponent or index is likely: x2, (1+r)3, e−rT, 106.
_SCRIPT = re.compile(r"[\d−](?:(?<=[^\W\d].)|(?<=\).)|(?<=\b10.))|-(?<=\b[^\W\d]-)")
_SPACE = re.compile(r" +(?=[^ .])")  # Not those between the dots of a table of contents.
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi(?!um)|(cm|sf|ec)(ss|s)?(bx|x)|cmb\d", re.I)
_DINGBATS = re.compile(rb"msam|dingbat|wingding", re.I)
_MONO = re.compile(
    rb"mono(?!type)|courier|consol|menlo|typewr|nimbusmon|(cm|sf|ec|tx)tt|code", re.I
)


class _Glyph(NamedTuple):
    """A character's origin, in axes that turn with its text."""

    x: float
    y: float
    size: float
    angle: int


@lru_cache(maxsize=1024)
def _style(font: bytes) -> tuple[bool, bool]:
    name = font.rpartition(b"+")[2]
    return _BOLD.search(name) is not None, _MONO.search(name) is not None


class TextLayer:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._sheet = page
        self._owner = page.get_textpage()
        self._page = self._owner.raw
        self._count = self._owner.count_chars()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix, self._box = pdfium.FS_MATRIX(), pdfium.FS_RECTF()
        self._font = ctypes.create_string_buffer(128)
        text: str = self._owner.get_text_range(errors="surrogatepass")
        self.text = text.replace("\x02", HYPHEN)
        # PDFium counts in UTF-16, so offsets are taken in a copy that does too.
        self._units = _ASTRAL.sub(_surrogates, self.text)
        self._scripts = [match.start() for match in _SCRIPT.finditer(self._units)]
        self._aligned = len(self._units) == self._count

    def lines(self) -> list[Line]:
        """In the order in which they were drawn, less those set across the page's direction."""
        measured = [
            (self._line(*match.span()), match.span()) for match in _LINE.finditer(self._units)
        ]
        angles: Counter[int] = Counter()
        for (line, angle), _ in measured:
            angles[angle] += len(line.text)
        direction = max(angles, key=angles.__getitem__, default=0)
        found = [(line, span) for (line, angle), span in measured if abs(angle - direction) < 10]
        if direction:
            return [line for line, _ in found]
        guttered = self._has_gutter(found)
        lines: list[Line] = []
        for line, span in found:
            if lines and self._continues_as_script(lines[-1], line, span[0]):
                base = lines[-1]
                base.text += self._with_scripts(
                    base, *span, [span[0], *self._likely_scripts(*span)]
                )
                base.right = max(base.right, line.right)
            elif lines and lines[-1].text == "√":
                lines.append(self._under_root(lines[-1], line, *span))
            elif guttered or line.right - line.left > 0.56 * line.size * len(line.text):
                lines += self._split(line, *span)
            else:
                lines.append(line)
        return lines

    def _has_gutter(self, found: Sequence[tuple[Line, tuple[int, int]]]) -> bool:
        """Columns that were drawn row by row arrive as long lines, most with a gap in them."""
        long = [(line, span) for line, span in found if len(line.text) > 50 and not line.mono]
        votes: Counter[bool] = Counter()
        for line, (start, end) in long[len(long) // 6 :: len(long) // 3 + 1]:
            edge = (end - start) // 5
            votes[bool(self._gaps(line, start + edge, end - edge))] += 1
            if max(votes.values()) > 1:
                break
        return votes[True] > 1

    def _index(self, offset: int) -> int:
        if self._aligned:
            return offset
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(self._page, offset))

    def _text(self, start: int, end: int) -> str:
        text = self._units[start:end].replace(HYPHEN, "-")
        if len(self._units) == len(self.text):
            return text
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")

    def _glyph(self, offset: int) -> _Glyph:
        index, matrix = self._index(offset), self._matrix
        pdfium.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        pdfium.FPDFText_GetMatrix(self._page, index, matrix)
        x, y, a, b = self._x.value, self._y.value, matrix.a, matrix.b
        scale = math.hypot(a, b) or 1.0
        height = abs(a * matrix.d - b * matrix.c) / scale
        size = round(abs(pdfium.FPDFText_GetFontSize(self._page, index)) * height, 1)
        size = size if 1 <= size < 1000 else 10.0
        if b == 0 and a > 0:
            return _Glyph(x, -y, size, 0)
        angle = round(math.degrees(math.atan2(b, a)))
        return _Glyph((x * a + y * b) / scale, (x * b - y * a) / scale, size, angle)

    def _style(self, offset: int) -> tuple[bool, bool]:
        self._font.value = b""
        pdfium.FPDFText_GetFontInfo(self._page, self._index(offset), self._font, 128, None)
        return _style(self._font.value)

    def _line(self, start: int, end: int) -> tuple[Line, int]:
        first, last = self._glyph(start), self._glyph(end - 1)
        middle = (start + end) // 2
        while self._units[middle].isspace():  # A space that PDFium made up has no font.
            middle -= 1
        main = first
        # A footnote's mark or a drop cap comes first. An exponent that comes last is no matter.
        if not last.size <= first.size < 1.7 * last.size:
            main = sorted([first, self._glyph(middle), last], key=lambda glyph: glyph.size)[1]
        bold, mono = self._style(start)
        # Such a font draws a bullet for some letter or other: Beamer's triangle is an "I".
        bullet = self._units.startswith(" ", start + 1) and _DINGBATS.search(self._font.value)
        for offset in (end - 1, middle):
            if bold or mono:
                also_bold, also_mono = self._style(offset)
                bold, mono = bold and also_bold, mono and also_mono
        left, right = min(first.x, last.x), max(first.x, last.x) + last.size / 2
        line = Line("", left, right, main.y, main.size, bold, mono)
        text = self._with_scripts(
            line, start, end, () if mono else self._likely_scripts(start, end)
        )
        line.text = f"•{text[1:]}" if bullet else text
        return line, first.angle

    def _likely_scripts(self, start: int, end: int) -> list[int]:
        return self._scripts[bisect_right(self._scripts, start) : bisect_left(self._scripts, end)]

    def _split(self, line: Line, start: int, end: int) -> list[Line]:
        """The parts of a line that wide gaps divide: table cells, or pieces of columns."""
        if line.mono or not (gaps := self._gaps(line, start, end)):
            return [line]
        cuts = [start, *gaps, end]
        return [self._line(a, b)[0] for a, b in zip(cuts[::2], cuts[1::2], strict=True)]

    def _gaps(self, line: Line, start: int, end: int) -> list[int]:
        """The offsets at which each wide gap starts and ends."""
        gaps: list[int] = []
        box = self._box
        for space in _SPACE.finditer(self._units, start, end):
            pdfium.FPDFText_GetLooseCharBox(self._page, self._index(space.start() - 1), box)
            before = box.right
            pdfium.FPDFText_GetLooseCharBox(self._page, self._index(space.end()), box)
            if box.left - before > WIDE_GAP * line.size:
                gaps += space.span()
        return gaps

    def _under_root(self, sign: Line, line: Line, start: int, end: int) -> Line:
        """Bracket what the bar of a root covers: √(T − t) is not √T − t."""
        for path in self._sheet.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1):
            left, _, right, top = path.get_bounds()
            if abs(left - line.left) < 2 and abs(-top - sign.y) < line.size / 2:
                inked = [at for at in range(start, end) if self._units[at] != " "]
                covered = [at for at in inked if self._glyph(at).x < right - 1]
                if len(covered) > 1:
                    cut = covered[-1] + 1
                    rest = self._with_scripts(line, cut, end, self._likely_scripts(cut, end))
                    line.text = f"({self._line(start, cut)[0].text}){rest}"
                break
        return line

    def _continues_as_script(self, base: Line, line: Line, start: int) -> bool:
        """PDFium often starts a new line at an exponent or an index."""
        if max(abs(line.y - base.y), abs(line.left - base.right)) > 0.7 * base.size:
            return False
        return _is_script(self._glyph(start), base)

    def _with_scripts(self, base: Line, start: int, end: int, places: Iterable[int]) -> str:
        """The text, with x^(2n) or S_0 where a script does start at one of these places."""
        text = ""
        for at in places:
            if at >= start and _is_script(first := self._glyph(at), base):
                stop = at + 1
                while stop < end and (
                    self._units[stop] == " " or self._glyph(stop).size <= first.size
                ):
                    stop += 1
                raw = self._text(at, stop)
                script = raw.strip()
                text += self._text(start, at) + ("^" if first.y < base.y else "_")
                text += script if len(script) == 1 or script.isdecimal() else f"({script})"
                text += raw[len(script) :]
                start = stop
        return text + self._text(start, end)


def _is_script(glyph: _Glyph, base: Line) -> bool:
    return glyph.size < 0.85 * base.size and abs(glyph.y - base.y) > 0.5


def _surrogates(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
