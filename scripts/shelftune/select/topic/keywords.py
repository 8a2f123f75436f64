"""A topic's keywords, in any language."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]")


class Keywords:
    """Scores by keywords alone: one in 1,000 characters gives 0.5."""

    min_score = 0.4

    def __init__(self, keywords: Iterable[str]) -> None:
        words = dict.fromkeys(filter(None, map(_folded, keywords)))
        self._patterns = [_pattern(word) for word in words]

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        return [[self.score(text) for text in chapter] for chapter in chapters]

    def score(self, text: str) -> float:
        words = _folded(text) if self._patterns else ""
        hits = sum(math.sqrt(len(pattern.findall(words))) for pattern in self._patterns)
        return 1 - math.pow(0.5, hits / math.sqrt(min(max(len(text), 500), 1700) / 1000))


def _folded(text: str) -> str:
    """Signs other than hyphens stay, or C++ would be C."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("-", " ").split())


def _pattern(keyword: str) -> re.Pattern[str]:
    """Whole words, with an ending such as a plural's; anywhere, in scripts without spaces."""
    if _UNSPACED.search(keyword):
        return re.compile(re.escape(keyword))
    ending = r"(?:s|es|ed|ing|[^\Wa-z\d]{1,3})?" if len(keyword) > 3 else "s?"
    # The look back comes after the word, so that the search can skip to the word.
    literal = re.escape(keyword)
    return re.compile(rf"{literal}(?<!\w{literal}){ending}(?!\w)")
