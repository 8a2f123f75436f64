"""Joining lines into paragraphs, lists, tables and listings, across columns and pages."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from shelftune.extract.book import Block, BlockKind
from shelftune.extract.pdf.page import LARGER, SMALLER, Body, TextLine, TextPage
from shelftune.extract.prose.cleaning import clean, one_line
from shelftune.extract.prose.titles import CAPTION
from shelftune.extract.prose.wrapping import BULLET, LEADER, SENTENCE_END, Unwrapper

MOST_LABELS = 25
"""How many blocks a figure may put in the middle of a sentence."""

_NOTE_MARK = re.compile(r"[\d¹²³⁴-⁹∗*†‡]")


@dataclass(slots=True)
class Paragraph:
    """A block being built. Each of its `runs` holds the lines that wrap into one line of text."""

    kind: BlockKind
    page: int
    runs: list[list[TextLine]]
    spaced: bool
    """Whether white space, or the top of a page, is above it."""
    full: bool = False
    """Whether its last line reaches the margin."""
    level: int = 0
    text: str = ""
    asides: list["Paragraph"] = field(default_factory=list)
    """The footnotes and figures that it runs past, which are written after it."""

    @property
    def first(self) -> TextLine:
        return self.runs[0][0]

    @property
    def last(self) -> TextLine:
        return self.runs[-1][-1]

    def block(self) -> Block:
        turns = tuple(map(self._end_of_page, range(self.page, self.last.page)))
        last_page = self.last.page if turns else None
        block = Block(self.text, self.kind, self.level, self.page, last_page=last_page, turns=turns)
        return replace(block, guessed=self.kind == "heading")

    def _end_of_page(self, page: int) -> int:
        """About where in `text` this page ends."""
        lines = [line for run in self.runs for line in run]
        before = sum(len(line.text) for line in lines if line.page <= page)
        return before * len(self.text) // sum(len(line.text) for line in lines)


def paragraphs_of(pages: Sequence[TextPage], body: Body, unwrapper: Unwrapper) -> list[Paragraph]:
    flow = _Flow(body)
    for page in pages:
        for line in (*page.lines, *page.sideways):
            line.page = page.number
        lines, footnotes = _split_footnotes(page.lines, body)
        margins = _right_margins(page.lines)
        flow.add(page, lines, margins)
        asides = [Paragraph("paragraph", page.number, [note], False) for note in page.side_notes]
        for group, edges in ((page.sideways, _right_margins(page.sideways)), (footnotes, margins)):
            apart = _Flow(body)
            apart.add(page, group, edges)
            asides += apart.paragraphs
        (flow.paragraphs[-1].asides if flow.paragraphs else flow.paragraphs).extend(asides)
    found = [each for paragraph in flow.paragraphs for each in (paragraph, *paragraph.asides)]
    for paragraph in found:
        paragraph.text = "\n".join(filter(None, _text_lines(paragraph, unwrapper)))
    return [paragraph for paragraph in found if paragraph.text.strip()]


def _text_lines(paragraph: Paragraph, unwrapper: Unwrapper) -> Iterator[str]:
    if paragraph.kind == "code":
        left = min(line.left for (line,) in paragraph.runs)
        for (line,) in paragraph.runs:
            yield " " * min(60, round((line.left - left) / (0.6 * line.size))) + clean(line.text)
    elif paragraph.kind == "table":
        for row, *wrapped in paragraph.runs:
            cells = " | ".join(cell.text for cell in row.cells)
            yield one_line(unwrapper.join([cells, *(line.text for line in wrapped)]))
    else:
        for run in paragraph.runs:
            text = unwrapper.join([line.text for line in run])
            if paragraph.kind == "list" and not text[0].isascii() and (mark := BULLET.match(text)):
                text = f"- {text[mark.end() :]}"
            yield one_line(text)


def _split_footnotes(lines: list[TextLine], body: Body) -> tuple[list[TextLine], list[TextLine]]:
    """Split off small print at the foot, so that it cannot cut a sentence that continues."""
    cut = len(lines)
    while cut and lines[cut - 1].size < SMALLER * body.size and not lines[cut - 1].mono:
        cut -= 1
    if 0 < cut < len(lines) and abs(lines[cut - 1].size - body.size) < 0.5:
        return lines[:cut], lines[cut:]
    return lines, []


def _right_margins(lines: Sequence[TextLine]) -> dict[int, float]:
    """Each column's right margin, ignoring outliers. A ragged edge counts as further left."""
    columns = defaultdict(list)
    for line in lines:
        columns[line.column].append(line)
    margins = {}
    for column, members in columns.items():
        edge = sorted(line.right for line in members)[len(members) * 9 // 10]
        short = [edge - line.right for line in members if edge - line.right < 6 * line.size]
        ragged = sum(gap > members[0].size for gap in short) > 0.4 * len(short)
        margins[column] = edge - 3 * members[0].size * ragged
    return margins


def is_stretched(line: TextLine) -> bool:
    """Whether the line is justified prose, whose wide spaces make its words look like cells."""
    return len(line.cells) > 3 and line.text[0].islower() and line.text.replace(" ", "").isalpha()


def _is_unfinished(line: TextLine) -> bool:
    return SENTENCE_END.search(line.text[-6:]) is None


@dataclass(slots=True)
class _Flow:
    body: Body
    paragraphs: list[Paragraph] = field(default_factory=list)
    margin: float = 0.0
    """The right margin beside the last line added."""

    def add(self, page: TextPage, lines: Sequence[TextLine], margins: dict[int, float]) -> None:
        for index, line in enumerate(lines):
            kind = self._kind(lines, index)
            turned = index == 0 or line.column != lines[index - 1].column
            spaced = turned or self._is_gap(lines[index - 1], line)
            new_slide = index == 0 and page.landscape and not line.text[0].islower()
            current = self.paragraphs[-1] if self.paragraphs and not new_slide else None
            following = lines[index + 1] if index + 1 < len(lines) else line
            if (
                current
                and (turned or not spaced)
                and self._wraps(current, line, kind, turned, following)
            ):
                current.runs[-1].append(line)
            elif current and not turned and self._adds_a_line(current, line, kind, spaced):
                current.runs.append([line])
            elif not (kind == "paragraph" and self._resume(line)):
                self.paragraphs.append(Paragraph(kind, page.number, [[line]], spaced))
            self.margin = margins[line.column]
            self.paragraphs[-1].full = self.margin - line.right < line.size and len(line.text) > 30

    def _resume(self, line: TextLine) -> bool:
        """Add `line` to a sentence that a figure or table cut off, if there is one."""
        if not line.text[0].islower() or len(line.text) < 8 or line.size != self.body.size:
            return False
        captioned = False
        for back, earlier in enumerate(reversed(self.paragraphs[-MOST_LABELS:])):
            if CAPTION.match(earlier.first.text):
                captioned = True
            elif earlier.kind == "paragraph" and earlier.full and earlier.last.size == line.size:
                if not (captioned and _is_unfinished(earlier.last)):
                    return False
                between = self.paragraphs[-back:]
                earlier.asides += [each for aside in between for each in (aside, *aside.asides)]
                earlier.runs[-1].append(line)
                del self.paragraphs[-back:]
                return True
            elif earlier.first.size > LARGER * line.size:
                return False
        return False

    def _kind(self, lines: Sequence[TextLine], index: int) -> BlockKind:
        line = lines[index]
        if line.table:
            return "table"
        if line.mono and not self.body.mono:
            return "code"
        if line.size > LARGER * self.body.size:
            return "paragraph"
        if BULLET.match(line.text) and not line.bold and len(line.cells) < 3:
            return "list"
        if line.cells and not LEADER.search(line.text):
            beside = [*lines[max(0, index - 1) : index], *lines[index + 1 : index + 2]]
            if not is_stretched(line) and any(other.cells for other in beside):
                return "table"
        return "paragraph"

    def _is_gap(self, above: TextLine, below: TextLine) -> bool:
        step = (below.y - above.y) / max(above.size, below.size)
        # A tall formula pushes the lines of one sentence apart.
        runs_on = below.text[0].islower() and below.left < above.left + 1 and _is_unfinished(above)
        give = 1.7 if runs_on and self.paragraphs[-1].full else 1.15
        return not -0.5 < step < self.body.leading * give + 0.05

    def _wraps(
        self, current: Paragraph, line: TextLine, kind: BlockKind, turned: bool, following: TextLine
    ) -> bool:
        """Whether `line` is only on a line of its own because the one before it was full."""
        last = current.last
        if current.kind == "table":  # The last cell of a row may take several lines.
            inset = line.left - current.runs[-1][0].left > 4 * line.size
            prose = kind == "paragraph" and not CAPTION.match(line.text)
            return inset and prose and not (turned or last.table)
        resized = abs(last.size - line.size) > 0.08 * line.size
        if current.kind == "code" or kind == "table" or resized or LEADER.search(last.text):
            return False
        ended = not _is_unfinished(last)
        if ended and line.size < SMALLER * self.body.size and _NOTE_MARK.match(line.text):
            return False
        word = len(line.text.partition(" ")[0]) if line.text[0] < "\u3000" else 2
        room = self.margin - last.right - (word + 1) * line.width / len(line.text)
        full = room < 2 * line.size and last.width > 8 * last.size
        if kind == "code":
            return full and not ended
        if kind == "list":  # Unless a number or dash merely fell at the start of a line.
            return (
                full
                and not ended
                and current.kind != "list"
                and last.text[-1].islower()
                and line.text[0].isdigit()
                and abs(line.left - last.left) < 1
            )
        if line.text[0].islower() and not ended:
            return full or last.width > 12 * last.size or last.text[-1] == "-"
        if last.bold != line.bold and (len(current.runs[-1]) == 1 or ended):
            return False
        if line.size > LARGER * self.body.size:
            return not turned and not line.text[0].isdigit()  # A title on several lines.
        if turned:
            return full and not ended and line.left < following.left + 0.6 * line.size
        indent = (line.left - last.left) / line.size
        hanging = len(current.runs[-1]) == 1 and (current.kind == "list" or not ended)
        outdented = indent < -0.6 and len(current.runs[-1]) > 1
        return full and not outdented and (indent < 0.6 or hanging)

    def _adds_a_line(
        self, current: Paragraph, line: TextLine, kind: BlockKind, spaced: bool
    ) -> bool:
        """Whether `line` is the next item, row or verse of the current block."""
        last = current.last
        if kind != current.kind:
            return False
        if line.table and line.table == last.table:
            return True
        if kind != "paragraph":
            return 0 < line.y - last.y < 2.6 * self.body.leading * line.size
        return (
            not spaced
            and last.bold == line.bold
            and max(last.size, line.size) < LARGER * self.body.size
            and _is_unfinished(last)
            and not (last.text.isupper() and len(current.runs) == 1)
        )
