"""Finding a PDF's headings by their font size and weight, and by its bookmarks."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf.page import LARGER, Body
from shelftune.extract.pdf.paragraphs import Paragraph
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.outline import Mark
from shelftune.extract.prose.titles import DIVISION, is_shouted
from shelftune.extract.prose.wrapping import LEADER
from shelftune.text.sentences import UNSPACED

LONGEST = 160

_WORD = re.compile(rf"[^\W\d_]{{3}}|[{UNSPACED}]")
_CONTENTS_ENTRY = re.compile(r"\S\s+\d{1,4}$")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def mark_headings(paragraphs: Sequence[Paragraph], body: Body) -> None:
    """Set heading levels: larger fonts rank higher, and bold or capitals at body size rank last."""
    headings = [paragraph for paragraph in paragraphs if _is_heading(paragraph, body)]
    sizes = Counter(round(heading.first.size) for heading in headings)
    # A size that is used once belongs to the title page, and must not push the chapters down.
    ranks = [size for size, count in sizes.items() if count > 1 and size > LARGER * body.size]
    for heading in headings:
        heading.kind = "heading"
        heading.level = min(6, 1 + sum(size > round(heading.first.size) for size in ranks))


def _is_heading(paragraph: Paragraph, body: Body) -> bool:
    text, line = paragraph.text, paragraph.first
    if paragraph.kind != "paragraph" or len(paragraph.runs) > 1 or len(text) > LONGEST:
        return False
    if not _WORD.search(text) or LEADER.search(text) or "=" in text or text[-1] in ",;":
        return False
    if line.cells and line.cells[-1].text.isdecimal():
        return False  # An entry of the table of contents.
    if line.size > LARGER * body.size:
        return True
    if not paragraph.spaced or line.size < 0.75 * body.size or len(text) > LONGEST / 2:
        return False
    if DIVISION.fullmatch(text):
        return True
    if _CONTENTS_ENTRY.search(text) or text[0].islower() or text.endswith(":"):
        return False
    return (line.bold and not body.bold and not text.endswith(".")) or is_shouted(text)


def place_bookmarks(document: pypdfium2.PdfDocument, paragraphs: Sequence[Paragraph]) -> list[Mark]:
    """Find each bookmark's paragraph, and make it a heading if it repeats the bookmark's title."""
    order = sorted(range(len(paragraphs)), key=lambda index: paragraphs[index].page)
    pages = [paragraphs[index].page for index in order]
    marks = []
    for titles, page, y in _bookmarks(document):
        first, end = bisect_left(pages, page), bisect_left(pages, page + 1)
        if first == len(order):
            continue
        on_page = order[first:end]
        below = [i for i in on_page if paragraphs[i].first.y > y - 2]
        wanted = _letters(titles[-1])
        named = next((i for i in [*below, *on_page] if _repeats(paragraphs[i], wanted)), None)
        if named is None:
            start = below[0] if below else order[min(end, len(order) - 1)]
        else:
            start = named
            if named - 1 in on_page and DIVISION.fullmatch(paragraphs[named - 1].text):
                start -= 1  # "Chapter 3", on the line above its title.
            for heading in paragraphs[start : named + 1]:
                heading.kind, heading.level = "heading", min(6, len(titles))
                heading.text = one_line(heading.text)
        marks.append(Mark(titles, start))
    return marks


def _bookmarks(document: pypdfium2.PdfDocument) -> Iterator[tuple[tuple[str, ...], int, float]]:
    """Each bookmark's titles, outermost first, with the page and the `y` that it points at."""
    titles: list[str] = []
    for entry in document.get_toc():
        try:
            title = one_line(entry.get_title())
        except UnicodeDecodeError:
            title = ""
        titles[entry.level :] = [title]
        target = entry.get_dest()
        if target and (index := target.get_index()) is not None:
            mode, view = target.get_view()
            # The top comes after the left in an XYZ view, and alone in one that fits the width.
            at = {pdfium.PDFDEST_VIEW_XYZ: 1, pdfium.PDFDEST_VIEW_FITH: 0}.get(mode, len(view))
            y = -view[at] if at < len(view) and view[at] else float("-inf")
            yield tuple(titles), index + 1, y


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", DIVISION.sub("", text, count=1).casefold())


def _repeats(paragraph: Paragraph, wanted: str) -> bool:
    """Whether the paragraph repeats a title, apart from a number such as "A.1" or "IV"."""
    if not wanted or len(paragraph.text) > 2 * len(wanted) + 40:
        return False
    shorter, longer = sorted([_letters(paragraph.text), wanted], key=len)
    extra = len(longer) - len(shorter)
    return longer.endswith(shorter) and extra <= min(4, len(shorter) / 2)
