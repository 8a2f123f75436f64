"""Reading index.sqlite: its books, its passages, and the chunks that may answer a query."""

import json
import os
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.search.indexing import FORMAT_VERSION, embedding_model
from shelftune.search.query import match_expression
from shelftune.search.source import Source
from shelftune.search.spans import Span, sentence_spans

INDEX = Path("results/index.sqlite")
KEPT_INDEX = STORE / "index.sqlite"
"""A hard link to the index. Searches use it while Snakemake has deleted INDEX to rebuild it."""
VECTORS_AT_ONCE = 4096
_SOURCE = "path, title, chapter, pages, id, text, line"
_PASSAGES = "passages JOIN books USING (path)"


class NoIndex(UserError):
    pass


@dataclass(frozen=True)
class IndexedBook:
    path: str
    title: str
    passages: int


@dataclass(frozen=True)
class Chunk:
    source: Source
    span: Span

    def sentences(self) -> list["Chunk"]:
        spans = sentence_spans(self.source.text)
        return [Chunk(self.source, s) for s in spans if self.span[0] <= s[0] < self.span[1]]


def current_index(path: Path = INDEX) -> tuple[Path, os.stat_result]:
    """Find the file to search: `path`, or the last complete index if a build has deleted that."""
    for candidate in (path, KEPT_INDEX) if path == INDEX else (path,):
        with suppress(FileNotFoundError):
            return candidate, candidate.stat()
    raise NoIndex(
        f"There is no index of the books in {Path.cwd()}. Make it there with: "
        "shelftune run index.sqlite"
    )


def _source(path: str, title: str, chapter: str, pages: str, *rest: Any) -> Source:
    return Source(path, title, chapter, tuple(json.loads(pages)), *rest)


class SearchIndex:
    """One version of the index. It stays readable after a build replaces the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        address = f"{path.absolute().as_uri()}?immutable=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        if self._rows("PRAGMA user_version")[0][0] > FORMAT_VERSION:
            raise UserError(f"{path} is from a newer shelftune. Upgrade shelftune.")
        self.embedding_model = embedding_model(dict(self._rows("SELECT * FROM about")))

    def _rows(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self._path} is damaged ({error}). Delete {INDEX} if it is there, and rebuild it "
                "with: shelftune run index.sqlite"
            ) from error

    def books(self) -> list[IndexedBook]:
        counts = f"SELECT path, title, count(*) FROM {_PASSAGES} GROUP BY path ORDER BY path"
        return [IndexedBook(*row) for row in self._rows(counts)]

    def around(self, id_: str, neighbours: int, path: str | None = None) -> list[Source]:
        """A passage with its kept neighbours, in reading order. Empty if the id is unknown."""
        place = "SELECT number, path FROM passages WHERE id = ? AND path = coalesce(?, path)"
        for number, book in self._rows(f"{place} ORDER BY path LIMIT 1", id_, path):
            near = f"SELECT {_SOURCE} FROM {_PASSAGES} WHERE path = ? AND number BETWEEN ? AND ?"
            rows = self._rows(
                f"{near} ORDER BY number", book, number - neighbours, number + neighbours
            )
            return [_source(*row) for row in rows]
        return []

    def chunk(self, number: int) -> Chunk:
        ((start, stop, *source),) = self._rows(
            f"SELECT start, stop, {_SOURCE} FROM {_PASSAGES}"
            " JOIN chunks ON passage = passages.number WHERE chunks.number = ?",
            number,
        )
        return Chunk(_source(*source), (start, stop))

    def by_words(self, query: str, count: int) -> list[int]:
        """The numbers of the best chunks by BM25."""
        ranked = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return [number for (number,) in self._rows(ranked, match_expression(query), count)]

    @cached_property
    def _vectors(self) -> list[tuple[NDArray[np.int64], NDArray[np.int8], NDArray[np.float32]]]:
        """In blocks: the chunks' numbers, their vectors, and the vectors' lengths."""
        listing = "SELECT number, vector FROM chunks JOIN vectors USING (key) WHERE number > ?"
        blocks, last = [], 0
        while rows := self._rows(f"{listing} ORDER BY number LIMIT ?", last, VECTORS_AT_ONCE):
            numbers, stored = zip(*rows, strict=True)
            vectors = np.frombuffer(b"".join(stored), np.int8).reshape(len(rows), -1)
            lengths = np.linalg.norm(vectors.astype(np.float32), axis=1)
            blocks.append((np.array(numbers), vectors, lengths))
            last = numbers[-1]
        return blocks

    def by_meaning(self, vector: NDArray[np.float32], count: int) -> list[int]:
        """The numbers of the chunks whose embeddings are nearest."""
        if not self._vectors:
            return []
        # Unlike matmul, einsum starts no threads that would compete with torch's.
        cosines = [np.einsum("ij,j", block, vector) / size for _, block, size in self._vectors]
        numbers = np.concatenate([numbers for numbers, _, _ in self._vectors])
        return list(numbers[np.argsort(-np.concatenate(cosines))[:count]].tolist())
