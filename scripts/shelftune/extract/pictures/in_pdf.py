"""The pictures on a PDF's pages of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pypdfium2

from shelftune.extract.pdf.ocr import DOTS_PER_INCH, opened, render
from shelftune.extract.pdf.page import Picture, Pixels, TextPage
from shelftune.extract.pdf.paragraphs import Paragraph
from shelftune.extract.pictures.cells import LONGEST_SIDE
from shelftune.extract.pictures.reader import PictureReader

SMALLEST = (25, 7)
"""The width and height in points of the smallest formula."""


@dataclass(frozen=True, slots=True)
class PictureText:
    page: int
    picture: Picture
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
                yield PictureText(number, picture, paragraphs)


def insert_pictures(paragraphs: list[Paragraph], texts: Sequence[PictureText]) -> None:
    """Put each picture's text before the first paragraph that starts under it."""
    for text in sorted(texts, key=lambda text: (text.page, -text.picture.bounds[3])):
        left, _, right, top = text.picture.bounds
        under = (
            index
            for index, paragraph in enumerate(paragraphs)
            if paragraph.page > text.page
            or (
                paragraph.page == text.page
                and paragraph.first.y > -top
                and paragraph.first.left < right
            )
        )
        at = next(under, len(paragraphs))
        for paragraph in text.paragraphs:
            paragraph.first.y, paragraph.first.left = -top, left
        paragraphs[at:at] = text.paragraphs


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
        cropbox = sheet.get_cropbox()
        sheet.set_cropbox(*picture.bounds)
        largest = min(DOTS_PER_INCH / 72, LONGEST_SIDE / max(sheet.get_size()))
        pixels = render(sheet, min(max(1, picture.pixels_per_point), largest))
        sheet.set_cropbox(*cropbox)
    return pixels
