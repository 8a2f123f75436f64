"""report.csv: one row for each passage, safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from shelftune.runtime.files import replacing
from shelftune.select.passage import TRAIL_SEPARATOR, Passage

COLUMNS = (
    "id", "book", "chapter", "pages", "line", "chars",
    "score", "decision", "automatic", "reason", "excerpt",
)  # fmt: skip
AUTOMATIC = {"keep": "in", "drop": "out"}
"""These differ from keep and drop, so that find-and-replace changes only `decision`."""
STUDY_FIRST = "study first"
EXCERPT_CHARS = 200
_BEFORE_FORMULA = r'(?=[" ]*[=+\-@＝＋－＠])'
_UNGUARDED = re.compile(f"(^|;){_BEFORE_FORMULA}")
_GUARDED = re.compile(f"(^|;)'{_BEFORE_FORMULA}")


def write_report(path: Path, passages: Iterable[Passage]) -> None:
    # Without a byte order mark, Excel does not read UTF-8.
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows(map(_row, passages))


def _row(passage: Passage) -> Sequence[object]:
    line = passage.curation_line
    reason = f"{passage.reason}, line {line}" if line else passage.reason
    return (
        passage.id,
        text_cell(passage.book),
        text_cell(TRAIL_SEPARATOR.join(passage.chapter)),
        passage.page,
        passage.line,
        passage.chars,
        passage.score,
        passage.decision,
        AUTOMATIC[passage.automatic],
        f"{reason}, {STUDY_FIRST}" if passage.first and passage.decision == "keep" else reason,
        text_cell(passage.text[:EXCERPT_CHARS].lstrip("# ")),
    )


def text_cell(text: str) -> str:
    """One line that no spreadsheet takes for a formula.

    Where lists are separated by semicolons, Excel starts a new cell at each, so they count too.
    """
    return _UNGUARDED.sub(r"\1'", " ".join(text.split()))


def unguarded(cell: str) -> str:
    """Undo `text_cell` on a cell that was copied from the report."""
    return _GUARDED.sub(r"\1", cell)
