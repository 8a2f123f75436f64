"""Assigning a table's cells to columns by position, so that a blank cell keeps its place."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    left: float
    right: float


@dataclass(slots=True)
class _Column:
    left: float
    right: float
    rows: set[int]

    def overlaps(self, cell: Cell) -> bool:
        return cell.left < self.right and cell.right > self.left


def in_columns(rows: Sequence[Sequence[Cell]]) -> list[list[str]] | None:
    """Each row with a text for every column. None if the cells do not line up."""
    if len({len(row) for row in rows}) == 1 and not _is_staggered(rows):
        return [[cell.text for cell in row] for row in rows]
    columns = _columns(rows)
    if not 1 < len(columns) <= max(map(len, rows)) + 1:
        return None
    table = []
    for row in rows:
        texts = [""] * len(columns)
        for cell in row:
            # A merged cell goes in the first of its columns.
            at = next(at for at, column in enumerate(columns) if column.overlaps(cell))
            if texts[at]:
                return None
            texts[at] = cell.text
        table.append(texts)
    return table


def _is_staggered(rows: Sequence[Sequence[Cell]]) -> bool:
    """Whether the nth cells lie in two columns, as where each row has a debit or a credit."""
    return any(
        max(cell.left for cell in nth) > min(cell.right for cell in nth)
        for nth in zip(*rows, strict=True)
    )


def _columns(rows: Sequence[Sequence[Cell]]) -> list[_Column]:
    """Build the columns from the narrowest cells up. A cell that spans two columns is skipped."""
    columns: list[_Column] = []
    cells = [(number, cell) for number, row in enumerate(rows) for cell in row]
    for number, cell in sorted(cells, key=lambda pair: pair[1].right - pair[1].left):
        under = [column for column in columns if column.overlaps(cell)]
        filled = [row for column in under for row in column.rows]
        if len(filled) == len(set(filled)):
            columns = [column for column in columns if not column.overlaps(cell)]
            left = min([cell.left, *(column.left for column in under)])
            right = max([cell.right, *(column.right for column in under)])
            columns.append(_Column(left, right, {number, *filled}))
    columns.sort(key=lambda column: column.left)
    # A heading set left or centred may miss the figures that are set right below it.
    joined: list[_Column] = []
    for column in columns:
        last = joined[-1] if joined else None
        if last and last.rows.isdisjoint(column.rows) and last.rows == {0}:
            last.right, last.rows = column.right, last.rows | column.rows
        else:
            joined.append(column)
    return joined
