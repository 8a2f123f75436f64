"""The chunks that may answer a query: keyword and embedding ranks, fused."""

import string
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice

from shelftune.search.follow_ups import points_back, subject_terms
from shelftune.search.index import SearchIndex
from shelftune.search.query import any_term, match_expression, search_words, terms, terms_in
from shelftune.search.source import Source
from shelftune.search.spans import sentence_spans
from shelftune.search.versions import numbers_in

DEPTH = 50
RANK_OFFSET = 10
"""In reciprocal rank fusion, a larger offset gives the lower ranks more of a say."""
LEAST_CORRECTED = 6
"""A shorter word is one letter away from too many others."""
MOST_SENTENCES = 8
"""The limit for one chunk. A table has many short rows."""


@dataclass(frozen=True)
class Query:
    own: str
    earlier: str = ""
    """For a follow-up, the questions before it."""
    paths: Collection[str] = ()
    """The books to search, if not all."""
    ids: Collection[str] = ()
    """Their passages to search, if not all."""

    @property
    def text(self) -> str:
        return f"{self.earlier} {self.own}".strip()


def fused(rankings: Iterable[Iterable[int]]) -> list[int]:
    scores: dict[int, float] = {}
    for ranking in rankings:
        for rank, number in enumerate(islice(ranking, DEPTH), 1):
            scores[number] = scores.get(number, 0) + 1 / (RANK_OFFSET + rank)
    return sorted(scores, key=lambda number: -scores[number])


def _misspellings(word: str) -> set[str]:
    """Words that differ by one letter or one swap, and have the same first and last letter."""
    letters = ["", *string.ascii_lowercase]
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    edits = {a + new + b[gone:] for a, b in cuts for new in letters for gone in (0, 1)}
    swaps = {a + b[1] + b[0] + b[2:] for a, b in cuts[:-1]}
    return {edit for edit in edits | swaps if edit[-1] == word[-1]}


def corrected(query: str, index: SearchIndex) -> str:
    """The query with each word that no book has replaced by a near one that the books use."""
    for term in terms(query)[:DEPTH]:
        is_word = len(term) >= LEAST_CORRECTED and term.isascii() and term.isalpha()
        if is_word and term in query and not index.matching(any_term([term])):
            near = _misspellings(term)
            chunks = index.chunks(index.matching(any_term(near))[:DEPTH])
            used = Counter(word for c in chunks for word in search_words(c.quote) if word in near)
            query = query.replace(term, max(used, key=used.__getitem__, default=term))
    return query


def candidates(
    index: SearchIndex, query: Query, nearest: Iterable[int], count: int
) -> dict[int, Source]:
    """The best chunks by their numbers. `nearest` has all chunks, in the order of their meaning."""
    rankings = [index.matching(match_expression(query.text)), nearest]
    limits = [index.chunks_in(query.paths, query.ids)] if query.paths else []
    if query.earlier and (own := subject_terms(query.own)) and not points_back(query.own):
        # "And a strangle?" has a subject of its own, which the earlier one must not drown.
        limits.append(set(index.matching(any_term(own))))
    numbers = fused((n for n in each if all(n in limit for limit in limits)) for each in rankings)
    chunks = dict(zip(numbers, index.chunks(numbers), strict=True))
    asked = numbers_in(query.text)
    marks = {n: [each.agrees(c.for_models, c.text) for each in asked] for n, c in chunks.items()}
    # Where the books tell versions apart, a chunk that names none may be about any.
    is_strict = any(each.name for each in asked) and any(-1 in mark for mark in marks.values())
    chunks = {n: chunk for n, chunk in chunks.items() if max(marks[n], default=1) >= is_strict}
    return dict(islice(chunks.items(), count))


def sentences_of(chunk: Source, query: Query) -> list[Source]:
    """The sentences that the chunk could quote. Those with most of the query's words are first."""
    spans = (span for span in sentence_spans(chunk.text) if span[0] in range(*chunk.span))
    sentences = [replace(chunk, span=span) for span in spans]
    if numbers := numbers_in(query.text):
        sentences = [
            sentence
            for sentence in sentences
            if any(each.agrees(sentence.quote, _line_before(sentence)) >= 0 for each in numbers)
        ] or sentences
    asked = terms(query.text)
    return sorted(sentences, key=lambda s: -len(terms_in(s.quote, asked)))[:MOST_SENTENCES]


def _line_before(sentence: Source) -> str:
    return sentence.text[: sentence.span[0]].rpartition("\n")[2]
