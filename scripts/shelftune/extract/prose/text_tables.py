"""Tables in plain text, drawn with lines or lined up with spaces."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.grid import Cell, in_columns
from shelftune.extract.prose.wrapping import SENTENCE_END, Unwrapper

BARS = "|│┃║"
BAR = re.compile(f"[{BARS}]")
BORDER = re.compile(r"[-=+|:\s\u2500-\u257f]+")
GAP = re.compile(r"(?<=\S) {3,}(?=\S)")
_CELL = re.compile(r"\S+(?: {1,2}\S+)*")
_RULE = re.compile("[-=─━═]{3}")
"""It may run under all of the columns, or only some."""
_WALL = re.compile(r"[│┃║]|^\s*\| |\s\|\s.*\s\|(?:\s|$)")


def table_text(lines: Sequence[str], unwrapper: Unwrapper) -> str | None:
    """The table's rows, with " | " between cells. None if the lines are not a table."""
    filled = [line for line in lines if not BORDER.fullmatch(line)]
    if sum(len(BAR.findall(line)) > 1 for line in filled) > 0.7 * len(filled) and _is_drawn(lines):
        rows = _drawn_rows(lines, unwrapper)
    elif len(filled) > 1 and sum(bool(GAP.search(line)) for line in filled) > 0.7 * len(filled):
        spans = [[Cell(at[0], *at.span()) for at in _CELL.finditer(line)] for line in filled]
        rows = in_columns(spans) or [GAP.split(line) for line in filled]
    else:
        return None
    return "\n".join(" | ".join(map(one_line, row)).strip() for row in rows if any(row))


def _is_drawn(lines: Sequence[str]) -> bool:
    """Whether the bars draw a table, unlike those of |x| or P(A|B) in prose."""
    if any(BORDER.fullmatch(line) or _WALL.search(line) for line in lines):
        return True
    return len(lines) > 1 and all(
        line.count("|") == lines[0].count("|") and not SENTENCE_END.search(line) for line in lines
    )


def _drawn_rows(lines: Sequence[str], unwrapper: Unwrapper) -> list[list[str]]:
    """Split a drawn table. If rules divide all rows, the lines between two rules are one row."""
    ruled: list[list[list[str]]] = [[]]
    for line in lines:
        if _RULE.search(line):
            cells = re.split(f"[{BARS}+├┤┼]", line)
            ruled.append([["" if BORDER.fullmatch(cell) else cell.strip() for cell in cells]])
        else:
            ruled[-1].append([cell.strip() for cell in BAR.split(line)])
    groups = [group for group in ([c for c in rows if any(c)] for rows in ruled) if group]
    if len(groups) > 2:
        rows = [list(map(unwrapper.join, zip_longest(*group, fillvalue=""))) for group in groups]
    else:
        rows = [cells for group in groups for cells in group]
    # The frame leaves an empty cell at each end.
    start = all(not row[0] for row in rows)
    end = all(not row[-1] for row in rows)
    return [row[start : len(row) - end] for row in rows]
