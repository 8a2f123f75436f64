"""Reading order on a page: column by column, with the pieces of each row put together."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from shelftune.extract.pdf.fractions import with_fractions, with_roots
from shelftune.extract.pdf.page import TextLine
from shelftune.extract.prose.grid import Cell

FEWEST_LINES = 4
CELL_GAP = 1.2
"""In font sizes."""

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def in_reading_order(lines: list[TextLine]) -> list[TextLine]:
    """Sort the lines by column. A page without columns keeps the order in which it was drawn."""
    if starts := _column_starts(lines):
        lines = _by_column(lines, starts)
    return _joined_rows(with_fractions(_joined_rows(with_roots(lines))))


def _column_starts(lines: Sequence[TextLine]) -> list[float]:
    """The left edges of columns of running text. Unlike a table's, they are even and full."""
    prose = [line for line in lines if line.width > 8 * line.size]
    if len(prose) < 2 * FEWEST_LINES:
        return []
    width = max(line.right for line in prose) - min(line.left for line in prose)
    narrow = [line for line in prose if line.width < 0.55 * width]
    groups: list[list[TextLine]] = []
    for line in sorted(narrow, key=lambda line: line.left):
        if groups and line.left - groups[-1][0].left < 3 * line.size:
            groups[-1].append(line)
        else:
            groups.append([line])
    columns = [group for group in groups if len(group) >= FEWEST_LINES]
    if len(columns) < 2:
        return []
    spans = [(group[0].left, median(line.right for line in group)) for group in columns]
    widths = [right - left for left, right in spans]
    even = min(widths) > 0.7 * max(widths) and sum(widths) > 0.7 * width
    apart = all(one[1] < other[0] for one, other in pairwise(spans))
    if not (even and apart and all(map(_runs_on, columns))):
        return []
    # The wide last column of a table has more cells beside it than the page has columns.
    abreast = Counter(round(line.y) for line in lines if not line.text.isdecimal())
    for group in columns:
        if sum(abreast[round(line.y)] > len(columns) for line in group) > 0.4 * len(group):
            return []
    return [left for left, _ in spans]


def _runs_on(column: Sequence[TextLine]) -> bool:
    """Whether the lines read as running text. Table cells start with a capital or a digit."""
    return (
        sum(line.text[0].isupper() or line.text[0].isdigit() for line in column) < 0.9 * len(column)
        or len(column) > 5 * FEWEST_LINES
    )


def _by_column(lines: list[TextLine], starts: list[float]) -> list[TextLine]:
    """Sort by column. A line that crosses a gutter, such as a title, ends the columns above."""
    for line in lines:
        first = sum(line.left > start - line.size for start in starts[1:])
        last = sum(line.right > start + line.size for start in starts[1:])
        line.column = first + 1 if first >= last else 0
    text = "".join(line.text for line in lines)
    backwards = len(RIGHT_TO_LEFT.findall(text)) > len(text) / 2
    crossings = [line.y for line in lines if line.column == 0]

    def place(line: TextLine) -> tuple[int, int]:
        band = sum(y < line.y + line.size / 2 for y in crossings)
        return band, len(starts) + 1 - line.column if backwards and line.column else line.column

    return sorted(lines, key=place)


def _joined_rows(lines: Sequence[TextLine]) -> list[TextLine]:
    rows: list[TextLine] = []
    for line in lines:
        if not rows or not _same_row(row := rows[-1], line):
            rows.append(line)
            continue
        if (line.left - row.right) / row.size > CELL_GAP:
            row.centred |= line.y < row.y - 0.4 * row.size
            row.cells = row.as_cells() + line.as_cells()
        elif row.cells:
            last = row.cells[-1]
            row.cells[-1] = Cell(f"{last.text} {line.text}", last.left, max(row.right, line.right))
        if len(line.text) > len(row.text):
            row.size, row.y = line.size, line.y
        row.text += f" {line.text}"
        row.right = max(row.right, line.right)
        row.bold, row.mono = row.bold and line.bold, row.mono and line.mono
    return rows


def _same_row(row: TextLine, line: TextLine) -> bool:
    return (
        row.column == line.column
        and abs(line.y - row.y) < 0.6 * max(row.size, line.size)
        and line.left > row.right - 2 * row.size
    )
