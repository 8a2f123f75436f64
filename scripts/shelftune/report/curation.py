"""The user's curation file, as a page needs it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shelftune.encoding import decode
from shelftune.select.curation.lines import WORDS, target_of, widened, with_header
from shelftune.select.curation.store import CurationFile
from shelftune.select.curation.table import Rule, read_table
from shelftune.select.passage import Passage
from shelftune.select.report import text_cell

KEPT, FIRST, CURATED = 1, 2, 4


def book_cell(path: str) -> str:
    """A row whose first cell starts with "# " would be read as a comment."""
    return text_cell(f"./{path}" if path.startswith("#") else path)


def decisions(passages: Iterable[Passage], rules: Sequence[Rule]) -> dict[str, Any]:
    """A digit of flags for each passage, and the lines that name a whole book or chapter."""
    flags = (
        KEPT * (p.decision == "keep") + FIRST * p.first + CURATED * bool(p.curation_line)
        for p in passages
    )
    lines = [
        {"book": text_cell(r.book), "chapter": text_cell(r.chapter), "decision": r.decision}
        for r in rules
        if not (r.id or r.pages or r.lines)
    ]
    return {"flags": "".join(map(str, flags)), "lines": lines}


def curation_table(path: Path) -> dict[str, Any]:
    """For a download: every row, notes and comments too, in cells that cannot run as formulas.

    `columns` gives the place of each known column, and `targets` what each row decides on.
    """
    text = with_header(decode(path.read_bytes()) if path.is_file() else "")
    table = read_table(text, path)
    above = text.split("\n")[: table.header.line - 1]
    comments = [[line] for line in above if line.startswith("#")]
    rows = [row for _, row in table.rows if any(row) and row != table.header.cells]
    header, columns = widened(table, ("id", "book", "chapter"))
    return {
        "head": _guarded([*comments, header]),
        "rows": _guarded(rows),
        "targets": [target_of(row, table.columns) for row in rows],
        "columns": columns,
        "words": WORDS,
        "version": CurationFile(path).version,
    }


def _guarded(rows: list[list[str]]) -> list[list[str]]:
    return [[text_cell(cell) for cell in row] for row in rows]
