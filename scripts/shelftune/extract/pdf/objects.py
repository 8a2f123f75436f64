"""Inspecting what a page draws: its invisible text, and its pictures.

This uses raw handles: to make pypdfium2's `PdfObject` for every object would be slow.
"""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf.page import Bounds, Picture

WHITE = 250
FORM = pdfium.FPDF_PAGEOBJ_FORM
PATH = pdfium.FPDF_PAGEOBJ_PATH
NOT_TEXT = pdfium.FPDF_TEXTRENDERMODE_UNKNOWN
FILLED = pdfium.FPDF_TEXTRENDERMODE_FILL
INVISIBLE = pdfium.FPDF_TEXTRENDERMODE_INVISIBLE

Handle = Any


def survey(sheet: pypdfium2.PdfPage) -> tuple[list[Picture], bool, bool]:
    """Hide text that is cropped, or that is white or invisible with nothing under it.

    Returns the pictures, whether unseen text was hidden, and whether the page has an OCR layer.
    """
    count = pdfium.FPDFPage_CountObjects(sheet)
    outer = objects = [pdfium.FPDFPage_GetObject(sheet.raw, at) for at in range(count)]
    # A page that was imposed or stamped afterwards is wrapped in a form, with axes of its own.
    wrapped = len(objects) == 1 and pdfium.FPDFPageObj_GetType(objects[0]) == FORM
    if wrapped:
        objects = _inside(objects[0])
    modes = list(map(pdfium.FPDFTextObj_GetTextRenderMode, objects))
    texts = [each for each, mode in zip(objects, modes, strict=True) if mode != NOT_TEXT]
    others = [each for each, mode in zip(objects, modes, strict=True) if mode == NOT_TEXT]
    unseen = [each for each, mode in zip(objects, modes, strict=True) if mode == INVISIBLE]
    overlaid = 2 * len(unseen) > len(texts)  # An OCR layer is invisible.
    unseen += _white([each for each, mode in zip(objects, modes, strict=True) if mode == FILLED])
    if unseen:
        paths = [each for each in others if pdfium.FPDFPageObj_GetType(each) == PATH]
        blank = set(map(id, _white(paths)))
        grounds = [_bounds(each) for each in others if id(each) not in blank]
        unseen = [each for each in unseen if not _meets(_bounds(each), grounds)]
    shown = sheet.get_bbox()
    # Either box may have been cut down. Text off the page comes first or last, or is cropped.
    astray = not all(_meets(_bounds(each), [shown]) for each in texts[:1] + texts[-1:])
    cropped = not wrapped and (astray or _area(shown) < 0.9 * _area(sheet.get_mediabox()))
    outside = [each for each in texts if cropped and not _meets(_bounds(each), [shown])]
    for each in unseen + outside:
        pdfium.FPDFPageObj_SetIsActive(each, False)
    pictures = _pictures(outer if wrapped else others, pypdfium2.PdfMatrix(), shown, depth=3)
    return _with_strips_joined(pictures), bool(unseen), overlaid


def picture_share(sheet: pypdfium2.PdfPage, pictures: list[Picture]) -> float:
    return sum(_area(picture.bounds) for picture in pictures) / (_area(sheet.get_bbox()) or 1)


def _pictures(
    objects: list[Handle], to_page: pypdfium2.PdfMatrix, shown: Bounds, depth: int
) -> Iterator[Picture]:
    for each in objects:
        kind = pdfium.FPDFPageObj_GetType(each)
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            bounds = to_page.on_rect(*_bounds(each))
            if _meets(bounds, [shown]) and _area(bounds):
                width, height = ctypes.c_uint(), ctypes.c_uint()
                pdfium.FPDFImageObj_GetImagePixelSize(each, width, height)
                left, bottom = map(max, bounds[:2], shown[:2])
                right, top = map(min, bounds[2:], shown[2:])
                yield Picture(
                    (left, bottom, right, top),
                    pdfium.FPDFImageObj_GetImageDataRaw(each, None, 0),
                    (width.value * height.value / _area(bounds)) ** 0.5,
                )
        elif kind == FORM and depth:
            matrix = pdfium.FS_MATRIX()
            pdfium.FPDFPageObj_GetMatrix(each, matrix)
            inner = pypdfium2.PdfMatrix.from_raw(matrix).multiply(to_page)
            yield from _pictures(_inside(each), inner, shown, depth - 1)


def _with_strips_joined(pictures: Iterator[Picture]) -> list[Picture]:
    """A printer driver cuts a picture into strips, one under another."""
    joined: list[Picture] = []
    for picture in pictures:
        left, bottom, right, top = picture.bounds
        above = joined[-1].bounds if joined else None
        if above and abs(above[0] - left) + abs(above[2] - right) + abs(above[1] - top) < 1:
            size = joined.pop().stored_bytes + picture.stored_bytes
            picture = Picture((left, bottom, right, above[3]), size, picture.pixels_per_point)
        joined.append(picture)
    return joined


def _inside(form: Handle) -> list[Handle]:
    count = pdfium.FPDFFormObj_CountObjects(form)
    return [pdfium.FPDFFormObj_GetObject(form, at) for at in range(count)]


def _white(objects: list[Handle]) -> list[Handle]:
    """The objects that are filled with white, or are fully transparent."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    return [
        each
        for each in objects
        if pdfium.FPDFPageObj_GetFillColor(each, red, green, blue, alpha)
        and (not alpha.value or (red.value >= WHITE and min(green.value, blue.value) >= WHITE))
    ]


def _bounds(drawn: Handle) -> Bounds:
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    pdfium.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
    return left.value, bottom.value, right.value, top.value


def _meets(box: Bounds, others: list[Bounds]) -> bool:
    return any(
        box[0] < right and left < box[2] and box[1] < top and bottom < box[3]
        for left, bottom, right, top in others
    )


def _area(box: Bounds) -> float:
    return abs((box[2] - box[0]) * (box[3] - box[1]))
