"""Finding the dataset row that holds a question's answer, with search's chunks and terms."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from shelftune.evaluate.questions import Question
from shelftune.models.chat.rows import Row, read_rows, row_text
from shelftune.search.query import indexed, match_expression
from shelftune.search.spans import chunk_spans, sentence_spans
from shelftune.text.matching import mentions

__all__ = ["Index"]

PASSAGES = 3
SOURCE_CANDIDATES = 20


@dataclass(frozen=True)
class Hit:
    text: str
    row: str | None


def _passages(text: str) -> list[str]:
    """Each chunk starts where the one before ends, so that it includes its heading."""
    ends = [stop for _, stop in chunk_spans(sentence_spans(text))]
    return [text[start:stop].strip() for start, stop in pairwise([0, *ends])]


class Index:
    def __init__(self, rows: Iterable[Row]) -> None:
        # Rows overlap, so a passage may come twice.
        found = {text: row.get("id") for row in rows for text in _passages(row_text(row))}
        self._hits = [Hit(text, row) for text, row in found.items()]
        self._database = sqlite3.connect(":memory:")
        self._database.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(text, content='', tokenize='porter')"
        )
        self._database.executemany(
            "INSERT INTO passages(rowid, text) VALUES (?, ?)", enumerate(map(indexed, found))
        )

    @classmethod
    def of(cls, dataset: Path) -> "Index":
        return cls(read_rows(dataset))

    def search(self, question: str, count: int = PASSAGES) -> list[Hit]:
        """The best passages, best first."""
        ranked = self._database.execute(
            "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY rank, rowid LIMIT ?",
            (match_expression(question), count),
        )
        return [self._hits[number] for (number,) in ranked]

    def with_source(self, question: Question) -> Question:
        """Give a question that has no source the best passage that holds an answer, if any does."""
        if not question.source:
            query = " ".join([question.question, *question.answers])
            for hit in self.search(query, SOURCE_CANDIDATES):
                if mentions(hit.text, question.answers):
                    return replace(question, source=hit.text, row=hit.row)
        return question
