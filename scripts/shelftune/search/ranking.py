"""The one search: a question to the books and words that it asks for, and those to sources."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from shelftune.config.model import EMBEDDING_MODEL, ENGLISH_RERANKER, MULTILINGUAL_RERANKER, Search
from shelftune.search.abbreviations import with_both_forms
from shelftune.search.candidates import Query, candidates, corrected, sentences_of
from shelftune.search.follow_ups import context_of, continues, is_pleasantry, subject_terms
from shelftune.search.index import INDEX, SearchIndex, current_index
from shelftune.search.naming import matching_books, named_books
from shelftune.search.query import is_lookup, shortened, terms, terms_in, without_vowel_marks
from shelftune.search.scope import Scope, scope_of
from shelftune.search.source import Source
from shelftune.search.versions import renumbered

if TYPE_CHECKING:
    from shelftune.search.models import Reranker

__all__ = ["Library"]

RERANKED = 12
"""The least number of chunks that the reranker reads."""
CHUNKS_READ = 3
"""The best chunks, whose sentences it reads too."""
CONFIDENT = -3.0
"""The reranker's order counts above this logit. Below it, the fused order is right more often."""
RANK_COST = 0.3
"""In logits, for each place down the fused order."""
OTHER_ROW_COST = 5
UNRELATED_COSINE = 0.8
"""What the default embedding model gives the nearest chunk when the books lack the subject."""
COSINE_WEIGHT = 100
LATER_SOURCES_MARGIN = 6
"""If one source reaches `search.min_score`, the others may be this far below it."""


class Library:
    """Searches the index of the working folder, and follows it through rebuilds.

    Threads may share a Library. They take turns, since a search uses every core.
    """

    def __init__(self, settings: Search, path: Path = INDEX) -> None:
        from shelftune.search.models import Reranker, SearchEncoder  # It imports torch.

        self.settings, self._path = settings, path
        self._encoder, self._rerankers = cache(SearchEncoder), cache(Reranker)
        # torch keeps kernels and buffers for each thread, so the models all run in this one.
        self._worker = ThreadPoolExecutor(1)

    @property
    def index(self) -> SearchIndex:
        """Raises NoIndex if there is none."""
        return current_index(self._path)

    def prepare(self) -> None:
        """Fetch the models that these books need, so that a search needs no network."""
        for is_english in set(self.index.english.values()):
            self._reranker(is_english).prepare()
        if self.index.embedding_model:
            self._encoder(self.index.embedding_model).prepare()

    def search(
        self, question: str, earlier: Sequence[str] = (), books: Sequence[str] = (), count: int = 0
    ) -> list[Source]:
        """The passages that fit the question, best first. The list is empty if none does.

        `earlier` holds the user's previous messages, which give a follow-up its context.
        `books` keeps the search to the books with these titles, authors or paths.
        """
        count = count or self.settings.sources
        return self.look_up(question, earlier, books, count).sources(count)

    def look_up(
        self, question: str, earlier: Sequence[str] = (), books: Sequence[str] = (), count: int = 0
    ) -> Scope:
        """As `search`, but a whole chapter or book comes whole, and a list of them as a reply."""
        index, count = self.index, count or self.settings.sources
        chosen = matching_books(books, index)
        if scope := scope_of(index, question, earlier, books, self.search):
            if scope.task or scope.reply:
                return scope
            paths, ids = {p.path for p in scope.passages}, {p.id for p in scope.passages}
            query = Query(shortened(scope.question), ids=ids)
            if (found := self._from_each(index, query, [paths], count)) or scope.is_certain:
                return Scope(found)
        return Scope(self._answering(index, question, earlier, chosen, count))

    def _answering(
        self,
        index: SearchIndex,
        question: str,
        earlier: Sequence[str],
        chosen: frozenset[str],
        count: int,
    ) -> list[Source]:
        if is_pleasantry(question):
            return []
        question = shortened(question)
        named = named_books(question, index)
        context = [named_books(shortened(text), index) for text in context_of(named.rest, earlier)]
        for before in (context, []) if context else ([],):
            naming = next((each for each in [named, *before[::-1]] if each.groups), named)
            groups = [group & chosen if chosen else group for group in naming.groups]
            asked = named.rest if before or terms(named.rest) else question
            query = Query(asked, renumbered([each.rest for each in before], asked))
            if "".join(subject_terms(asked)).isdigit():  # "And 3.0?" is the same question again.
                query = Query(query.text)
            found = self._from_each(index, query, [*filter(None, groups)] or [chosen], count)
            if not found and groups and not naming.by_author:
                found = self._from_each(index, replace(query, own=question), [chosen], count)
            if found and (not before or continues(asked, query.earlier, found)):
                return found
        return []

    def _from_each(
        self, index: SearchIndex, query: Query, groups: Sequence[Collection[str]], count: int
    ) -> list[Source]:
        """Groups of books take turns, so that each side of a comparison has sources."""
        depth = max(RERANKED, count * 3 // 2) // len(groups) + len(groups) - 1
        queries = [replace(query, paths=paths) for paths in groups]
        ranked = self._worker.map(lambda each: self._ranked(index, each, depth), queries)
        turns = [source for turn in zip_longest(*ranked) for source in turn if source]
        least = self.settings.min_score
        if all((source.score or 0) < least for source in turns):
            return []
        best: dict[str, Source] = {}
        for source in turns:
            if (source.score or 0) >= least - LATER_SOURCES_MARGIN:
                best.setdefault(source.id, source)
        return list(best.values())[:count]

    def _reranker(self, is_english: bool) -> "Reranker":
        name = self.settings.reranker
        is_unread = name == ENGLISH_RERANKER and not is_english
        return self._rerankers(MULTILINGUAL_RERANKER if is_unread else name)

    def _logits(self, index: SearchIndex, query: str, sources: Sequence[Source]) -> list[float]:
        logits: dict[Source, float] = {}
        for is_english in {index.english[source.path] for source in sources}:
            some = [source for source in sources if index.english[source.path] == is_english]
            texts = [source.for_models for source in some]
            logits.update(zip(some, self._reranker(is_english).scores(query, texts), strict=True))
        # A reranker hardly tells a table's rows apart, so a row needs a word of the query.
        asked = terms(query)
        return [
            logits[s] - OTHER_ROW_COST * bool(s.column_names and not terms_in(s.quote, asked))
            for s in sources
        ]

    def _quoted(self, index: SearchIndex, query: Query, chunk: Source) -> tuple[float, Source]:
        """The chunk's best sentence. One that only answers the earlier question scores lower."""
        sentences = sentences_of(chunk, query)
        logits = self._logits(index, query.text, sentences)
        if query.earlier:
            own, before = (self._logits(index, q, sentences) for q in (query.own, query.earlier))
            logits = [(s + a - b / 2) / 1.5 for s, a, b in zip(logits, own, before, strict=True)]
        return max(zip(logits, sentences, strict=True), key=lambda pair: pair[0])

    def _ranked(self, index: SearchIndex, query: Query, depth: int) -> list[Source]:
        """One source for each of the best chunks. Its score says how well the chunk fits."""
        if not terms(query.text):
            return []
        forms = index.abbreviations(query.paths)
        own, earlier = (
            with_both_forms(corrected(t, index), forms) for t in (query.own, query.earlier)
        )
        query = replace(query, own=without_vowel_marks(own), earlier=earlier)
        model = index.embedding_model if self.settings.dense else None
        cosines = (
            index.nearest(self._encoder(model).vectors([query.text], True)[0]) if model else {}
        )
        found = candidates(index, query, cosines, depth)
        logits = self._logits(index, query.text, list(found.values()))
        weight = COSINE_WEIGHT if model == EMBEDDING_MODEL else 0
        ranked = []
        for rank, ((number, chunk), logit) in enumerate(zip(found.items(), logits, strict=True)):
            # The reranker needs the book's own words. The embedding also knows a learner's.
            bonus = weight * max(cosines.get(number, 0) - UNRELATED_COSINE, 0)
            score = round(logit + bonus, 2)
            if is_lookup(query.text, chunk.for_models):
                score = max(score, 0)
            ranked.append((logit, rank, replace(chunk, score=score)))
        ranked.sort(key=lambda row: -max(row[0], CONFIDENT))
        best = {}
        for _, rank, chunk in ranked[:CHUNKS_READ]:
            logit, sentence = self._quoted(index, query, chunk)
            mean = round(((chunk.score or 0) + logit) / 2, 2)
            score = max(chunk.score or 0, mean)
            keywords = " ".join(terms(query.text))
            if sentence.column_names and is_lookup(keywords, sentence.labelled_quote):
                score = max(score, 0)
            best[replace(sentence, score=score)] = mean - RANK_COST * rank
        others = [sentences_of(chunk, query)[0] for *_, chunk in ranked[CHUNKS_READ:]]
        return sorted(best, key=lambda sentence: -best[sentence]) + others
