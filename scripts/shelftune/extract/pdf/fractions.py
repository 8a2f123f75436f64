"""Reassembling roots and fractions, which a PDF draws as separate pieces."""

import re
from collections.abc import Sequence
from dataclasses import replace

from shelftune.extract.pdf.page import TextLine

# A raised and a lowered script with no base before them are a small fraction.
_STACKED = re.compile(r"(?<![\w)\]])\^(\w+|\([^()]*\))_(\w+|\([^()]*\))")
# After a whole number, they make a mixed one.
_MIXED = re.compile(r"\^(?<=\d.)(\d+) ?_(\d+)")
_NOT_A_NOTE = re.compile(r"\[(?<![^\W\d].)(\d+)\](?=_\d)")
# The glyphs that TeX builds a horizontal brace from.
_BRACE = re.compile(r" ?(\| \{z \}|z \}\| \{)")


def with_roots(lines: Sequence[TextLine]) -> list[TextLine]:
    """Join each root sign to its line. It is drawn higher, so it arrives as a line of its own."""
    joined: list[TextLine] = []
    for line in lines:
        if "_" in line.text:
            scripts = _NOT_A_NOTE.sub(r"^\1", line.text)
            line.text = _STACKED.sub(r"(\1/\2)", _MIXED.sub(r" \1/\2", scripts))
        if "z" in line.text:
            line.text = _BRACE.sub("", line.text)
        if joined and _is_root_of(joined[-1], line):
            joined[-1] = replace(line, text=f"√{line.text}", left=joined[-1].left)
        elif line.text:
            joined.append(line)
    return joined


def _is_root_of(sign: TextLine, line: TextLine) -> bool:
    beside = abs(line.left - sign.right) < line.size and abs(line.y - sign.y) < 1.2 * line.size
    return sign.text == "√" and beside


def with_fractions(rows: Sequence[TextLine]) -> list[TextLine]:
    """Join two centred rows as a fraction if a neighbour's baseline lies between them."""
    joined: list[TextLine] = []
    for index, below in enumerate(rows):
        above = joined[-1] if joined else None
        if above and _are_stacked(above, below):
            left, right = min(above.left, below.left), max(above.right, below.right)
            axis = [
                other.y
                for other in (*joined[-2:-1], *rows[index + 1 : index + 2])
                if above.y + 0.3 * below.size < other.y < below.y - 0.3 * below.size
                and min(abs(left - other.right), abs(other.left - right)) < 1.2 * below.size
            ]
            if axis:
                text = f"{bracketed(above.text)}/{bracketed(below.text)}"
                joined[-1] = replace(above, text=text, left=left, right=right, y=axis[0])
                continue
        joined.append(below)
    return joined


def _are_stacked(above: TextLine, below: TextLine) -> bool:
    return (
        0.8 < (below.y - above.y) / below.size < 1.8
        and abs(above.left + above.right - below.left - below.right) < 1.2 * below.size
        and not (above.cells or below.cells)
    )


def bracketed(text: str) -> str:
    """Put brackets around anything but one character or a whole number."""
    return text if len(text) == 1 or text.isdecimal() else f"({text})"
