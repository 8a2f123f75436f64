"""Converting HTML to blocks. EPUB, Markdown, Word and Kindle books are read this way too."""

import re
from dataclasses import dataclass, field

from lxml import etree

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


@dataclass(slots=True)
class HtmlPage:
    """One HTML document. `anchors` maps each id to the index of the block that holds it."""

    blocks: list[Block] = field(default_factory=list)
    anchors: dict[str, int] = field(default_factory=dict)


def semantics_of(element: Element) -> list[str]:
    """The element's epub:type and ARIA publishing roles, without their prefixes."""
    found = [name.rpartition(":")[2] for name in element.get("epub:type", "").split()]
    return found + [role[4:] for role in element.get("role", "").split() if role.startswith("doc-")]


def read_page(root: Element, load: Load) -> HtmlPage:
    apply_styles(root.getroottree().getroot(), load)
    spell_out_pictures(root)
    writer = _Writer()
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "end":
            writer.close(element)
        elif not writer.open(element):
            walk.skip_subtree()
    writer.flush()
    return writer.page


def _is_unseen(element: Element, types: list[str]) -> bool:
    return (
        element.get("hidden") is not None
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


def _span(cell: Element, name: str) -> int:
    span = cell.get(name, "").strip()
    return min(max(int(span), 1), MOST_SPANNED) if span.isdecimal() else 1


@dataclass(slots=True)
class _Frame:
    """An open element that changes how the text inside it is written."""

    element: Element
    kind: BlockKind
    level: int
    semantics: tuple[str, ...]
    depth: int = 0
    number: int | None = None


class _Writer:
    def __init__(self) -> None:
        self.page = HtmlPage()
        self.frames = [_Frame(etree.Element("html"), "paragraph", 0, ())]
        self.pieces: list[str] = []
        self.lines: list[str] = []
        self.cells: list[str] = []
        self.spanning: dict[int, tuple[str, int]] = {}
        """By column: the text of a cell from a row above, and how many more rows it covers."""
        self.marker = ""
        self.skipped: Element | None = None
        self.script_starts: list[int] = []

    def open(self, element: Element) -> bool:
        """Start an element. False if what it holds is not to be visited."""
        tag = element.tag
        attributed = len(element.attrib) > 0
        types = semantics_of(element) if attributed else []
        unseen = tag in UNSEEN or (attributed and _is_unseen(element, types))
        if tag in BLOCKS and not unseen:
            self._open_block(element, types)
        if attributed and (anchor := element.get("id") or element.get("name")):
            self.page.anchors.setdefault(anchor, len(self.page.blocks))
        if unseen or (formula := formula_text(element)) is not None:
            self.pieces.append("" if unseen else str(formula))
            self.skipped = element
            return False
        if tag == "br":
            self.pieces.append(LINE_BREAK)
        elif tag in ("sup", "sub"):
            self.script_starts.append(len(self.pieces))
        self.pieces.append(element.text or "")
        return True

    def close(self, element: Element) -> None:
        tag = element.tag
        if element is self.skipped:
            pass
        elif tag in BLOCKS:
            self._close_block(element)
        elif tag in ("sup", "sub"):
            start = self.script_starts.pop()
            before = "".join(self.pieces[max(0, start - 6) : start])
            self.pieces[start:] = [raised_or_lowered("".join(self.pieces[start:]), element, before)]
        self.pieces.append(element.tail or "")

    def _open_block(self, element: Element, types: list[str]) -> None:
        tag, outer = element.tag, self.frames[-1]
        semantics = tuple(dict.fromkeys([*outer.semantics, *types])) if types else outer.semantics
        frame = _Frame(element, outer.kind, outer.level, semantics, outer.depth)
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
                start = element.get("start", "1")
                frame.number = None if tag != "ol" else int(start) if start.isdecimal() else 1
            self._break(whole=frame.kind != "list" or outer.kind != "list" or bool(types))
            if tag == "li" and outer.kind == "list":
                if outer.number is not None and element.get("value", "").isdecimal():
                    outer.number = int(element.get("value"))
                label = "-" if outer.number is None else f"{outer.number}."
                self.marker = f"{'  ' * (outer.depth - 1)}{element.get('data-label', label)} "
                outer.number = None if outer.number is None else outer.number + 1
        self.frames.append(frame)

    def _close_block(self, element: Element) -> None:
        frame, outer = self.frames[-1], self.frames[-2]
        if outer.kind == "table":
            if element.tag in ("td", "th", "caption"):
                self._end_cell(element)
            if element.tag in ("tr", "caption"):
                self._end_row()
        elif outer.kind == "code":
            self.pieces.append("\n")
        elif outer.kind != "heading":
            inside_list = frame.kind == outer.kind == "list"
            self._break(whole=not inside_list or frame.semantics != outer.semantics)
            if element.tag == "li":
                self.marker = ""
        self.frames.pop()

    def _end_cell(self, cell: Element) -> None:
        """A merged cell is repeated down its rows, and a heading also across its columns."""
        text = with_vulgar_fractions(one_line("".join(self.pieces).replace(LINE_BREAK, " ")))
        self.pieces.clear()
        self._fill_spanned()
        alone = len(cell.getparent()) == 1 and not self.cells
        for column in range(1 if alone else _span(cell, "colspan")):
            shown = text if column == 0 or cell.tag == "th" else ""
            if (rows := _span(cell, "rowspan")) > 1:
                self.spanning[len(self.cells)] = shown, rows - 1
            self.cells.append(shown)

    def _fill_spanned(self) -> None:
        while (column := len(self.cells)) in self.spanning:
            text, rows = self.spanning.pop(column)
            self.cells.append(text)
            if rows > 1:
                self.spanning[column] = text, rows - 1

    def _end_row(self) -> None:
        if self.cells:
            self._fill_spanned()
        if any(self.cells):
            self.lines.append(" | ".join(self.cells).strip())
        self.cells.clear()

    def _break(self, whole: bool) -> None:
        if whole:
            self.flush()
        else:
            self._end_line()

    def _end_line(self) -> None:
        text, frame = "".join(self.pieces), self.frames[-1]
        self.pieces.clear()
        self.script_starts = [0] * len(self.script_starts)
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

    def flush(self) -> None:
        self._end_row()
        self._end_line()
        if self.lines:
            frame, text = self.frames[-1], "\n".join(self.lines)
            self.lines.clear()
            # Two line breaks in a row are how older books end a paragraph.
            for part in re.split(r"\n{2,}", text) if frame.kind == "paragraph" else [text]:
                block = Block(part, frame.kind, frame.level, semantics=frame.semantics)
                self.page.blocks.append(block)
