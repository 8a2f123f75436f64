"""The built-in topic, scored from word lists."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shelftune.runtime.files import read_data

EVIDENCE_FOR_HALF = 3.5
"""The evidence in 1,000 characters that scores 0.5."""

_WORD = re.compile("[a-z0-9]+")


@dataclass(frozen=True, slots=True)
class _Evidence:
    """How much a text draws on each word list. A repeated term counts for less each time."""

    specific: float
    telling: float
    ambiguous: float
    market: float
    computing: float
    instrument: float
    chars: int

    @property
    def certain(self) -> bool:
        """Whether the text shows by itself that it is about options of the financial sort."""
        pointed = self.specific + (0.35 * self.telling if self.instrument else 0)
        return (
            pointed >= 1
            and pointed + self.market >= 2
            and 2 * pointed + self.market > 2 * self.computing
        )

    def score(self, trust: float) -> float:
        """`trust`, from 0 to 1, is how far ambiguous words can be taken in the topic's sense."""
        evidence = (
            2 * self.specific + self.telling + 0.7 * self.ambiguous + 0.5 * min(self.market, 4)
        )
        density = trust * evidence / math.sqrt(max(self.chars, 300) / 1000)
        return 1 - math.pow(0.5, density / EVIDENCE_FOR_HALF)


class OptionsTrading:
    min_score = 0.5
    graded = False

    def __init__(self) -> None:
        lists = read_data(__file__, "options_trading.toml")
        self._lists = {name: set(terms) for name, terms in lists.items()}
        self._spellings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """By first word: each term's singular and plural, with the term."""
        for term in set().union(*self._lists.values()):
            for spelling in (term, f"{term}s"):
                self._spellings[spelling.split()[0]].append((spelling, term))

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
        words = _WORD.findall(text.lower())
        joined = f" {' '.join(words)} "
        counts: Counter[str] = Counter()
        for word in self._spellings.keys() & words:
            for spelling, term in self._spellings[word]:
                counts[term] += joined.count(f" {spelling} ")
        # fsum, so that the order of a set cannot change the last digit.
        totals = {
            name: math.fsum(math.sqrt(counts[term]) for term in terms.intersection(counts))
            for name, terms in self._lists.items()
        }
        return _Evidence(**totals, chars=len(text))


def _certain_share(found: Sequence[_Evidence]) -> float:
    total = sum(evidence.chars for evidence in found)
    return sum(evidence.chars for evidence in found if evidence.certain) / max(total, 1)
