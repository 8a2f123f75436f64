"""Bringing an index up to date with the kept passages. Only a changed book's rows are written."""

import json
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from shelftune.compute.encoders import MEAN_POOLED, SentenceEncoder
from shelftune.runtime.digests import stage_code
from shelftune.runtime.files import digest, file_digest, read_cached, replacing, write_json
from shelftune.runtime.progress import advance, progress
from shelftune.search.query import indexed
from shelftune.search.spans import chunk_spans, sentence_spans
from shelftune.select.passage import TRAIL_SEPARATOR, Passage, Selection, read_passages

FORMAT_VERSION = 2
SCHEMA = """
CREATE TABLE about (key TEXT PRIMARY KEY, value);
CREATE TABLE books (path TEXT PRIMARY KEY, title TEXT, author TEXT, fingerprint TEXT);
CREATE TABLE passages (
    number INTEGER PRIMARY KEY, id TEXT, path TEXT, chapter TEXT, pages TEXT, line INT, text TEXT,
    page_labels TEXT, place TEXT
);
CREATE INDEX passages_by_id ON passages (id);
CREATE INDEX passages_by_path ON passages (path);
CREATE TABLE chunks (number INTEGER PRIMARY KEY, passage INT, start INT, stop INT, key TEXT);
CREATE INDEX chunks_by_passage ON chunks (passage);
CREATE VIRTUAL TABLE words USING fts5(
    heading, text, tokenize='porter unicode61 remove_diacritics 2'
);
CREATE TABLE vectors (key TEXT PRIMARY KEY, vector BLOB);
"""


def heading_of(title: str, chapter: str) -> str:
    """The title and section, which give a chunk its context."""
    section = chapter.rpartition(TRAIL_SEPARATOR)[2]
    return f"{title}, {section}" if section else title


def checksum(path: Path) -> str:
    """SQLite's own checks miss damage to text and vectors, so the whole file is hashed."""
    return digest(FORMAT_VERSION, file_digest(path))


def checksum_file(path: Path) -> Path:
    return path.with_suffix(".checksums.json")


@contextmanager
def editing(path: Path) -> Iterator[sqlite3.Connection]:
    """Edit a copy of the index, which then replaces it, so that readers need no lock.

    If the index is not byte for byte what was last written here, start from an empty one.
    """
    trusted = (read_cached(checksum_file(path)) or {}).get("checksums", [])
    before = checksum(path) if path.is_file() else None
    reused = before in trusted
    with replacing(path) as scratch:
        if reused:
            shutil.copyfile(path, scratch)
        with closing(sqlite3.connect(scratch)) as index:
            index.execute("PRAGMA journal_mode = OFF")
            index.execute("PRAGMA secure_delete = ON")
            if not reused:
                index.executescript(f"{SCHEMA} PRAGMA user_version = {FORMAT_VERSION};")
            yield index
            index.commit()
        # The old checksum stays valid, in case the process is killed before the rename.
        trusted = [checksum(scratch), before] if reused else [checksum(scratch)]
        write_json(checksum_file(path), {"checksums": trusted})


def _remove_book(index: sqlite3.Connection, path: str) -> None:
    chunks = "SELECT number FROM chunks WHERE passage IN (SELECT number FROM passages WHERE path=?)"
    index.execute(f"DELETE FROM words WHERE rowid IN ({chunks})", [path])
    index.execute(f"DELETE FROM chunks WHERE number IN ({chunks})", [path])
    index.execute("DELETE FROM passages WHERE path = ?", [path])
    index.execute("DELETE FROM books WHERE path = ?", [path])


def _add_passage(index: sqlite3.Connection, book: Selection, passage: Passage) -> None:
    text = passage.text
    chapter = TRAIL_SEPARATOR.join(title for title in passage.chapter if title != book.title)
    heading = heading_of(book.title, chapter)
    number = index.execute(
        "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, '')",
        [
            passage.id,
            book.path,
            chapter,
            json.dumps(passage.pages),
            passage.line,
            text,
            json.dumps(passage.page_labels),
        ],
    ).lastrowid
    for start, stop in chunk_spans(sentence_spans(text)):
        chunk = index.execute(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
            [number, start, stop, digest(heading, text[start:stop])],
        ).lastrowid
        index.execute(
            "INSERT INTO words (rowid, heading, text) VALUES (?, ?, ?)",
            [chunk, indexed(heading), indexed(text[start:stop])],
        )


def update_books(index: sqlite3.Connection, relevant: Path, books: Sequence[Selection]) -> int:
    """Add new and changed books, and remove those that are gone. Returns how many were added."""
    code = stage_code("search")
    wanted = {
        b.path: digest(code, b.title, b.author, file_digest(relevant.parent / b.passages))
        for b in books
    }
    stored = dict(index.execute("SELECT path, fingerprint FROM books"))
    for path, fingerprint in stored.items():
        if wanted.get(path) != fingerprint:
            _remove_book(index, path)
    changed = [book for book in books if stored.get(book.path) != wanted[book.path]]
    with progress("Indexing", sum(book.kept_chars for book in changed), "characters") as task:
        for book in changed:
            index.execute(
                "INSERT INTO books VALUES (?, ?, ?, ?)",
                [book.path, book.title, book.author, wanted[book.path]],
            )
            for passage in read_passages(relevant, book):
                if passage.decision == "keep":
                    _add_passage(index, book, passage)
            task.advance(book.kept_chars)
    index.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM chunks)")
    return len(changed)


def embedding_model(about: Mapping[str, str]) -> str | None:
    """The model whose vectors an index holds. None if it has none, or they were pooled wrongly."""
    model = about.get("embedding_model")
    return model if about.get("pooling") == "own" or model == MEAN_POOLED else None


def choose_embedding_model(index: sqlite3.Connection, model: str | None) -> int:
    """Delete any other model's vectors. Returns how many chunks still need one from this model."""
    if not model or embedding_model(dict(index.execute("SELECT * FROM about"))) != model:
        index.execute("DELETE FROM vectors")
    index.execute("REPLACE INTO about VALUES ('embedding_model', ?), ('pooling', 'own')", [model])
    missing = "SELECT count(DISTINCT key) FROM chunks WHERE key NOT IN (SELECT key FROM vectors)"
    return int(index.execute(missing).fetchone()[0]) if model else 0


def add_vectors(index: sqlite3.Connection, encoder: SentenceEncoder, most: int) -> None:
    """Store each vector in 8 bits. Only its direction matters, so it is scaled to fill them."""
    rows = index.execute(
        "SELECT key, title, chapter, text, start, stop FROM chunks"
        " JOIN passages ON passages.number = passage JOIN books USING (path)"
        " WHERE key NOT IN (SELECT key FROM vectors) GROUP BY key LIMIT ?",
        [most],
    ).fetchall()
    for key, title, chapter, text, start, stop in rows:
        chunk = f"{heading_of(title, chapter)}: {text[start:stop]}"
        vector = encoder.vector(chunk).astype(np.float32)
        scaled = np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8)
        index.execute("INSERT INTO vectors VALUES (?, ?)", [key, bytes(scaled)])
        advance(1)
