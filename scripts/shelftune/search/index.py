"""Reading index.sqlite: its books, its passages, and the chunks that may answer a query."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.search.indexing import FORMAT_VERSION, embedding_model
from shelftune.search.query import match_expression
from shelftune.search.source import Source

INDEX = Path("results/index.sqlite")
KEPT_INDEX = STORE / "index.sqlite"
"""A hard link to the index. Searches use it while Snakemake has deleted INDEX to rebuild it."""
_SOURCE = "path, title, chapter, pages, id, text, line, author, page_labels, place"
_PASSAGES = "passages JOIN books USING (path)"
_AS_FORMAT_2 = (
    "CREATE TEMP VIEW books AS SELECT *, '' AS author FROM main.books",
    "CREATE TEMP VIEW passages AS SELECT *, '[]' AS page_labels, '' AS place FROM main.passages",
)
"""An earlier release's index can be searched until the next build replaces it."""


class NoIndex(UserError):
    pass


def _source(row: tuple[Any, ...]) -> Source:
    path, title, chapter, pages, id_, text, line, author, labels, place, start, stop = row
    pages, labels = tuple(json.loads(pages)), tuple(json.loads(labels))
    span = start, stop
    return Source(path, title, chapter, pages, id_, text, line, span, None, author, labels, place)


class SearchIndex:
    """One version of the index. It stays readable after a build replaces the file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        # Threads share the connection, and from Python 3.12 its statement cache is not thread-safe.
        self._database = sqlite3.connect(
            address, uri=True, check_same_thread=False, cached_statements=0
        )
        ((version,),) = self._rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise UserError(f"{path} is from a newer shelftune. Upgrade shelftune.")
        for view in _AS_FORMAT_2 if version < FORMAT_VERSION else ():
            self._rows(view)
        self.embedding_model = embedding_model(dict(self._rows("SELECT * FROM about")))

    def _rows(
        self, statement: str, *values: object, parse: Callable[..., Any] = tuple
    ) -> list[Any]:
        try:
            return [parse(row) for row in self._database.execute(statement, values)]
        except (sqlite3.DatabaseError, ValueError) as error:
            raise UserError(
                f"{self._path} is damaged ({error}). Delete {INDEX} if it is there, and rebuild it "
                "with: shelftune run index.sqlite"
            ) from error

    def books(self) -> list[dict[str, Any]]:
        counts = f"SELECT path, title, author, count(*) FROM {_PASSAGES} GROUP BY 1 ORDER BY 1"
        fields = ("path", "title", "author", "passages")
        return [dict(zip(fields, row, strict=True)) for row in self._rows(counts)]

    def passages(self, path: str) -> list[Source]:
        """A book's passages, in reading order."""
        statement = f"SELECT {_SOURCE}, 0, 0 FROM {_PASSAGES} WHERE path = ? ORDER BY number"
        return self._rows(statement, path, parse=_source)

    def has_phrase(self, phrase: str) -> bool:
        """Whether a passage has these words, in the same letter case."""
        return bool(
            self._rows("SELECT 1 FROM passages WHERE instr(text, ?) LIMIT 1", f" {phrase} ")
        )

    def around(self, id_: str, neighbours: int, path: str | None = None) -> list[Source]:
        """A passage with its kept neighbours, in reading order. Empty if the id is unknown."""
        statement = f"""
            WITH wanted (middle, book) AS (
                SELECT number, path FROM passages WHERE id = ? AND path = coalesce(?, path)
                ORDER BY path LIMIT 1
            )
            SELECT {_SOURCE}, 0, 0 FROM {_PASSAGES} JOIN wanted ON book = path
            WHERE abs(number - middle) <= ? ORDER BY number
        """
        return self._rows(statement, id_, path, neighbours, parse=_source)

    def chunks(self, numbers: list[int]) -> list[Source]:
        """For each chunk, its passage with the chunk as the quote."""
        statement = f"""
            SELECT {_SOURCE}, start, stop FROM {_PASSAGES} JOIN chunks ON passage = passages.number
            WHERE chunks.number = ?
        """
        return [chunk for n in numbers for chunk in self._rows(statement, n, parse=_source)]

    def by_words(self, query: str, count: int) -> list[int]:
        """The numbers of the best chunks by BM25."""
        ranked = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return [number for (number,) in self._rows(ranked, match_expression(query), count)]

    @cached_property
    def _vectors(self) -> tuple[list[int], NDArray[np.int8], NDArray[np.float32]]:
        """The chunks' numbers, their vectors, and the vectors' lengths."""
        rows = self._rows("SELECT number, vector FROM chunks JOIN vectors USING (key) ORDER BY 1")
        vectors = np.array([np.frombuffer(vector, np.int8) for _, vector in rows], ndmin=2)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
        return [number for number, _ in rows], vectors, lengths

    def by_meaning(self, vector: NDArray[np.float32], count: int) -> list[int]:
        """The numbers of the chunks whose embeddings are nearest."""
        numbers, vectors, lengths = self._vectors
        if not numbers:
            return []
        # Unlike matmul, einsum starts no threads that would compete with torch's.
        cosines = np.einsum("ij,j", vectors, vector) / lengths
        return [numbers[at] for at in np.argsort(-cosines)[:count]]


@lru_cache(maxsize=1)
def _opened(path: Path, inode: int, modified: int) -> SearchIndex:
    return SearchIndex(path)


def current_index(path: Path = INDEX) -> SearchIndex:
    """The index at `path`, or the last complete one if a build has deleted that."""
    for candidate in (path, KEPT_INDEX) if path == INDEX else (path,):
        with suppress(FileNotFoundError, sqlite3.OperationalError):
            stat = candidate.stat()
            return _opened(candidate.absolute(), stat.st_ino, stat.st_mtime_ns)
    raise NoIndex(
        f"There is no index of the books in {Path.cwd()}. Make it there with: "
        "shelftune run index.sqlite"
    )
