"""A page as lines of text with their places, from a text layer or from OCR."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from shelftune.extract.prose.grid import Cell

Pixels = NDArray[np.uint8]
Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, in the PDF's own axes, in which y grows upwards."""

LARGER, SMALLER = 1.12, 0.93
"""Beyond these multiples of the body's font size, text is a heading or small print."""


@dataclass(slots=True, eq=False)
class TextLine:
    """A run of text on one baseline. Lengths are in points, and `y` grows down the page."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool = False
    mono: bool = False
    column: int = 0
    """From 1, or 0 for a line that is in no column."""
    cells: list[Cell] = field(default_factory=list)
    """The parts of a line that wide gaps divide, if there are several."""
    page: int = 0
    centred: bool = False
    """Whether a later part is higher, as a cell is when it is centred beside one of two lines."""
    table: int = 0
    """If it is a row of a table whose columns were found, that table's number on the page."""
    confidence: float = 100

    @property
    def width(self) -> float:
        return self.right - self.left

    def as_cells(self) -> list[Cell]:
        return self.cells or [Cell(self.text, self.left, self.right)]


@dataclass(frozen=True, slots=True)
class Picture:
    bounds: Bounds
    stored_bytes: int
    """Tells apart two pictures that are drawn in the same place."""
    pixels_per_point: float


@dataclass(slots=True)
class TextPage:
    number: int
    lines: list[TextLine]
    landscape: bool = False
    scanned: bool = False
    sideways: list[TextLine] = field(default_factory=list)
    """Text at a right angle to the rest, in its own axes."""
    side_notes: list[list[TextLine]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    doubt: Literal["picture", "stamped", "overlaid", "garbled"] | None = None
    """Why the text layer may differ from what the page shows. The page is a picture with almost
    no text, with a few lines, or with another program's OCR on it; or its font map is garbled."""
    ink: int = 0
    """How many letters and digits the page should give."""

    def remove(self, lines: Iterable[TextLine]) -> None:
        unwanted = set(lines)
        self.lines = [line for line in self.lines if line not in unwanted]


@dataclass(frozen=True, slots=True)
class Body:
    """The font size, line spacing and style of a book's ordinary text."""

    size: float
    leading: float
    """The distance between baselines, in font sizes."""
    bold: bool
    mono: bool


def body_of(pages: Iterable[TextPage]) -> Body:
    sizes: Counter[float] = Counter()
    leadings: Counter[float] = Counter()
    total = bold = mono = 0
    for page in pages:
        for line in page.lines:
            weight = len(line.text)
            sizes[line.size] += weight
            total, bold, mono = total + weight, bold + weight * line.bold, mono + weight * line.mono
        for above, below in pairwise(page.lines):
            if above.size == below.size and 0.9 < (step := (below.y - above.y) / above.size) < 2.6:
                leadings[round(step * 20) / 20] += len(above.text)
    return Body(
        size=max(sizes, key=sizes.__getitem__, default=10.0),
        leading=max(leadings, key=leadings.__getitem__, default=1.2),
        bold=bold > 0.6 * total,
        mono=mono > 0.8 * total,
    )
