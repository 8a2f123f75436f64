"""Reading index.sqlite: its books, its passages, and the chunks that may answer a query."""

import json
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.search.source import Source

INDEX = Path("results/index.sqlite")
KEPT_INDEX = STORE / "index.sqlite"
"""A hard link to the index. Searches use it while Snakemake has deleted INDEX to rebuild it."""
FORMAT_VERSION = 2
SOURCE_COLUMNS = (
    "path, title, chapter, pages, id, text, line, author, page_labels, place, table_head"
)
_PASSAGES = "passages JOIN books USING (path)"
CHUNKS = f"{_PASSAGES} JOIN chunks ON passage = passages.number"
_AS_FORMAT_2 = (
    "books AS SELECT *, '' AS author, 1 AS english FROM main.books",
    "passages AS SELECT *, '[]' AS page_labels, '' AS place, '' AS table_head FROM main.passages",
    "abbreviations AS SELECT '' AS path, '' AS short, '' AS long LIMIT 0",
    "about AS SELECT * FROM main.about WHERE 'pooling' IN (SELECT key FROM main.about)",
)
"""An earlier release's index can be searched until the next build replaces it."""


class NoIndex(UserError):
    pass


def parse_source(row: Sequence[Any]) -> Source:
    """`row` has SOURCE_COLUMNS, and then the quote's start and stop."""
    fields = dict(zip(SOURCE_COLUMNS.split(", "), row, strict=False))
    lists = {name: tuple(json.loads(fields[name])) for name in ("pages", "page_labels")}
    fields |= lists
    return Source(**fields, span=(row[-2], row[-1]))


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
            self._rows(f"CREATE TEMP VIEW {view}")
        self.embedding_model = dict(self._rows("SELECT * FROM about")).get("embedding_model")
        self.english = dict(self._rows("SELECT path, english FROM books"))
        """For each book's path, whether the book is in English."""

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
        statement = f"SELECT {SOURCE_COLUMNS}, 0, 0 FROM {_PASSAGES} WHERE path = ? ORDER BY number"
        return self._rows(statement, path, parse=parse_source)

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
            SELECT {SOURCE_COLUMNS}, 0, 0 FROM {_PASSAGES} JOIN wanted ON book = path
            WHERE abs(number - middle) <= ? ORDER BY number
        """
        return self._rows(statement, id_, path, neighbours, parse=parse_source)

    def abbreviations(self, paths: Collection[str] = ()) -> list[tuple[str, str]]:
        """The short and long forms that these books define, or that any book does."""
        rows = self._rows("SELECT path, short, long FROM abbreviations ORDER BY 2, 3")
        return [(short, long) for path, short, long in rows if not paths or path in paths]

    def chunks(self, numbers: Sequence[int]) -> list[Source]:
        """For each chunk, its passage with the chunk as the quote."""
        statement = f"SELECT {SOURCE_COLUMNS}, start, stop FROM {CHUNKS} WHERE chunks.number = ?"
        return [chunk for n in numbers for chunk in self._rows(statement, n, parse=parse_source)]

    def chunks_in(self, paths: Collection[str], ids: Collection[str] = ()) -> set[int]:
        """The numbers of these books' chunks. With `ids`, only those of these passages."""
        statement = f"SELECT chunks.number, id FROM {CHUNKS} WHERE path = ?"
        rows = (row for path in paths for row in self._rows(statement, path))
        return {number for number, id_ in rows if not ids or id_ in ids}

    def matching(self, expression: str) -> list[int]:
        """The numbers of all chunks that match an FTS5 query, best first by BM25."""
        ranked = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank"
        return [number for (number,) in self._rows(ranked, expression)]

    @cached_property
    def _vectors(self) -> tuple[NDArray[np.int64], NDArray[np.int8], NDArray[np.float32]]:
        """The chunks' numbers, their vectors, and the vectors' lengths."""
        rows = self._rows("SELECT number, vector FROM chunks JOIN vectors USING (key) ORDER BY 1")
        vectors = np.array([np.frombuffer(vector, np.int8) for _, vector in rows], ndmin=2)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
        return np.array([number for number, _ in rows]), vectors, lengths

    def nearest(self, vector: NDArray[np.float32]) -> dict[int, float]:
        """Each embedded chunk's number and its cosine with `vector`, nearest first."""
        numbers, vectors, lengths = self._vectors
        if not len(numbers):
            return {}
        # Unlike matmul, einsum starts no threads that would compete with torch's.
        cosines = np.einsum("ij,j", vectors, vector) / lengths
        order = np.argsort(-cosines)
        return dict(zip(numbers[order].tolist(), cosines[order].tolist(), strict=True))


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
