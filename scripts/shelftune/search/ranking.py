"""The one search: candidates by words and by meaning, then a cross-encoder's judgement of them."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shelftune.compute.encoders import Reranker, SentenceEncoder
from shelftune.config.search import Search
from shelftune.search.index import INDEX, Chunk, SearchIndex, current_index
from shelftune.search.indexing import heading_of
from shelftune.search.query import queries, shortened
from shelftune.search.source import Source

__all__ = ["Library"]

BY_WORDS = 6
BY_MEANING = 5
CHUNKS_READ = 3
"""The best chunks, whose sentences are scored one by one."""
MOST_SENTENCES = 12
"""The limit for one chunk. A table has many short sentences."""


class Library:
    """Searches the index of the working folder, and follows it through rebuilds.

    Threads may share a Library. They take turns, since a search uses every core.
    """

    def __init__(self, settings: Search, path: Path = INDEX) -> None:
        self.settings, self._path = settings, path
        self._reranker = Reranker(settings.reranker)
        self._encoders: dict[str, SentenceEncoder] = {}
        self._opened: dict[tuple[int, int], SearchIndex] = {}
        self._lock = threading.RLock()

    @property
    def index(self) -> SearchIndex:
        """Raises NoIndex if there is none."""
        with self._lock:
            path, stat = current_index(self._path)
            version = stat.st_ino, stat.st_mtime_ns
            if version not in self._opened:
                self._opened = {version: SearchIndex(path)}
            return self._opened[version]

    def search(self, question: str, earlier: Sequence[str] = (), count: int = 0) -> list[Source]:
        """The passages that fit the question, best first. The list is empty if none does.

        `earlier` holds the user's previous messages, which give a follow-up its context.
        """
        count = count or self.settings.sources
        with self._lock:
            index = self.index
            for query in queries([*earlier, question]):
                if found := self._ranked(index, query, shortened(question), count):
                    return found
        return []

    def _candidates(self, index: SearchIndex, query: str, count: int) -> list[Chunk]:
        numbers = index.by_words(query, max(BY_WORDS, 2 * count))
        if (model := index.embedding_model) and self.settings.dense:
            encoder = self._encoders.setdefault(model, SentenceEncoder(model))
            vector = encoder.vector(query, is_query=True).astype(np.float32)
            numbers += index.by_meaning(vector, BY_MEANING)
        return [index.chunk(number) for number in dict.fromkeys(numbers)]

    def _scores(self, query: str, chunks: Sequence[Chunk]) -> list[float]:
        texts = [
            f"{heading_of(c.source.title, c.source.chapter)}: {c.source.text[slice(*c.span)]}"
            for c in chunks
        ]
        return self._reranker.scores(query, texts)

    def _sentence_scores(
        self, query: str, question: str, sentences: Sequence[Chunk]
    ) -> list[float]:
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
            for sentence in chunk.sentences()[:MOST_SENTENCES]
        ]
        own = self._sentence_scores(query, question, [sentence for _, sentence in parts])
        sentences = [
            replace(sentence.source, span=sentence.span, score=round((around + alone) / 2, 2))
            for (around, sentence), alone in zip(parts, own, strict=True)
        ]
        best: dict[str, Source] = {}
        for source in sorted(sentences, key=lambda source: (-(source.score or 0), source.path)):
            if (source.score or 0) >= self.settings.min_score:
                best.setdefault(source.id, source)
        return list(best.values())[:count]
