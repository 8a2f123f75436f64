"""The one search: candidates by words and by meaning, then a cross-encoder's judgement of them."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from shelftune.compute.encoders import Reranker, SentenceEncoder
from shelftune.config.model import Search
from shelftune.search.index import INDEX, SearchIndex, current_index
from shelftune.search.indexing import heading_of
from shelftune.search.naming import matching_books
from shelftune.search.query import queries, shortened
from shelftune.search.scope import scope_of
from shelftune.search.source import Source
from shelftune.search.spans import sentence_spans

__all__ = ["Library"]

BY_WORDS = 6
BY_MEANING = 5
CHUNKS_READ = 3
"""The best chunks, whose sentences are scored one by one."""
MOST_SENTENCES = 12
"""The limit for one chunk. A table has many short sentences."""


def _sentences(chunk: Source) -> list[Source]:
    spans = (span for span in sentence_spans(chunk.text) if span[0] in range(*chunk.span))
    return [replace(chunk, span=span) for span in spans][:MOST_SENTENCES]


class Library:
    """Searches the index of the working folder, and follows it through rebuilds.

    Threads may share a Library. They take turns, since a search uses every core.
    """

    def __init__(self, settings: Search, path: Path = INDEX) -> None:
        self.settings, self._path = settings, path
        self._reranker = Reranker(settings.reranker)
        self._encoder = cache(SentenceEncoder)
        self._lock = threading.Lock()

    @property
    def index(self) -> SearchIndex:
        """Raises NoIndex if there is none."""
        return current_index(self._path)

    def search(
        self, question: str, earlier: Sequence[str] = (), books: Sequence[str] = (), count: int = 0
    ) -> list[Source]:
        """The passages that fit the question, best first. The list is empty if none does.

        `earlier` holds the user's previous messages, which give a follow-up its context.
        """
        count = count or self.settings.sources
        scope = scope_of(self.index, question, earlier, books, self.search)
        if scope and (scope.task or scope.reply):
            return scope.spread(count)
        with self._lock:
            index = self.index
            paths = matching_books(books, index)
            for query in queries([*earlier, question]):
                found = self._ranked(index, query, shortened(question), count)
                if found := [source for source in found if not paths or source.path in paths]:
                    return found
        return []

    def _candidates(self, index: SearchIndex, query: str, count: int) -> list[Source]:
        numbers = index.by_words(query, max(BY_WORDS, 2 * count))
        if index.embedding_model and self.settings.dense:
            vector = self._encoder(index.embedding_model).vector(query, is_query=True)
            numbers += index.by_meaning(vector.astype(np.float32), BY_MEANING)
        return index.chunks(list(dict.fromkeys(numbers)))

    def _scores(self, query: str, sources: list[Source]) -> list[float]:
        texts = [f"{heading_of(each.title, each.chapter)}: {each.quote}" for each in sources]
        return self._reranker.scores(query, texts)

    def _sentence_scores(self, query: str, question: str, sentences: list[Source]) -> list[float]:
        """For a follow-up, penalise sentences that only answer the earlier question."""
        scores = self._scores(query, sentences)
        if query == question:
            return scores
        alone = self._scores(question, sentences)
        before = self._scores(query.removesuffix(question), sentences)
        return [(s + a - b / 2) / 1.5 for s, a, b in zip(scores, alone, before, strict=True)]

    def _ranked(self, index: SearchIndex, query: str, question: str, count: int) -> list[Source]:
        chunks = self._candidates(index, query, count)
        scored = sorted(zip(self._scores(query, chunks), chunks, strict=True), key=lambda p: -p[0])
        parts = [
            (score, sentence)
            for score, chunk in scored[: max(CHUNKS_READ, count)]
            for sentence in _sentences(chunk)
        ]
        own = self._sentence_scores(query, question, [sentence for _, sentence in parts])
        sentences = [
            replace(sentence, score=round((around + alone) / 2, 2))
            for (around, sentence), alone in zip(parts, own, strict=True)
        ]
        best: dict[str, Source] = {}
        for source in sorted(sentences, key=lambda source: (-(source.score or 0), source.path)):
            if (source.score or 0) >= self.settings.min_score:
                best.setdefault(source.id, source)
        return list(best.values())[:count]
