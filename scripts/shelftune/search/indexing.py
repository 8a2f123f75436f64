"""Bringing an index up to date with the kept passages. Only a changed book's rows are written."""

import json
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from shelftune.runtime.digests import stage_code
from shelftune.runtime.files import digest, file_digest, read_cached, replacing, write_json
from shelftune.runtime.progress import advance, progress
from shelftune.search.abbreviations import defined
from shelftune.search.index import CHUNKS, FORMAT_VERSION, SOURCE_COLUMNS, parse_source
from shelftune.search.models import SearchEncoder
from shelftune.search.query import indexed, is_english
from shelftune.search.source import Source
from shelftune.search.spans import chunk_spans, sentence_spans
from shelftune.select.judge import OFF_TOPIC
from shelftune.select.passage import TRAIL_SEPARATOR, Passage, Selection, read_passages

LONG_CHAPTER_CHARS = 6000
VECTORS_AT_ONCE = 128
SCHEMA = """
CREATE TABLE about (key TEXT PRIMARY KEY, value);
CREATE TABLE books (path TEXT PRIMARY KEY, title TEXT, author TEXT, english INT, fingerprint TEXT);
CREATE TABLE abbreviations (path TEXT, short TEXT, long TEXT);
CREATE TABLE passages (
    number INTEGER PRIMARY KEY, id TEXT, path TEXT, chapter TEXT, pages TEXT, line INT, text TEXT,
    page_labels TEXT, place TEXT, table_head TEXT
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
    for table in ("passages", "abbreviations", "books"):
        index.execute(f"DELETE FROM {table} WHERE path = ?", [path])


def _placed(passages: Sequence[Passage]) -> Iterator[tuple[Passage, str]]:
    """Each passage, with how far it is into its chapter if that is long and has no pages."""
    for _, group in groupby(passages, lambda passage: passage.chapter):
        chapter = list(group)
        before, total = 0, sum(passage.chars for passage in chapter)
        for passage in chapter:
            is_lost = total > LONG_CHAPTER_CHARS and not (passage.pages or passage.line)
            where = f"{100 * before // total}% of the way in" if before else "at the start"
            yield passage, where if is_lost else ""
            before += passage.chars


def _add_passage(index: sqlite3.Connection, book: Selection, passage: Passage, place: str) -> None:
    text, head = passage.text, passage.table_head
    chapter = TRAIL_SEPARATOR.join(title for title in passage.chapter if title != book.title)
    pages, labels = json.dumps(passage.pages), json.dumps(passage.page_labels)
    number = index.execute(
        "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [passage.id, book.path, chapter, pages, passage.line, text, labels, place, head],
    ).lastrowid
    source = Source(book.path, book.title, chapter, (), "", text, author=book.author)
    for span in chunk_spans(sentence_spans(text)):
        chunk = replace(source, span=span, table_head=head)
        row = index.execute(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
            [number, *span, digest(chunk.for_models)],
        ).lastrowid
        index.execute(
            "INSERT INTO words (rowid, heading, text) VALUES (?, ?, ?)",
            [row, indexed(chunk.heading), indexed(chunk.labelled_quote)],
        )


def _add_book(
    index: sqlite3.Connection, relevant: Path, book: Selection, fingerprint: str, off_topic: bool
) -> None:
    texts, kinds = [], set()
    for passage, place in _placed(list(read_passages(relevant, book))):
        if passage.decision == "keep" or (off_topic and passage.reason == OFF_TOPIC):
            _add_passage(index, book, passage, place)
            texts.append(passage.text)
            kinds.add(passage.kind)
    text = "\n".join(texts)
    # Code and records may have too little prose to tell.
    english = is_english(text) or "code" in kinds or ("record" in kinds and text.isascii())
    row = [book.path, book.title, book.author, english, fingerprint]
    index.execute("INSERT INTO books VALUES (?, ?, ?, ?, ?)", row)
    found = ((book.path, *forms) for forms in dict(defined(text)).items())
    index.executemany("INSERT INTO abbreviations VALUES (?, ?, ?)", found)


def update_books(
    index: sqlite3.Connection, relevant: Path, books: Sequence[Selection], off_topic: bool = False
) -> int:
    """Add new and changed books, and remove those that are gone. Returns how many were added."""
    code = stage_code("search")
    wanted = {
        b.path: digest(
            code, off_topic, b.title, b.author, file_digest(relevant.parent / b.passages)
        )
        for b in books
    }
    stored = dict(index.execute("SELECT path, fingerprint FROM books"))
    for path, fingerprint in stored.items():
        if wanted.get(path) != fingerprint:
            _remove_book(index, path)
    changed = [book for book in books if stored.get(book.path) != wanted[book.path]]
    with progress("Indexing", sum(book.kept_chars for book in changed), "characters") as task:
        for book in changed:
            _add_book(index, relevant, book, wanted[book.path], off_topic)
            task.advance(book.kept_chars)
    index.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM chunks)")
    return len(changed)


def choose_embedding_model(index: sqlite3.Connection, model: str | None) -> int:
    """Delete any other model's vectors. Returns how many chunks still need one from this model."""
    if dict(index.execute("SELECT * FROM about")).get("embedding_model") != model:
        index.execute("DELETE FROM vectors")
    index.execute("REPLACE INTO about VALUES ('embedding_model', ?)", [model])
    missing = "SELECT count(DISTINCT key) FROM chunks WHERE key NOT IN (SELECT key FROM vectors)"
    return int(index.execute(missing).fetchone()[0]) if model else 0


def add_vectors(index: sqlite3.Connection, encoder: SearchEncoder, most: int) -> None:
    """Store each vector in 8 bits. Only its direction matters, so it is scaled to fill them."""
    rows = index.execute(
        f"SELECT key, {SOURCE_COLUMNS}, start, stop FROM {CHUNKS}"
        " WHERE key NOT IN (SELECT key FROM vectors) GROUP BY key LIMIT ?",
        [most],
    ).fetchall()
    # Chunks of about the same length share a batch with little padding.
    rows.sort(key=lambda row: row[-1] - row[-2])
    for start in range(0, len(rows), VECTORS_AT_ONCE):
        batch = rows[start : start + VECTORS_AT_ONCE]
        vectors = encoder.vectors([parse_source(row[1:]).for_models for row in batch])
        for (key, *_), vector in zip(batch, vectors, strict=True):
            scaled = np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8)
            index.execute("INSERT INTO vectors VALUES (?, ?)", [key, bytes(scaled)])
        advance(len(batch))
