"""report.csv: one row for each passage, safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from shelftune.select.passage import TRAIL_SEPARATOR, Passage

COLUMNS = (
    "id", "book", "chapter", "pages", "line", "chars",
    "score", "decision", "automatic", "reason", "excerpt",
)  # fmt: skip
EXCERPT_CHARS = 200
FORMULA_SIGNS = "=+-@＝＋－＠"


def report_header() -> str:
    """It opens with a byte order mark, without which Excel does not read UTF-8."""
    return "\ufeff" + _csv([COLUMNS])


def report_rows(passages: Iterable[Passage]) -> str:
    return _csv(map(_row, passages))


def _row(passage: Passage) -> Sequence[object]:
    line = passage.curation_line
    return (
        passage.id,
        _text_cell(passage.book),
        _text_cell(TRAIL_SEPARATOR.join(passage.chapter)),
        passage.page,
        passage.line,
        passage.chars,
        passage.score,
        passage.decision,
        passage.automatic,
        f"{passage.reason}, line {line}" if line else passage.reason,
        _text_cell(passage.text[:EXCERPT_CHARS].lstrip("# ")),
    )


def _text_cell(text: str) -> str:
    """One line that no spreadsheet takes for a formula.

    Where lists are separated by semicolons, Excel starts a new cell at each, so they count too.
    """
    parts = " ".join(text.split()).split(";")
    return ";".join(
        f"'{part}" if part.lstrip('" ').startswith(tuple(FORMULA_SIGNS)) else part for part in parts
    )


def _csv(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()
