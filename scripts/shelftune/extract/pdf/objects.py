"""Inspecting what a page draws: its invisible text, and its pictures."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

import pypdfium2
import pypdfium2.raw as pdfium

from shelftune.extract.pdf import calls
from shelftune.extract.pdf.page import Picture

WHITE = 250
FORM = pdfium.FPDF_PAGEOBJ_FORM
NOT_TEXT = pdfium.FPDF_TEXTRENDERMODE_UNKNOWN
FILLED = pdfium.FPDF_TEXTRENDERMODE_FILL
INVISIBLE = pdfium.FPDF_TEXTRENDERMODE_INVISIBLE

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top."""


@dataclass(frozen=True, slots=True)
class Survey:
    has_hidden_text: bool
    overlaid: bool
    """Whether most of its text is invisible and lies on something, as an OCR layer does."""
    pictures: list[Picture]


def survey(sheet: pypdfium2.PdfPage) -> Survey:
    """Find the pictures, and hide text that is cropped, or white or invisible on a blank page."""
    outer = objects = _objects(sheet)
    # A page that was imposed or stamped afterwards is wrapped in a form, with axes of its own.
    wrapped = len(objects) == 1 and calls.object_type(objects[0]) == FORM
    if wrapped:
        objects = _inside(objects[0])
    modes = list(map(calls.render_mode, objects))
    texts = [each for each, mode in zip(objects, modes, strict=True) if mode != NOT_TEXT]
    others = [each for each, mode in zip(objects, modes, strict=True) if mode == NOT_TEXT]
    unseen = [each for each, mode in zip(objects, modes, strict=True) if mode == INVISIBLE]
    overlaid = 2 * len(unseen) > len(texts)
    unseen += _white([each for each, mode in zip(objects, modes, strict=True) if mode == FILLED])
    if unseen:
        paths = [each for each in others if calls.object_type(each) == pdfium.FPDF_PAGEOBJ_PATH]
        blank = set(map(id, _white(paths)))
        grounds = [_bounds(each) for each in others if id(each) not in blank]
        places = [(each, _bounds(each)) for each in unseen]
        unseen = [each for each, at in places if not any(_meet(at, under) for under in grounds)]
    for each in unseen:
        calls.set_active(each, False)
    shown = sheet.get_bbox()
    # Either box may have been cut down. Text off the page comes first or last, or is cropped.
    astray = not all(_meet(_bounds(each), shown) for each in texts[:1] + texts[-1:])
    if not wrapped and (astray or _area(shown) < 0.9 * _area(sheet.get_mediabox())):
        for each in texts:
            if not _meet(_bounds(each), shown):
                calls.set_active(each, False)
    pictures = _pictures(outer if wrapped else others, pypdfium2.PdfMatrix(), shown, depth=3)
    return Survey(bool(unseen), overlaid, _with_strips_joined(pictures))


def picture_share(sheet: pypdfium2.PdfPage, pictures: list[Picture]) -> float:
    return sum(_area(picture.bounds) for picture in pictures) / (_area(sheet.get_bbox()) or 1)


def _pictures(
    objects: list[calls.Handle], to_page: pypdfium2.PdfMatrix, shown: Bounds, depth: int
) -> Iterator[Picture]:
    for each, kind in zip(objects, map(calls.object_type, objects), strict=True):
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            bounds = to_page.on_rect(*_bounds(each))
            if _meet(bounds, shown) and _area(bounds):
                width, height = ctypes.c_uint(), ctypes.c_uint()
                calls.image_size(each, ctypes.byref(width), ctypes.byref(height))
                left, bottom = map(max, bounds[:2], shown[:2])
                right, top = map(min, bounds[2:], shown[2:])
                yield Picture(
                    (left, bottom, right, top),
                    calls.image_data(each, None, ctypes.c_ulong(0)),
                    (width.value * height.value / _area(bounds)) ** 0.5,
                )
        elif kind == FORM and depth:
            matrix = pdfium.FS_MATRIX()
            calls.object_matrix(each, ctypes.byref(matrix))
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


def _inside(form: calls.Handle) -> list[calls.Handle]:
    return [calls.form_object(form, ctypes.c_ulong(at)) for at in range(calls.form_size(form))]


def _objects(sheet: pypdfium2.PdfPage) -> list[calls.Handle]:
    page, get = sheet.raw, calls.page_object
    return [get(page, at) for at in range(pdfium.FPDFPage_CountObjects(page))]


def _white(objects: list[calls.Handle]) -> list[calls.Handle]:
    """The objects that are filled with white, or are fully transparent."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    colour = [ctypes.byref(part) for part in (red, green, blue, alpha)]
    return [
        each
        for each in objects
        if calls.fill_colour(each, *colour)
        and (not alpha.value or (red.value >= WHITE and min(green.value, blue.value) >= WHITE))
    ]


def _bounds(drawn: calls.Handle) -> Bounds:
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    calls.object_bounds(drawn, *map(ctypes.byref, (left, bottom, right, top)))
    return left.value, bottom.value, right.value, top.value


def _meet(one: Bounds, other: Bounds) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _area(box: Bounds) -> float:
    return abs((box[2] - box[0]) * (box[3] - box[1]))
