"""A PDF's bookmarks, each tied to the paragraph that it points at."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf.paragraphs import Paragraph
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.outline import Mark
from shelftune.extract.prose.titles import DIVISION

_NOT_LETTERS = re.compile(r"[\W\d_]+")


@dataclass(frozen=True, slots=True)
class Bookmark:
    titles: tuple[str, ...]
    page: int
    y: float | None


def bookmarks_of(document: pypdfium2.PdfDocument) -> Iterator[Bookmark]:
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
            yield Bookmark(
                tuple(titles), index + 1, -view[at] if at < len(view) and view[at] else None
            )


def place_bookmarks(bookmarks: Sequence[Bookmark], paragraphs: Sequence[Paragraph]) -> list[Mark]:
    """Find each bookmark's paragraph, and make it a heading if it repeats the bookmark's title."""
    order = sorted(range(len(paragraphs)), key=lambda index: paragraphs[index].page)
    pages = [paragraphs[index].page for index in order]
    marks = []
    for bookmark in bookmarks:
        first, end = bisect_left(pages, bookmark.page), bisect_left(pages, bookmark.page + 1)
        if first == len(order):
            continue
        on_page = order[first:end]
        below = [i for i in on_page if bookmark.y is None or paragraphs[i].first.y > bookmark.y - 2]
        wanted = _letters(bookmark.titles[-1])
        named = next((i for i in [*below, *on_page] if _repeats(paragraphs[i], wanted)), None)
        if named is None:
            start = below[0] if below else order[min(end, len(order) - 1)]
        else:
            start = named
            if named - 1 in on_page and DIVISION.fullmatch(paragraphs[named - 1].text):
                start -= 1  # "Chapter 3", on the line above its title.
            for heading in paragraphs[start : named + 1]:
                heading.kind, heading.level = "heading", min(6, len(bookmark.titles))
                heading.text = one_line(heading.text)
        marks.append(Mark(bookmark.titles, start))
    return marks


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", DIVISION.sub("", text, count=1).casefold())


def _repeats(paragraph: Paragraph, wanted: str) -> bool:
    """Whether the paragraph repeats a title, apart from a number such as "A.1" or "IV"."""
    if not wanted or len(paragraph.text) > 2 * len(wanted) + 40:
        return False
    shorter, longer = sorted([_letters(paragraph.text), wanted], key=len)
    return (
        bool(shorter)
        and longer.endswith(shorter)
        and len(longer) - len(shorter) <= min(4, len(shorter) / 2)
    )
