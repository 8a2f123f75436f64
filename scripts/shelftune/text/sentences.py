"""Splitting text into sentences, and cutting long text where that does least harm."""

import re
from itertools import pairwise

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
"""For a character class: Thai, Lao, Japanese and Chinese, which put no spaces between words."""
_CLOSERS = "\"'”’»)\\]」』）"
# A full stop after an initial or a title ends no sentence, and nor does one before a small letter.
SENTENCE_END = re.compile(
    r"[.!?…؟।॥۔](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs|pp|cf)\.)(?<!\b(?:Mrs|Fig|e\.g|i\.e)\.)"
    rf"[{_CLOSERS}]*\s+(?![\sa-zà-öø-ÿа-я])|[。！？][{_CLOSERS}]*\s*"
)
_LINE_END = re.compile(r"\n+")
_WORD_END = re.compile(r"\s+|[，、；]")


def split_sentences(line: str) -> list[str]:
    """Each sentence keeps its closing punctuation."""
    ends = (match.end() for match in SENTENCE_END.finditer(line))
    parts = (line[start:stop].strip() for start, stop in pairwise([0, *ends, len(line)]))
    return [part for part in parts if part]


def last_cut(text: str, low: int, high: int) -> int:
    """The last sentence start in `low < cut <= high`; failing that, a line's or a word's."""
    for pattern in (SENTENCE_END, _LINE_END, _WORD_END):
        ends = [match.end() for match in pattern.finditer(text, low, high + 1)]
        if cuts := [end for end in ends if end <= high]:
            return cuts[-1]
    return high


def pieces(text: str, limit: int) -> list[str]:
    """Cut text into pieces of at most `limit` characters, none of them tiny."""
    found = []
    start = 0
    while len(text) - start > limit:
        cut = last_cut(text, start + limit // 4, min(start + limit, len(text) - limit // 4))
        found.append(text[start:cut].rstrip())
        start = cut
    return [piece for piece in (*found, text[start:]) if piece]
