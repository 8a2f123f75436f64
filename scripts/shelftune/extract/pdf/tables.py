"""Rebuilding the rows and columns of tables that have blank or wrapped cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from shelftune.extract.pdf.page import LARGER, Body, TextLine
from shelftune.extract.pdf.paragraphs import is_stretched
from shelftune.extract.prose.grid import Cell, in_columns
from shelftune.extract.prose.titles import CAPTION
from shelftune.extract.prose.wrapping import BULLET, LEADER, Unwrapper

LOOK_AHEAD = 12

_FIGURE = re.compile(r"[^A-Za-z\u00c0-\u1fff\u3040-\ud7ff]*")


@dataclass(slots=True)
class _TableRow:
    first: TextLine
    cells: list[list[str]]
    """The lines of each column."""
    bottom: float
    column: int
    """The column that was drawn last."""


def with_tables(lines: Sequence[TextLine], body: Body, unwrapper: Unwrapper) -> list[TextLine]:
    found: list[TextLine] = []
    start = 0
    while start < len(lines):
        end = _table_end(lines, start, body) if _is_row(lines[start], body) else start + 1
        found += _table(lines[start:end], start + 1, unwrapper) or lines[start:end]
        start = end
    return found


def _is_row(line: TextLine, body: Body) -> bool:
    if not line.cells or line.size > LARGER * body.size or (line.mono and not body.mono):
        return False
    listed = len(line.cells) == 2 and BULLET.fullmatch(f"{line.cells[0].text} ")
    return not (listed or LEADER.search(line.text) or is_stretched(line))


def _table_end(lines: Sequence[TextLine], start: int, body: Body) -> int:
    """The index after the table's last row, counting the wrapped lines of its cells."""
    first = widest = lines[start]
    bottom, end = first.y, start + 1
    for at in range(start + 1, len(lines)):
        line = lines[at]
        step = (line.y - bottom) / first.size
        if line.column != first.column or line.y < first.y - first.size or step > 2.8:
            break
        if _is_row(line, body):
            end = at + 1
            widest = max(widest, line, key=lambda row: len(row.cells))
        else:
            under = [at for at in widest.cells if line.left < at.right and at.left < line.right]
            inset = line.left > widest.cells[0].right
            apart = step > 2 + inset or abs(line.size - first.size) > 0.15 * first.size
            if apart or len(under) > 1 or line.cells or CAPTION.match(line.text):
                break
            if step < 1.45 and (inset or line.text[0].islower()):
                end = at + 1
        bottom = max(bottom, line.y)
    return end


def _table(lines: Sequence[TextLine], number: int, unwrapper: Unwrapper) -> list[TextLine] | None:
    """The rebuilt rows. None if the lines are not a table, or if they already read correctly."""
    grid = in_columns([line.as_cells() for line in lines]) if len(lines) > 1 else None
    if not grid or all(map(all, grid)):
        return None
    by_cell = any(
        after.centred or after.y < line.y - 0.3 * line.size for line, after in pairwise(lines)
    )
    rows: list[_TableRow] = []
    for at, (line, texts) in enumerate(zip(lines, grid, strict=True)):
        filled = [column for column, text in enumerate(texts) if text]
        ahead = lines[at + 1 : at + LOOK_AHEAD]
        continues = rows and (
            _is_drawn_within(rows[-1], line, filled[0], ahead) or _wraps(rows[-1], line, texts)
        )
        if not continues or (by_cell and filled[0] < rows[-1].column):
            rows.append(_TableRow(line, [[] for _ in texts], line.y, 0))
        row = rows[-1]
        row.bottom, row.column = max(row.bottom, line.y), filled[-1]
        for column in filled:
            row.cells[column].append(texts[column])
    if sum(sum(map(bool, row.cells)) > 1 for row in rows) < 2:
        return None
    table = []
    for row in rows:
        texts = [unwrapper.join(parts) if parts else "" for parts in row.cells]
        cells = [Cell(text, row.first.left, row.first.right) for text in texts]
        text = " ".join(filter(None, texts))
        table.append(replace(row.first, text=text, cells=cells, table=number))
    return table


def _is_drawn_within(
    row: _TableRow, line: TextLine, column: int, ahead: Sequence[TextLine]
) -> bool:
    """Whether `line` is still in `row`, in a table that is drawn one cell at a time."""
    slack = 0.3 * line.size
    goes_back_up = any(later.y < line.y - slack for later in ahead)
    return column >= row.column and (line.centred or line.y < row.bottom + slack or goes_back_up)


def _wraps(row: _TableRow, line: TextLine, texts: Sequence[str]) -> bool:
    """Whether these cells continue the text of the cells above. A number never does."""
    pairs = [(above, text) for above, text in zip(row.cells, texts, strict=True) if text]
    if line.y - row.bottom > 1.45 * line.size or all(texts):
        return False
    if any(not above or _FIGURE.fullmatch(text) for above, text in pairs):
        return False
    if texts[0]:
        return all(text[0].islower() and re.search("[ -]", above[-1]) for above, text in pairs)
    return len(pairs) == 1 or any(text[0].islower() for _, text in pairs)
