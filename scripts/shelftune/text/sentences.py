"""Splitting text into sentences, and cutting long text where that does least harm."""

import re
from itertools import pairwise

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
"""For a character class: Thai, Lao, Japanese and Chinese, which put no spaces between words."""
_CLOSERS = "\"'”’»)\\]」』）"
# German writes an ordinal with a full stop: "im 19. Jahrhundert", "16. August 1993".
_NO_ORDINAL = "".join(
    rf"(?<!\b(?:{articles}) {digits}\.)"
    for articles in ("[Ii]m|(?<!I )[Aa]m", "[Dd](?:e[mnrs]|as|ie)|[Zz]u[mr]|[Vv]om")
    for digits in (r"\d", r"\d\d")
) + (
    r"(?!(?<=\d\.)\s(?:(?:Januar|Februar|März|Mai|Ju[nl]i|Oktober|Dezember|Jahrhunderts?|Auflage)\b"
    r"|(?:April|August|September|November) \d{4}[),]))"
)
# A full stop after an initial or a title ends no sentence, and nor does one before a small letter.
SENTENCE_END = re.compile(
    r"[.!?…؟।॥۔](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs|pp|cf)\.)(?<!\b(?:Mrs|Fig|e\.g|i\.e)\.)"
    rf"{_NO_ORDINAL}[{_CLOSERS}]*\s+(?![\sa-zà-öø-ÿа-я])|[。！？][{_CLOSERS}]*\s*"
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
