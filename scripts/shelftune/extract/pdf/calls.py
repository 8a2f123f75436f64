"""The calls to PDFium that are made for every line or object, without ctypes' argument checks.

Those checks take longer than the calls. So pass only handles, ints and `ctypes.byref` results.
"""

import ctypes
from typing import Any

import pypdfium2.raw as pdfium


class Handle(ctypes.c_void_p):
    """As a result, a subclass stays a pointer, where `c_void_p` would become an int."""


def _unchecked(function: Any, result: Any = ctypes.c_int) -> Any:
    return ctypes.PYFUNCTYPE(result)(ctypes.cast(function, ctypes.c_void_p).value or 0)


char_box = _unchecked(pdfium.FPDFText_GetLooseCharBox)
char_font = _unchecked(pdfium.FPDFText_GetFontInfo)
char_matrix = _unchecked(pdfium.FPDFText_GetMatrix)
char_origin = _unchecked(pdfium.FPDFText_GetCharOrigin)
char_size = _unchecked(pdfium.FPDFText_GetFontSize, ctypes.c_double)
fill_colour = _unchecked(pdfium.FPDFPageObj_GetFillColor)
image_data = _unchecked(pdfium.FPDFImageObj_GetImageDataRaw)
image_size = _unchecked(pdfium.FPDFImageObj_GetImagePixelSize)
object_bounds = _unchecked(pdfium.FPDFPageObj_GetBounds)
object_matrix = _unchecked(pdfium.FPDFPageObj_GetMatrix)
object_type = _unchecked(pdfium.FPDFPageObj_GetType)
page_object = _unchecked(pdfium.FPDFPage_GetObject, Handle)
form_object = _unchecked(pdfium.FPDFFormObj_GetObject, Handle)
form_size = _unchecked(pdfium.FPDFFormObj_CountObjects)
render_mode = _unchecked(pdfium.FPDFTextObj_GetTextRenderMode)
set_active = _unchecked(pdfium.FPDFPageObj_SetIsActive)
