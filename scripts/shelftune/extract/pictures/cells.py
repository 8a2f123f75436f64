"""Telling a picture of print from a photograph or a chart, and cutting it into cells."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shelftune.extract.pdf.page import Pixels

LONGEST_SIDE = 2000
"""In pixels. Callers scale a larger picture down."""
INKED = 0.4
"""A pixel is ink from this share of the picture's greatest contrast."""
FEWEST_GLYPHS = 5
TALLEST_LINE = 4
"""In glyph heights. A chart's curves and a diagram's arrows make taller bands of ink."""
NARROWEST = 0.3
MOST_RULES = 20
"""Narrower marks, or more vertical lines, are the bars or candles of a chart."""
CELL_GAP = 1.3
"""In glyph heights."""


@dataclass(frozen=True, slots=True)
class Print:
    """A picture's text as ink from 0 to 1, without its background, shading and rules."""

    ink: NDArray[np.float32]
    glyph_height: float
    rows: list[tuple[int, int]]
    """The top and bottom of each line."""

    def cells(self, top: int, bottom: int) -> list[tuple[int, int]]:
        """The left and right edges of the parts of a line that wide gaps divide."""
        columns = np.flatnonzero((self.ink[top:bottom] > INKED).any(axis=0))
        gaps = np.flatnonzero(np.diff(columns) > CELL_GAP * self.glyph_height)
        return [(part[0], part[-1] + 1) for part in np.split(columns, gaps + 1)]


def find_print(pixels: Pixels) -> Print | None:
    """None unless the picture is mostly lines of small marks on a plain background."""
    if min(pixels.shape) < 8:
        return None
    steps = np.abs(np.diff(pixels[::2].astype(np.int16), axis=1))
    edges = np.flatnonzero((steps > 20).any(axis=0))
    if len(edges) < 2 * FEWEST_GLYPHS or (steps < 8).mean() < 0.6:
        return None
    from scipy import ndimage  # Slow to import, and most books never get here.

    pixels = pixels[:, edges[0] + 1 : edges[-1] + 1]
    # Each row has its own background, because tables shade their rows.
    background = ndimage.median_filter(np.median(pixels, axis=1), 9)
    ink = np.abs(pixels - background[:, None]).astype(np.float32)
    ink /= max(1, ink.max())
    glyphs = ndimage.find_objects(ndimage.label(ink > INKED, np.ones((3, 3)))[0])
    sizes = np.array([(y.stop - y.start, x.stop - x.start) for y, x in glyphs]).reshape(-1, 2)
    heights, widths = sizes[sizes[:, 0] > 3].T
    if len(glyphs) < FEWEST_GLYPHS or len(heights) < 3 or np.median(widths / heights) < NARROWEST:
        return None
    height = float(np.percentile(heights, 60))
    down, across = (_runs(ink, shape) for shape in ((int(3 * height), 1), (1, int(4 * height))))
    if ndimage.label(down.any(axis=0))[1] > MOST_RULES:
        return None
    ink[down | across] = 0
    shaded = np.abs(background - np.median(background)) > 20
    ink[shaded, :2] = ink[shaded, -2:] = 0  # The blurred ends of a shaded row.
    strokes = np.diff(ink > INKED, axis=1, prepend=False, append=False).sum(axis=1) // 2
    bands = np.flatnonzero(np.diff(strokes > 0, prepend=False, append=False)).reshape(-1, 2)
    rows = [(top, bottom) for top, bottom in bands if bottom - top > 0.4 * height]
    thin = (ink > INKED / 4).sum() < 0.55 * height * strokes.sum()
    if rows and thin and pixels.shape[1] > 4 * height and _are_lines(rows, strokes, height):
        return Print(ink, height, rows)
    return None


def _runs(ink: NDArray[np.float32], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """Where the ink runs unbroken for this height and width, with one pixel around it."""
    from scipy import ndimage

    inside = ndimage.minimum_filter(ink > INKED / 2, shape, mode="constant")
    return np.asarray(ndimage.maximum_filter(inside, (shape[0] + 2, shape[1] + 2)))


def _are_lines(rows: list[tuple[int, int]], strokes: NDArray[np.int64], height: float) -> bool:
    """A line of print is short and crosses many strokes. A formula may be taller and sparser."""
    busiest = np.array([strokes[top:bottom].max() for top, bottom in rows])
    if rows[-1][1] - rows[0][0] < 1.5 * TALLEST_LINE * height:
        return bool(busiest.max() >= FEWEST_GLYPHS)
    heights = np.array([bottom - top for top, bottom in rows])
    printed = heights[(busiest > FEWEST_GLYPHS) & (heights < TALLEST_LINE * height)]
    return bool(printed.sum() > 0.65 * heights.sum() and np.median(busiest) >= 8)
