"""The built-in topic, scored from word lists."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from shelftune.select.topic.terms import EnglishTerms
from shelftune.select.wordlists import word_lists

EVIDENCE_FOR_HALF = 3.5
"""The evidence in 1,000 characters that scores 0.5."""


@dataclass(frozen=True, slots=True)
class _Evidence:
    """How much a text draws on each word list. A repeated term counts for less each time."""

    specific: float
    ambiguous: float
    market: float
    computing: float
    chars: int

    @property
    def certain(self) -> bool:
        """Whether the text shows by itself that its options are the financial sort."""
        company = self.market + self.specific - 1
        if self.specific:
            return company >= 1 and company + self.specific > self.computing
        return False

    def score(self, trust: float) -> float:
        """`trust`, from 0 to 1, is how far ambiguous words can be taken in the topic's sense."""
        evidence = 2 * self.specific + self.ambiguous + 0.5 * self.market
        density = trust * evidence / math.sqrt(max(self.chars, 300) / 1000)
        return 1 - 0.5 ** (density / EVIDENCE_FOR_HALF)


class OptionsTrading:
    min_score = 0.5

    def __init__(self) -> None:
        lists = word_lists("options_trading")
        self._list_of = {term: name for name, terms in lists.items() for term in terms}
        self._terms = EnglishTerms(self._list_of)

    def scores(self, chapters: Sequence[Sequence[str]]) -> list[list[float]]:
        found = [[self._evidence(text) for text in chapter] for chapter in chapters]
        in_book = _certain_share([evidence for chapter in found for evidence in chapter])
        scores = []
        for chapter in found:
            around = max(in_book, _certain_share(chapter))
            trust = min(1.0, 0.1 + 1.8 * around)
            scores.append([each.score(1 if each.certain else trust) for each in chapter])
        return scores

    def _evidence(self, text: str) -> _Evidence:
        totals: Counter[str] = Counter()
        for term, count in self._terms.count(text).items():
            totals[self._list_of[term]] += round(100 * math.sqrt(count))
        names = ("specific", "ambiguous", "market", "computing")
        specific, ambiguous, market, computing = (totals[name] / 100 for name in names)
        return _Evidence(specific, ambiguous, market, computing, len(text))


def _certain_share(found: Sequence[_Evidence]) -> float:
    total = sum(evidence.chars for evidence in found)
    return sum(evidence.chars for evidence in found if evidence.certain) / max(total, 1)
