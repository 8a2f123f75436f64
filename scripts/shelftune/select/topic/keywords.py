"""A topic's keywords, in any language."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import snowballstemmer

from shelftune.text.sentences import UNSPACED

# Korean has spaces, and joins its particles to the word.
_RUNS_ON = re.compile(f"[{UNSPACED}\uac00-\ud7af]")
_WORD = re.compile(r"\w+")
_STEMMER = snowballstemmer.stemmer("english")


class Keywords:
    """Scores by keywords alone: one in 1,000 characters gives 0.5."""

    min_score = 0.4
    graded = False

    def __init__(self, keywords: Iterable[str]) -> None:
        words = dict.fromkeys(filter(None, map(_stemmed, keywords)))
        self._patterns = [_pattern(word) for word in words]

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        return [[self.score(text) for text in chapter] for chapter in chapters]

    def score(self, text: str) -> float:
        words = _stemmed(text) if self._patterns else ""
        hits = sum(math.sqrt(len(pattern.findall(words))) for pattern in self._patterns)
        return 1 - math.pow(0.5, hits / math.sqrt(min(max(len(text), 500), 1700) / 1000))


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    return str(_STEMMER.stemWord(word)) if word.isascii() else word


def _stemmed(text: str) -> str:
    """Stem each word. Signs other than hyphens stay, or C++ would be C."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("-", " ").split())
    return _WORD.sub(lambda word: _stem(word[0]), folded)


def _pattern(keyword: str) -> re.Pattern[str]:
    """Match whole words, which may have a short non-Latin ending. In CJK, match anywhere."""
    literal = re.escape(keyword)
    if _RUNS_ON.search(keyword):
        return re.compile(literal)
    ending = r"[^\Wa-z\d]{0,3}" if len(keyword) > 3 else ""
    if not keyword.isascii():
        ending = f"(?:e?s|{ending})"
    # The look back comes after the word, so that the search can skip to the word.
    return re.compile(rf"{literal}(?<!\w{literal}){ending}(?!\w)")
