"""The contents of the study rule's output files. Rows wait on disk, so memory stays flat."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest, scratch_beside
from shelftune.study.mix import PassageRows
from shelftune.study.passages import StudyPassage
from shelftune.study.words import words

SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE rows (line TEXT, fresh TEXT UNIQUE, question TEXT, exchange TEXT);
"""
UNAMBIGUOUS = """
    SELECT line FROM rows WHERE question IS NULL OR question NOT IN (
        SELECT question FROM rows WHERE question IS NOT NULL
        GROUP BY question HAVING COUNT(DISTINCT exchange) > 1
    ) ORDER BY rowid
"""


class Studied:
    """The passages that were studied, and their rows."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database.executescript(SCHEMA).connection
        self.passages: list[StudyPassage] = []
        self.tokens = self._covered = self._stored = 0
        self._rejected, self._kinds = Counter[str](), Counter[str]()

    def add(self, passage: StudyPassage, made: PassageRows, written: bool = False) -> None:
        """A written row is kept once, even if the teacher wrote it on several passages."""
        self.passages.append(passage)
        self.tokens += made.tokens
        self._covered += made.covered
        self._rejected += made.rejected
        for row in made.rows:
            stored = {"id": digest(row), "row": passage.row, **row}
            question = exchange = None
            if "messages" in row and (row["kind"] == "cue" or not written):
                asked, answer = (entry["content"] for entry in row["messages"][:2])
                question, exchange = digest(words(asked)), digest(row["kind"], asked, answer)
            line = json.dumps(stored, ensure_ascii=False)
            fields = line, stored["id"] if written else None, question, exchange
            cursor = self._database.execute("INSERT OR IGNORE INTO rows VALUES (?,?,?,?)", fields)
            self._stored += cursor.rowcount
            self._rejected["repeated"] += 1 - cursor.rowcount

    def questions(self) -> Iterator[str]:
        for (line,) in self._database.execute("SELECT line FROM rows"):
            turns = json.loads(line).get("messages", [])
            yield from (turn["content"] for turn in turns if turn["role"] == "user")

    def rows(self) -> Iterator[Row]:
        """A question that is answered by two different facts would teach neither, so it goes."""
        self._kinds.clear()
        for (line,) in self._database.execute(UNAMBIGUOUS):
            row: Row = json.loads(line)
            self._kinds[row["kind"]] += 1
            yield row

    def coverage(self, found: Sequence[StudyPassage]) -> dict[str, Any]:
        """The figures for study.stats.json, once `rows` has been read."""
        ambiguous = Counter({"fits several sentences": self._stored - self._kinds.total()})
        taken, facts = _facts(self.passages), _facts(found)
        return {
            "tokens": self.tokens,
            "passages": len(found),
            "passages_studied": len(self.passages),
            "sentences": facts.total(),
            "sentences_studied": taken.total(),
            "sentences_covered": self._covered,
            "sentences_by_row": {row: [taken[row], count] for row, count in facts.items()},
            "rows": dict(self._kinds),
            "rejected": dict((self._rejected + ambiguous).most_common()),
        }


def _facts(found: Iterable[StudyPassage]) -> Counter[str]:
    """Count facts by dataset row, not by book, so that renaming a book makes nothing stale."""
    return Counter(passage.row for passage in found for _ in passage.facts)


@contextmanager
def studied_beside(path: Path) -> Iterator[Studied]:
    with scratch_beside(path) as scratch, closing(sqlite3.connect(scratch)) as database:
        yield Studied(database)
