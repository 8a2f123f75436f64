"""Removing running headers, footers and page numbers, which recur from page to page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from shelftune.extract.pdf.page import Body, TextLine, TextPage

ROWS = 3
"""How many rows at the top or bottom of a page may be its margin."""
NEAR_PAGES = 8

_ROMAN = r"(?=[ivxlc])c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_PAGE_NUMBER = re.compile(
    rf"[-–—\[(|·•\s]*(?:(?:page|p\.|seite|página|pagina)\s*)?(?:\d{{1,4}}|{_ROMAN})"
    r"(?:\s*(?:/|of|von|de|sur)\s*\d+)?[-–—\])|·•\s]*",
    re.IGNORECASE,
)
_OUTER_NUMBER = re.compile(r"^\W{0,2}(\d{1,4})(?![\d.])|(?<![\d.])(\d{1,4})\W{0,2}$")
_NOT_WORDING = re.compile(rf"^{_ROMAN}\b|\b{_ROMAN}$|[\W\d_]+")


@dataclass(slots=True, eq=False)
class _EdgeRow:
    """The lines on one baseline near the top or bottom of a page."""

    page: TextPage
    lines: list[TextLine]
    y: float
    top: bool
    depth: int
    apart: bool
    """Whether white space sets this row, or one further in, off from the body."""
    text: str
    wording: str
    """The letters of `text`, without any page number."""


def remove_margins(pages: Sequence[TextPage], body: Body) -> None:
    rows = [row for page in pages for top in (True, False) for row in _edge_rows(page, top, body)]
    outer = [
        row
        for row in rows
        if row.depth == 0 and max(line.size for line in row.lines) < 1.15 * body.size
    ]
    numbers = set(filter(_is_page_number, outer))
    apart = [row for row in outer if row.apart]
    found = {*numbers, *_numbered(apart, len(pages)), *_recurring(apart)}
    found.update(_on_most_pages(rows, len(pages)))
    found |= set(_in_the_same_band(outer, found))
    unwanted = {line for row in found for line in row.lines}
    # Cards or forms with a line or two to a page look as if they were all margin.
    total = sum(len(line.text) for page in pages for line in page.lines)
    for row in numbers if sum(len(line.text) for line in unwanted) > 0.4 * total else found:
        row.page.remove(row.lines)


def _edge_rows(page: TextPage, top: bool, body: Body) -> Iterator[_EdgeRow]:
    groups: list[list[TextLine]] = []
    for line in sorted(page.lines, key=lambda line: line.y, reverse=not top):
        if groups and abs(line.y - groups[-1][0].y) < 0.5 * min(line.size, body.size):
            groups[-1].append(line)
        elif len(groups) <= ROWS:
            groups.append([line])
        else:
            break
    gap = 1.25 * body.leading * body.size
    gaps = [abs(a[0].y - b[0].y) > gap for a, b in pairwise(groups)]
    if len(groups) <= ROWS:
        gaps.append(True)
    for depth, lines in enumerate(groups[:ROWS]):
        text = " ".join(line.text for line in sorted(lines, key=lambda line: line.left))
        wording = _NOT_WORDING.sub("", text.casefold())
        yield _EdgeRow(page, lines, lines[0].y, top, depth, any(gaps[depth:]), text, wording)


def _is_page_number(row: _EdgeRow) -> bool:
    # "IV" at the top of a page opens a chapter.
    return bool(_PAGE_NUMBER.fullmatch(row.text)) and not (row.top and row.text.isupper())


def _level(row: _EdgeRow, other: _EdgeRow) -> bool:
    """Whether two rows are at the same height. Scanned pages get more tolerance."""
    return row.top == other.top and abs(row.y - other.y) < (25 if row.page.scanned else 2)


def _numbered(rows: Sequence[_EdgeRow], pages: int) -> Iterator[_EdgeRow]:
    """Rows that start or end with a number which rises with the pages."""
    by_offset: defaultdict[tuple[bool, int], list[_EdgeRow]] = defaultdict(list)
    for row in rows:
        if len(row.text) < 130:
            for number in {int(a or b) for a, b in _OUTER_NUMBER.findall(row.text)}:
                by_offset[row.top, number - row.page.number].append(row)
    for run in by_offset.values():
        # Footnote numbers do the same for a few pages by chance.
        if len(run) >= max(3, min(10, pages / 2)):
            yield from run


def _recurring(rows: Sequence[_EdgeRow]) -> Iterator[_EdgeRow]:
    """Rows whose wording is at the same height on two other pages nearby, as a chapter's is."""
    alike: defaultdict[tuple[bool, str], list[_EdgeRow]] = defaultdict(list)
    for row in rows:
        if len(row.wording) > 2:
            alike[row.top, row.wording].append(row)
    for group in alike.values():
        for index, row in enumerate(group):
            near = [
                other
                for other in group[max(0, index - 2) : index + 3]
                if abs(other.page.number - row.page.number) <= NEAR_PAGES and _level(row, other)
            ]
            if len(near) >= 3 and not _counts_chapters(near):
                yield row


def _counts_chapters(rows: Sequence[_EdgeRow]) -> bool:
    """Whether the rows count chapters: their number changes, but not in step with the pages."""
    numbers = [re.findall(r"\d{1,4}", row.text) for row in rows]
    if any(len(found) != 1 for found in numbers) or len({row.text for row in rows}) < len(rows):
        return False
    offsets = {int(found[0]) - row.page.number for found, row in zip(numbers, rows, strict=True)}
    return len(offsets) == len(rows)


def _on_most_pages(rows: Sequence[_EdgeRow], pages: int) -> Iterator[_EdgeRow]:
    """Rows of any size or depth that many pages share."""
    alike: defaultdict[tuple[bool, int, str], list[_EdgeRow]] = defaultdict(list)
    for row in rows:
        if row.apart or row.depth == 0:
            # A row with no gap to set it off must recur exactly.
            alike[row.top, row.depth, row.wording if row.apart else row.text].append(row)
    for group in alike.values():
        middle = sorted(group, key=lambda row: row.y)[len(group) // 2]
        level = [row for row in group if _level(row, middle)]
        enough = 2 if pages == 2 else max(3, (0.7 if middle.page.landscape else 0.35) * pages)
        if len(level) >= enough and middle.wording and not _counts_chapters(level):
            yield from level


def _in_the_same_band(rows: Sequence[_EdgeRow], found: set[_EdgeRow]) -> Iterator[_EdgeRow]:
    """Rows at the same height as known headers, such as the header of a one-page section."""
    bands: defaultdict[tuple[bool, int], list[_EdgeRow]] = defaultdict(list)
    for row in rows:
        bands[row.top, round(row.y)].append(row)
    for band in bands.values():
        known, apart = len(found.intersection(band)), [row for row in band if row.apart]
        for row in apart:
            # The first and last lines of the body are level too, but seldom stand apart.
            share = 0.25 if len(apart) > 0.9 * len(band) and not row.page.landscape else 0.6
            if known >= max(3, share * len(band)):
                yield row
