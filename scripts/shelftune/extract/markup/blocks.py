"""Converting HTML to blocks. EPUB, Markdown, Word and Kindle books are read this way too."""

import re
from dataclasses import dataclass

from shelftune.extract.book import Block, BlockKind
from shelftune.extract.markup.drawn_text import spell_out_pictures
from shelftune.extract.markup.formulas import (
    Element,
    formula_text,
    raised_or_lowered,
    with_vulgar_fractions,
)
from shelftune.extract.markup.html_tree import Load
from shelftune.extract.markup.styles import apply_styles
from shelftune.extract.prose.cleaning import clean, one_line

HEADINGS = {f"h{level}": level for level in range(1, 7)}
LISTS = {"ul", "ol", "dl", "menu"}
BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dt", "fieldset", "figcaption", "figure", "footer", "header", "hgroup", "hr", "li"),
    *("main", "nav", "p", "pre", "section", "summary", "table", "td", "th", "tr"),
    *HEADINGS,
    *LISTS,
}
UNSEEN = {
    *("head", "title", "script", "style", "noscript", "template", "svg", "rt", "rp", "button"),
    *("select", "s", "strike", "del"),
}
UNSEEN_TYPES = {"pagebreak", "noteref", "backlink", "page-list", "landmarks"}
UNSEEN_CLASSES = {"pagenum", "pageno", "headerlink", "lnum", "linenum", "lineno", "line-number"}
LINE_BREAK = "\ue000br\ue000"
LONGEST_CELL = 1500
MOST_SPANNED = 100


def semantics_of(element: Element) -> list[str]:
    """The element's epub:type and ARIA publishing roles, without their prefixes."""
    found = [name.rpartition(":")[2] for name in element.get("epub:type", "").split()]
    return found + [role[4:] for role in element.get("role", "").split() if role.startswith("doc-")]


def _is_unseen(element: Element, types: list[str]) -> bool:
    return (
        element.tag in UNSEEN
        or element.get("hidden") is not None
        # Some books wrap the text of a whole page in its page break.
        or (not UNSEEN_TYPES.isdisjoint(types) and ("pagebreak" not in types or len(element) == 0))
        or not UNSEEN_CLASSES.isdisjoint(element.get("class", "").split())
    )


def _holds_data(table: Element) -> bool:
    """False for a table that only lays out a page or frames a note."""
    if next(table.iterdescendants("table", "pre", *HEADINGS), None) is not None:
        return False
    lengths = [sum(map(len, cell.itertext())) for cell in table.iter("td", "th")]
    return len(lengths) > 1 and max(lengths) < LONGEST_CELL


def _number(element: Element, name: str, default: int) -> int:
    text = element.get(name, "").strip()
    return int(text) if text.isdecimal() else default


def _span(cell: Element, name: str) -> int:
    return min(_number(cell, name, 1) or 1, MOST_SPANNED)


@dataclass(slots=True)
class _Frame:
    """How the text inside a block element is written."""

    kind: BlockKind = "paragraph"
    level: int = 0
    semantics: tuple[str, ...] = ()
    depth: int = 0
    number: int | None = None
    """In a numbered list, the number of the next item."""


class HtmlPage:
    """One document as `blocks`. `anchors` maps each id to the index of the block that holds it."""

    def __init__(self, root: Element, load: Load) -> None:
        self.blocks: list[Block] = []
        self.anchors: dict[str, int] = {}
        self.frame = _Frame()
        self.pieces: list[str] = []
        self.lines: list[str] = []
        self.cells: list[str] = []
        self.spanning: dict[int, list[str]] = {}
        """By column: the text of a cell from a row above, once for each row it still covers."""
        self.marker = ""
        apply_styles(root.getroottree().getroot(), load)
        spell_out_pictures(root)
        self._write(root)
        self._end_line()
        self._end_block()

    def _write(self, element: Element) -> None:
        """Write an element and what it holds. `parse_html` limits how deep this recurses."""
        tag, types, outer = element.tag, semantics_of(element), self.frame
        stand_in = "" if _is_unseen(element, types) else formula_text(element)
        if tag in BLOCKS and stand_in is None:
            self._open(element, types)
        if anchor := element.get("id") or element.get("name"):
            self.anchors.setdefault(anchor, len(self.blocks))
        if stand_in is not None:
            self.pieces.append(stand_in)
            return
        line, start = self.pieces, len(self.pieces)
        if tag == "br":
            self.pieces.append(LINE_BREAK)
        self.pieces.append(element.text or "")
        for child in element:
            self._write(child)
            self.pieces.append(child.tail or "")
        if tag in BLOCKS:
            self._close(element, outer)
        elif tag in ("sup", "sub"):
            start = start if self.pieces is line else 0  # A block inside it ended the line.
            before = "".join(self.pieces[max(0, start - 6) : start])
            self.pieces[start:] = [raised_or_lowered("".join(self.pieces[start:]), element, before)]

    def _open(self, element: Element, types: list[str]) -> None:
        tag, outer = element.tag, self.frame
        semantics = tuple(dict.fromkeys([*outer.semantics, *types]))
        frame = _Frame(outer.kind, outer.level, semantics, outer.depth)
        if outer.kind in ("table", "heading", "code"):
            self.pieces.append("" if outer.kind == "code" else " ")
        else:
            if tag in HEADINGS:
                frame.kind, frame.level = "heading", HEADINGS[tag]
            elif tag == "pre":
                frame.kind = "code"
            elif tag == "table" and _holds_data(element):
                frame.kind = "table"
                self.spanning.clear()
            elif tag in ("ul", "ol", "menu"):
                frame.kind, frame.depth = "list", outer.depth + 1
                frame.number = _number(element, "start", 1) if tag == "ol" else None
            self._end_line()
            if frame.kind != "list" or outer.kind != "list" or types:
                self._end_block()
            if tag == "li" and outer.kind == "list":
                label = "-"
                if outer.number is not None:
                    number = _number(element, "value", outer.number)
                    label, outer.number = f"{number}.", number + 1
                self.marker = f"{'  ' * (outer.depth - 1)}{element.get('data-label', label)} "
        self.frame = frame

    def _close(self, element: Element, outer: _Frame) -> None:
        if outer.kind == "table":
            if element.tag in ("td", "th", "caption"):
                self._end_cell(element)
            if element.tag in ("tr", "caption"):
                self._end_row()
        elif outer.kind == "code":
            self.pieces.append("\n")
        elif outer.kind != "heading":
            self._end_row()
            self._end_line()
            inside_list = self.frame.kind == outer.kind == "list"
            if not inside_list or self.frame.semantics != outer.semantics:
                self._end_block()
            if element.tag == "li":
                self.marker = ""
        self.frame = outer

    def _end_cell(self, cell: Element) -> None:
        """A merged cell is repeated down its rows, and a heading also across its columns."""
        text = with_vulgar_fractions(one_line("".join(self.pieces).replace(LINE_BREAK, " ")))
        self.pieces.clear()
        self._fill_spanned()
        alone = len(cell.getparent()) == 1 and not self.cells
        for column in range(1 if alone else _span(cell, "colspan")):
            shown = text if column == 0 or cell.tag == "th" else ""
            if (rows := _span(cell, "rowspan")) > 1:
                self.spanning[len(self.cells)] = [shown] * (rows - 1)
            self.cells.append(shown)

    def _fill_spanned(self) -> None:
        while texts := self.spanning.get(len(self.cells)):
            self.cells.append(texts.pop())

    def _end_row(self) -> None:
        if self.cells:
            self._fill_spanned()
        if any(self.cells):
            self.lines.append(" | ".join(self.cells).strip())
        self.cells.clear()

    def _end_line(self) -> None:
        text, frame = "".join(self.pieces), self.frame
        self.pieces = []
        if not text or text.isspace():
            return
        if frame.kind == "code":
            lines = clean(text.replace(LINE_BREAK, "\n")).split("\n")
            text = "\n".join(line.rstrip() for line in lines)
        else:
            joint = "\n" if frame.kind == "paragraph" else " "
            text = with_vulgar_fractions(joint.join(map(one_line, text.split(LINE_BREAK))).strip())
        if text.strip():
            if frame.kind == "list":
                text, self.marker = (self.marker or "  " * frame.depth) + text, ""
            self.lines.append(text.strip("\n"))

    def _end_block(self) -> None:
        if self.lines:
            frame, text = self.frame, "\n".join(self.lines)
            self.lines.clear()
            # Two line breaks in a row are how older books end a paragraph.
            for part in re.split(r"\n{2,}", text) if frame.kind == "paragraph" else [text]:
                self.blocks.append(Block(part, frame.kind, frame.level, semantics=frame.semantics))
