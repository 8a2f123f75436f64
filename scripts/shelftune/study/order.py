"""The order of study, chosen so that a short budget reaches every book and chapter."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from shelftune.study.passages import StudyPassage
from shelftune.study.words import is_content, words

FEWEST_MENTIONS = 3
"""A word that a book uses less often is trivia."""


def _terms(passage: StudyPassage) -> Counter[str]:
    found = words(" ".join([*passage.headings[-1:], passage.text]))
    return Counter(word for word in found if word.isalpha() and is_content(word))


def _central_first(book: Sequence[StudyPassage]) -> Iterator[StudyPassage]:
    """Greedily pick the passage with most of the book's key terms that are not yet covered."""
    terms = [_terms(passage) for passage in book]
    mentions = Counter(term for own in terms for term in own.elements())
    holders = Counter(term for own in terms for term in own)
    weights = {
        term: math.log(count) * math.log(1 + len(book) / holders[term]) * count / holders[term]
        for term, count in mentions.items()
        if count >= FEWEST_MENTIONS and holders[term] > 1
    }

    def entry(place: int) -> tuple[float, int]:
        passage = book[place]
        worth = sum(weights.get(term, 0) * math.sqrt(n) for term, n in terms[place].items())
        stated = sum(len(fact.text) for fact in passage.facts) / len(passage.text)
        return -worth * stated / (len(passage.text) + 300), place

    # Weights only fall, so an entry that is still first after rescoring is the true best.
    heap = sorted(map(entry, range(len(book))))
    while heap:
        best = entry(heapq.heappop(heap)[1])
        if heap and best > heap[0]:
            heapq.heappush(heap, best)
            continue
        yield book[best[1]]
        for term in terms[best[1]].keys() & weights.keys():
            weights[term] /= 2


def _in_turn(groups: Iterable[Sequence[StudyPassage]]) -> list[tuple[float, StudyPassage]]:
    """Each passage with the share of its group that comes before it."""
    placed = []
    for group in groups:
        whole, before = sum(len(passage.text) for passage in group), 0
        for passage in group:
            placed.append((before / whole, passage))
            before += len(passage.text)
    return placed


def _over_chapters(book: Sequence[StudyPassage]) -> list[StudyPassage]:
    # A heading above the whole book is its title, and the chapters are one level down.
    depth = 1 + (len({passage.headings[:1] for passage in book if passage.headings}) == 1)
    central = list(_central_first(book))
    chapters: defaultdict[tuple[str, ...], list[StudyPassage]] = defaultdict(list)
    for passage in central:
        chapters[passage.headings[:depth]].append(passage)
    return [passage for _, passage in sorted(_in_turn(chapters.values()), key=lambda p: p[0])]


def spread(books: Iterable[Sequence[StudyPassage]]) -> list[StudyPassage]:
    """A passage's place depends on its own book alone, so a new book reorders no other."""
    placed = _in_turn(map(_over_chapters, books))
    return [p for _, p in sorted(placed, key=lambda p: (not p[1].first, p[0], p[1].id))]
