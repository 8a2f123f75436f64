"""The lines of a page's text layer, with their places and fonts.

Asking PDFium about every character would take ten times as long as reading the page, so only
the ends of each line are measured, and the gaps between words only where a wide one is likely.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.markup.formulas import is_note_mark
from shelftune.extract.pdf.characters import HYPHEN, NOTHING, Characters, Glyph
from shelftune.extract.pdf.columns import RIGHT_TO_LEFT
from shelftune.extract.pdf.fractions import bracketed
from shelftune.extract.pdf.page import TextLine
from shelftune.extract.pdf.signs import fix_signs

WIDE_GAP = 0.95
"""In font sizes. LaTeX's gutter is 1."""

_EDGE = rf"[^\s{HYPHEN}{NOTHING}]"
_LINE = re.compile(rf"{_EDGE}(?:[^\r\n{HYPHEN}]*{_EDGE})?{HYPHEN}?")
# Where an exponent or index is likely: x2, (1+r)3, e−rT, 106.
_SCRIPT = re.compile(
    r"[\d−](?:(?<=[^\W\d].)|(?<=[)\u0300-\u036f\u200b].)|(?<=\b10.))|-(?<=\b[^\W\d]-)"
)
# Where one may hide in a number, or a footnote's mark follow a stop: 210, $45.7, so.3
_NUMBER = re.compile(r"\d(?:[\d.,]*\d|(?<=[^\s.][.,;:!?%”’\"»。].))")
_SPACE = re.compile(r" +(?=[^ .])")  # Skips the spaces between a contents line's dots.
_BRACKETED = re.compile(r"\([^()]*\)")
_OUTER_NUMBERS = {0: re.compile(r"(\d{1,4}) "), -1: re.compile(r".* (\d{1,4})$")}
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi(?!um)|(cm|sf|ec)(ss|s)?(bx|x)|cmb\d", re.I)
_DINGBATS = re.compile(rb"msam|dingbat|wingding", re.I)
_MONO = re.compile(
    rb"mono(?!type)|courier|consol|menlo|typewr|nimbusmon|(cm|sf|ec|tx)tt|code", re.I
)

Span = tuple[int, int]


@cache
def _style(font: bytes) -> tuple[bool, bool]:
    name = font.rpartition(b"+")[2]
    return _BOLD.search(name) is not None, _MONO.search(name) is not None


class TextLayer:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._sheet = page
        self._characters = characters = Characters(page)
        fix_signs(characters)
        self._units, self._text = characters.units, characters.text
        self._glyph = cache(characters.glyph)
        self.text = characters.text(0, len(self._units))
        self._scripts = self._script_places()

    def lines(self) -> tuple[list[TextLine], list[TextLine]]:
        """The lines in drawing order: those in the main direction, and those at a right angle."""
        by_angle: defaultdict[int, dict[TextLine, Span]] = defaultdict(dict)
        for match in _LINE.finditer(self._units):
            for start, end in self._straight(*match.span()):
                angle = round(self._glyph(start).angle / 15) * 15 % 360
                by_angle[angle][self._line(start, end)] = start, end
        # A slanted stamp across a picture may be all the text that its page has.
        square = [angle for angle in by_angle if angle % 90 == 0] or [0]
        main, *others = sorted(square, key=lambda at: -sum(len(line.text) for line in by_angle[at]))
        across = next((angle for angle in others if (angle - main) % 180), main + 90)
        return self._in_pieces(by_angle[main], main), self._in_pieces(by_angle[across], across)

    def _script_places(self) -> list[int]:
        places = {match.start() for match in _SCRIPT.finditer(self._units)}
        for number in _NUMBER.finditer(self._units):
            start, end = number.span()
            if not self._characters.is_one_run(max(0, start - 1), end):
                places.update(at for at in range(start, end) if self._units[at].isdecimal())
        return sorted(places)

    def _straight(self, start: int, end: int) -> list[Span]:
        """Split a line that PDFium wrongly joined to rotated text, or to a nearly level note."""
        first, last = self._glyph(start), self._glyph(end - 1)
        if _diverge(first, last):
            inked = [at for at in range(start, end) if _LINE.match(self._units, at, at + 1)]
            for before, at in pairwise(inked):
                if _diverge(first, self._glyph(at)):
                    return self._straight(start, before + 1) + self._straight(at, end)
        elif abs(first.y - last.y) > 0.5 and not first.angle:
            for space in _SPACE.finditer(self._units, start, end):
                jumps_back = self._characters.gap(space.start() - 1, space.end()) < -15 * first.size
                if jumps_back and not RIGHT_TO_LEFT.search(self._units, start, end):
                    return self._straight(start, space.start()) + self._straight(space.end(), end)
        return [(start, end)]

    def _in_pieces(self, found: dict[TextLine, Span], angle: int) -> list[TextLine]:
        """Join scripts to their lines, and split the lines that are likely to have wide gaps."""
        if not found:
            return []
        guttered = not angle and self._has_gutter(found)
        numbered = _numbered(found)
        edge = sorted(line.right for line in found)[len(found) * 3 // 4]
        margin = sorted(line.left for line in found)[len(found) // 4]
        tabled = False
        lines: list[TextLine] = []
        for line, (start, end) in found.items():
            if lines and self._continues_as_script(lines[-1], line, start):
                base = lines[-1]
                places = [start, *self._likely_scripts(start, end)]
                base.text += self._with_scripts(base, start, end, places)
                base.right = max(base.right, line.right)
            elif lines and lines[-1].text == "√":
                lines.append(self._under_root(lines[-1], line, start, end))
            elif (
                guttered
                or tabled
                or line in numbered
                or line.width > 0.56 * line.size * len(line.text)
                # It may start or end with a side note.
                or (end - start > 40 and self._glyph(start).size != self._glyph(end - 1).size)
                or line.left < margin - 3 * line.size
                or line.right > edge + 4 * line.size
            ):
                pieces = self._split(line, start, end, angle)
                lines += pieces
                tabled = len(pieces) > 1
            else:
                lines.append(line)
        return lines

    def _has_gutter(self, found: dict[TextLine, Span]) -> bool:
        """Whether most long lines have a wide gap, as they do if columns were drawn row by row."""
        long = [line for line in found if len(line.text) > 50 and not line.mono]
        gapped = 0
        for line in long[len(long) // 6 :: len(long) // 3 + 1]:
            start, end = found[line]
            edge = (end - start) // 5
            gapped += bool(self._gaps(line, start + edge, end - edge))
        return gapped > 1

    def _line(self, start: int, end: int) -> TextLine:
        first, last = self._glyph(start), self._glyph(end - 1)
        middle = (start + end) // 2
        while self._units[middle].isspace():  # A space that PDFium inserted has no font.
            middle -= 1
        main = first
        # A footnote's mark or a drop cap comes first. An exponent that comes last does no harm.
        if not last.size <= first.size < 1.7 * last.size:
            main = sorted([first, self._glyph(middle), last], key=lambda glyph: glyph.size)[1]
        font = self._characters.font(start)
        bold, mono = _style(font)
        # A dingbat font draws its bullet for an arbitrary letter: Beamer's triangle is an "I".
        bullet = self._units.startswith(" ", start + 1) and _DINGBATS.search(font)
        for offset in (end - 1, middle):
            if bold or mono:
                also_bold, also_mono = _style(self._characters.font(offset))
                bold, mono = bold and also_bold, mono and also_mono
        left, right = min(first.x, last.x), max(first.x, last.x) + last.size / 2
        line = TextLine("", left, right, main.y, main.size, bold, mono)
        scripts = () if mono else self._likely_scripts(start, end)
        text = self._with_scripts(line, start, end, scripts)
        line.text = f"•{text[1:]}" if bullet else text
        return line

    def _likely_scripts(self, start: int, end: int) -> list[int]:
        return self._scripts[bisect_right(self._scripts, start) : bisect_left(self._scripts, end)]

    def _split(self, line: TextLine, start: int, end: int, angle: int) -> list[TextLine]:
        """The parts of a line that wide gaps divide: table cells, or pieces of columns."""
        if line.mono or not (gaps := self._gaps(line, start, end, angle)):
            return [line]
        cuts = [start, *gaps, end]
        pieces = [self._line(a, b) for a, b in zip(cuts[::2], cuts[1::2], strict=True)]
        return [piece for piece in pieces if piece.text]

    def _gaps(self, line: TextLine, start: int, end: int, angle: int = 0) -> list[int]:
        """The offsets at which each wide gap starts and ends."""
        gaps: list[int] = []
        for space in _SPACE.finditer(self._units, start, end):
            if self._characters.gap(space.start() - 1, space.end(), angle) > WIDE_GAP * line.size:
                gaps += space.span()
        return gaps

    def _under_root(self, sign: TextLine, line: TextLine, start: int, end: int) -> TextLine:
        """Bracket what the bar of a root covers: √(T − t) is not √T − t."""
        for path in self._sheet.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1):
            left, _, right, top = path.get_bounds()
            if abs(left - line.left) < 2 and abs(-top - sign.y) < line.size / 2:
                inked = [at for at in range(start, end) if self._units[at] != " "]
                covered = [at for at in inked if self._glyph(at).x < right - 1]
                if len(covered) > 1:
                    cut = covered[-1] + 1
                    rest = self._with_scripts(line, cut, end, self._likely_scripts(cut, end))
                    under = self._line(start, cut).text
                    line.text = (under if _BRACKETED.fullmatch(under) else f"({under})") + rest
                break
        return line

    def _continues_as_script(self, base: TextLine, line: TextLine, start: int) -> bool:
        """Whether `line` is a superscript or subscript of `base` that PDFium split off."""
        if max(abs(line.y - base.y), abs(line.left - base.right)) > 0.7 * base.size:
            return False
        drop_cap = len(base.text) < 3 and base.size > 1.8 * line.size and len(line.text) > 10
        return not drop_cap and _is_script(self._glyph(start), base)

    def _with_scripts(self, base: TextLine, start: int, end: int, places: Iterable[int]) -> str:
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
                text += self._text(start, at)
                if first.y < base.y and is_note_mark(script, base.text + text):
                    text += f"[{script}]"
                else:
                    text += "^" if first.y < base.y else "_"
                    text += bracketed(script)
                text += raw[len(script) :]
                start = stop
        return text + self._text(start, end)


def _numbered(lines: Iterable[TextLine]) -> set[TextLine]:
    """The lines that start or end with numbers which count the lines."""
    found: set[TextLine] = set()
    for end, pattern in _OUTER_NUMBERS.items():
        numbers = {
            line: int(number[1])
            for line in lines
            if line.text[end].isdecimal() and (number := pattern.match(line.text))
        }
        steps = [b - a for a, b in pairwise(numbers.values())]
        if any(steps.count(step) > max(1, len(steps) / 2) for step in (1, 5, 10)):
            found.update(numbers)
    return found


def _diverge(one: Glyph, other: Glyph) -> bool:
    """Whether two characters that PDFium put on one line are really on different lines."""
    turned = abs((one.angle - other.angle + 180) % 360 - 180) >= 10
    return turned or (abs(one.angle) > 10 and abs(one.y - other.y) > 0.8 * one.size)


def _is_script(glyph: Glyph, base: TextLine) -> bool:
    return glyph.size < 0.85 * base.size and abs(glyph.y - base.y) > 0.5
