"""The pictures on a PDF's pages of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pypdfium2

from shelftune.extract.pdf.ocr import DOTS_PER_INCH, opened, render
from shelftune.extract.pdf.page import Bounds, Picture, Pixels, TextPage
from shelftune.extract.pdf.paragraphs import Paragraph
from shelftune.extract.pictures.cells import LONGEST_SIDE
from shelftune.extract.pictures.reader import PictureReader

SMALLEST = (25, 7)
"""The width and height in points of the smallest formula."""


class PictureText(NamedTuple):
    page: int
    bounds: Bounds
    paragraphs: list[Paragraph]


def read_pictures(
    document: pypdfium2.PdfDocument, pages: Sequence[TextPage], reader: PictureReader
) -> Iterator[PictureText]:
    on_pages: defaultdict[Picture, list[int]] = defaultdict(list)
    for page in pages:
        for picture in dict.fromkeys(page.pictures):
            if _may_hold_text(picture, page):
                on_pages[picture].append(page.number)
    for picture, numbers in on_pages.items():
        # A logo recurs in one place. So does a table on a slide that builds up, but page by page.
        scattered = 2 < len(numbers) <= numbers[-1] - numbers[0]
        if scattered or len(numbers) > max(1, len(document) / 2):
            continue
        for number in (number for number in numbers if number + 1 not in numbers):
            pixels = _rendered(document, number, picture)
            if paragraphs := reader.read(pixels, f"page {number}", number):
                yield PictureText(number, picture.bounds, paragraphs)


def insert_pictures(paragraphs: list[Paragraph], texts: Sequence[PictureText]) -> None:
    """Put each picture's text before the first paragraph that starts under it."""
    top_down = sorted(texts, key=lambda text: (text.page, -text.bounds[3]))
    for page, (left, _, right, top), read in top_down:
        under = (
            index
            for index, each in enumerate(paragraphs)
            if each.page > page
            or (each.page == page and each.first.y > -top and each.first.left < right)
        )
        at = next(under, len(paragraphs))
        for paragraph in read:
            paragraph.first.y, paragraph.first.left = -top, left
        paragraphs[at:at] = read


def _may_hold_text(picture: Picture, page: TextPage) -> bool:
    """False for a tiny picture, and for one under text, such as a background or an OCRed scan."""
    left, bottom, right, top = picture.bounds
    covered = sum(
        line.size * max(0, min(line.right, right) - max(line.left, left))
        for line in page.lines
        if bottom < -line.y < top
    )
    width, height = right - left, top - bottom
    return width >= SMALLEST[0] and height >= SMALLEST[1] and covered < 0.1 * width * height


def _rendered(document: pypdfium2.PdfDocument, number: int, picture: Picture) -> Pixels:
    """Render the picture as the page shows it: a transparent one needs the page's background."""
    with opened(document, number, bare=True) as sheet:
        sheet.set_cropbox(*picture.bounds)  # This lasts, so scans must be read first.
        largest = min(DOTS_PER_INCH / 72, LONGEST_SIDE / max(sheet.get_size()))
        return render(sheet, min(max(1, picture.pixels_per_point), largest))
