"""Plain text, with hard wrapping undone and its headings, lists and tables recognised."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from textwrap import dedent
from unicodedata import east_asian_width

from shelftune.extract.book import Block, Book
from shelftune.extract.pdf.margins import remove_margins
from shelftune.extract.pdf.page import Body, TextLine, TextPage
from shelftune.extract.prose.cleaning import clean, indent, one_line
from shelftune.extract.prose.text_tables import BAR, BORDER, GAP, table_text
from shelftune.extract.prose.titles import heading_level, looks_like_title
from shelftune.extract.prose.wrapping import BULLET, LEADER, SENTENCE_END, Unwrapper
from shelftune.extract.source import SourceFile
from shelftune.text.encoding import decode

WIDEST_WRAP = 135
"""Text with longer lines was never wrapped: each is a paragraph."""

_RULE = re.compile(r"\s*([-=~*^#_\"'+━─═])\1{2,}")
_HASHES = re.compile(r"(#{1,6}) +([^\sa-z].*)")
_NUMBERED = re.compile(r"(?:\d{1,2}|[IVX]+)\. (.+)")
_CODE = re.compile(r"^\s*(?:[$#%>]|>>>|//) |[{};\\]$|\w=\S|\w\(\)")


@dataclass(slots=True)
class _Stanza:
    """Lines with no blank one between them."""

    lines: list[str]
    blanks_above: int


def read(source: SourceFile) -> Book:
    text = decode(source.path.read_bytes())
    text = _without_page_margins(text) if text.count("\f") > 2 else text
    # A soft hyphen at the end of a line is the only sign that the word goes on.
    text = clean(re.sub(r"\xad *\n *", "", re.sub("[\f\v\x85\u2028\u2029]", "\n", text)))
    lines = [line.expandtabs(8).rstrip() for line in text.split("\n")]
    width = _wrap_width(lines)
    stanzas = _stanzas(lines, width)
    layout = _Layout(width, Unwrapper([line.strip() for line in lines if line]))
    blocks: list[Block] = []
    for stanza, following in zip_longest(stanzas, stanzas[1:]):
        blocks += layout.blocks(stanza, following)
    return Book("", blocks=blocks)


def _without_page_margins(text: str) -> str:
    """Remove the headers and page numbers of text that was printed to a file."""
    pages = []
    for number, sheet in enumerate(text.split("\f"), 1):
        rows = sheet.strip("\n").split("\n")
        # The lower half hangs from the foot of the page, so that footers line up.
        places = [at if at < len(rows) / 2 else 10_000 + at - len(rows) for at in range(len(rows))]
        lines = [TextLine(row, 0, 0, 12 * at, 10) for row, at in zip(rows, places, strict=True)]
        pages.append((lines, TextPage(number, [line for line in lines if line.text.strip()])))
    remove_margins([page for _, page in pages], Body(10, 1.2, bold=False, mono=False))
    joined = ""
    for lines, page in pages:
        kept = set(map(id, page.lines))
        rows = [line.text for line in lines if id(line) in kept or not line.text.strip()]
        joined += "\n" * (1 + bool(SENTENCE_END.search(joined[-6:]))) + "\n".join(rows).strip("\n")
    return joined


def _columns(line: str) -> int:
    wide = 0 if line.isascii() else sum(east_asian_width(char) in "WF" for char in line)
    return len(line) + wide


def _wrap_width(lines: Sequence[str]) -> int | None:
    widths = sorted(_columns(line) for line in lines if len(line) > 15 and not BAR.search(line))
    width = widths[len(widths) * 9 // 10] if widths else 0
    return width if 28 < width <= WIDEST_WRAP else None


def _stanzas(lines: Sequence[str], width: int | None) -> list[_Stanza]:
    # The first stanza counts as set off by blank lines.
    found = re.findall(r"(\n*)((?:.+\n)+)", "\n\n\n" + "\n".join(lines).rstrip() + "\n")
    stanzas = [_Stanza(text.splitlines(), len(blanks)) for blanks, text in found]
    cut = sum(
        len(above.lines) == 1 and below.blanks_above == 1 and below.lines[0].lstrip()[0].islower()
        for above, below in pairwise(stanzas)
    )
    if not width or cut < max(3, 0.4 * len(stanzas)):
        return stanzas
    # Every line is followed by a blank one, as after a faulty change of line ends.
    single: list[_Stanza] = []
    for stanza in stanzas:
        if stanza.blanks_above == 1:
            single[-1].lines += stanza.lines
        else:
            single.append(_Stanza(stanza.lines, stanza.blanks_above // 2))
    return single


class _Layout:
    def __init__(self, width: int | None, unwrapper: Unwrapper) -> None:
        self.width = width
        self.unwrapper = unwrapper
        self.underlines: list[str] = []

    def blocks(self, stanza: _Stanza, following: _Stanza | None) -> Iterator[Block]:
        lines = stanza.lines[1:] if _RULE.fullmatch(stanza.lines[0]) else stanza.lines
        if len(lines) > 1 and (rule := _RULE.fullmatch(lines[1])) and _is_underlined(*lines[:2]):
            if rule[1] not in self.underlines:
                self.underlines.append(rule[1])
            yield Block(one_line(lines[0]), "heading", min(6, self.underlines.index(rule[1]) + 1))
            lines = lines[2:]
        if table := table_text(lines, self.unwrapper):
            yield Block(table, "table")
            return
        lines = [line for line in lines if not BORDER.fullmatch(line)]
        if not lines:
            return
        coded = sum(bool(_CODE.search(line)) for line in lines) if indent(lines[0]) > 1 else 0
        if coded > len(lines) / 2:
            yield Block(dedent("\n".join(lines)), "code")
            return
        texts = self._unwrapped(lines)
        if len(texts) == 1 and (heading := _lone_heading(texts[0], stanza, following)):
            yield heading
        else:
            yield from _grouped(texts)

    def _unwrapped(self, lines: Sequence[str]) -> list[str]:
        """The lines as they were before they were wrapped."""
        runs = [[lines[0]]]
        for line in lines[1:]:
            if self._wraps(runs[-1], line):
                runs[-1].append(line)
            else:
                runs.append([line])
        return [one_line(self.unwrapper.join([line.strip() for line in run])) for run in runs]

    def _wraps(self, run: Sequence[str], line: str) -> bool:
        last, text = run[-1], line.lstrip()
        if self.width is None or LEADER.search(last):
            return False
        ended = SENTENCE_END.search(last[-6:]) is not None
        word = len(text.partition(" ")[0]) if text[0] < "\u3000" else 4
        reach = (_columns(last) + 1 + word) / self.width
        if BULLET.match(text):
            listed = BULLET.match(run[0].lstrip()) or indent(line) != indent(last)
            return reach > 0.95 and not ended and not listed
        if text[0].islower() and not ended:
            return reach > 0.6 or (len(last) > 25 and indent(line) > 3)
        if ended and indent(line) > indent(last) and not BULLET.match(last.lstrip()):
            return False
        return reach > (0.92 if ended else 0.85)


def _is_underlined(title: str, rule: str) -> bool:
    return abs(_columns(title) - len(rule)) < 12 and not GAP.search(title) and not BAR.search(title)


def _lone_heading(text: str, stanza: _Stanza, following: _Stanza | None) -> Block | None:
    if marked := _HASHES.fullmatch(text):
        return Block(marked[2], "heading", len(marked[1]))
    if level := heading_level(text):
        return Block(text, "heading", level, guessed=True)
    if following and not BULLET.match(following.lines[0].lstrip()):
        numbered = _NUMBERED.fullmatch(text)
        if numbered and indent(stanza.lines[0]) == 0 and looks_like_title(numbered[1]):
            return Block(text, "heading", 1, guessed=True)
    if following and looks_like_title(text):
        set_off = stanza.blanks_above > max(1, following.blanks_above)
        if set_off or (indent(stanza.lines[0]) == 0 and sum(map(len, following.lines)) > 120):
            return Block(text, "heading", 1 if set_off else 2, guessed=True)
    return None


def _grouped(texts: Sequence[str]) -> Iterator[Block]:
    """List items make one block, and so do short lines such as verse. Others are paragraphs."""
    group: list[str] = []
    for text, following in zip(texts, [*texts[1:], ""], strict=True):
        opens = len(following) > 150 and not group and not BULLET.match(text)
        if opens and (level := heading_level(text) or 2 * looks_like_title(text)):
            yield Block(text, "heading", level, guessed=True)
            continue
        group.append(text)
        listed = bool(BULLET.match(group[0]))
        if listed:
            goes_on = bool(BULLET.match(following))
        else:
            short = max(len(text), len(following)) < WIDEST_WRAP
            goes_on = short and bool(following) and not BULLET.match(following)
        if not goes_on:
            yield Block("\n".join(group), "list" if listed else "paragraph")
            group = []
