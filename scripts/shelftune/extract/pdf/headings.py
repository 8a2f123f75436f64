"""Finding a PDF's headings by their font size and weight."""

import re
from collections import Counter
from collections.abc import Sequence

from shelftune.extract.pdf.page import Body
from shelftune.extract.pdf.paragraphs import Paragraph
from shelftune.extract.prose.titles import DIVISION, is_shouted
from shelftune.extract.prose.wrapping import LEADER
from shelftune.text.sentences import UNSPACED

LONGEST = 160

_WORD = re.compile(rf"[^\W\d_]{{3}}|[{UNSPACED}]")
_CONTENTS_ENTRY = re.compile(r"\S\s+\d{1,4}$")


def mark_headings(paragraphs: Sequence[Paragraph], body: Body) -> None:
    """Set heading levels: larger fonts rank higher, and bold or capitals at body size rank last."""
    headings = [paragraph for paragraph in paragraphs if _is_heading(paragraph, body)]
    sizes = Counter(round(heading.first.size) for heading in headings)
    # A size that is used once belongs to the title page, and must not push the chapters down.
    ranks = [size for size, count in sizes.items() if count > 1 and size > 1.12 * body.size]
    for heading in headings:
        heading.kind = "heading"
        heading.level = min(6, 1 + sum(size > round(heading.first.size) for size in ranks))


def _is_heading(paragraph: Paragraph, body: Body) -> bool:
    text, line = paragraph.text, paragraph.first
    if paragraph.kind != "paragraph" or len(paragraph.runs) > 1 or len(text) > LONGEST:
        return False
    if not _WORD.search(text) or LEADER.search(text) or "=" in text or text[-1] in ",;":
        return False
    if line.cells and line.cells[-1].isdecimal():
        return False  # An entry of the table of contents.
    if line.size > 1.12 * body.size:
        return True
    if not paragraph.spaced or line.size < 0.75 * body.size or len(text) > LONGEST / 2:
        return False
    if DIVISION.fullmatch(text):
        return True
    if _CONTENTS_ENTRY.search(text) or text[0].islower() or text.endswith(":"):
        return False
    return (line.bold and not body.bold and not text.endswith(".")) or is_shouted(text)
