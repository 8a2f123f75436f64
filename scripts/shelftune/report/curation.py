"""The user's curation file as a table, to which the page adds its switches."""

from pathlib import Path
from typing import Any

from shelftune.encoding import decode
from shelftune.select.curation.table import _columns, _find_header, _rows
from shelftune.select.report import _text_cell
from shelftune.select.wordlists import plain_words

FRESH = "id,book,chapter,pages,decision\n"


def book_cell(path: str) -> str:
    """A row whose first cell starts with "# " would be read as a comment."""
    return _text_cell(f"./{path}" if path.startswith("#") else path)


def curation_table(path: Path) -> dict[str, Any]:
    """Every row and column, notes and comments too, in cells that cannot run as formulas.

    `columns` gives the place of each known column. `id` and `book` are added if they are missing.
    """
    text = decode(path.read_bytes()) if path.is_file() else ""
    if not any(plain_words(line) and not line.startswith("#") for line in text.split("\n")):
        text += f"\n{FRESH}"
    found = _find_header(text, path)
    header = found.cells
    comments = [[line] for line in text.split("\n")[: found.line - 1] if line.startswith("#")]
    rows = [row for _, row in _rows(found, text, path)]
    rows = [row for row in rows if any(row) and row != header]
    columns = _columns(header, path)
    header += [""] * (max(map(len, rows), default=0) - len(header))
    for name in ("id", "book"):
        if name not in columns:
            columns[name] = len(header)
            header.append(name)
    return {"head": _guarded([*comments, header]), "rows": _guarded(rows), "columns": columns}


def _guarded(rows: list[list[str]]) -> list[list[str]]:
    return [[_text_cell(cell) for cell in row] for row in rows]
