"""Paragraphs that are debris of the conversion and not text."""

import re

from shelftune.extract.guard import LOST

_UNREADABLE = re.compile(rf"{re.escape(LOST)}|[\ufffd\ue000-\uf8ff\x00-\x08\x0e-\x1f\x7f-\x9f]")
_GLYPH_NUMBER = re.compile(r"\(cid:\d+\)")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{60,}")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_FORMULA_PIECE = re.compile(r"(?:[=+<>±×·÷/\u2190-\u22ff]\s*){1,2}")
_BLANK_PAGE = re.compile(
    r"\W*(this )?page (is |has been )?(intentionally left|left intentionally) blank\W*", re.I
)


def is_debris(paragraph: str) -> bool:
    """Whether the paragraph is debris. Tables and formulas never are."""
    if not _LETTER_OR_DIGIT.search(paragraph):
        return not _FORMULA_PIECE.fullmatch(paragraph)
    if _BLANK_PAGE.fullmatch(paragraph):
        return True
    if _share(_UNREADABLE, paragraph) + _share(_GLYPH_NUMBER, paragraph) > 0.3:
        return True
    return paragraph.count(" ") < len(paragraph) / 40 and _share(_ENCODED, paragraph) > 0.8


def _share(pattern: re.Pattern[str], text: str) -> float:
    return sum(map(len, pattern.findall(text))) / len(text)
