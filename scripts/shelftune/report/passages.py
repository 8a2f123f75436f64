"""The chapters and passages of every book, packed for the review page's script."""

import base64
import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shelftune.report.books import book_rows
from shelftune.report.coverage import Studied
from shelftune.runtime.progress import progress
from shelftune.select.curation.chapters import chapters
from shelftune.select.curation.overrule import without_licence
from shelftune.select.curation.table import Rule
from shelftune.select.passage import REPEAT, TRAIL_SEPARATOR, Passage, read_passages, selections
from shelftune.select.report import text_cell

BLOCK_PASSAGES = 1000
"""Passages are packed in blocks, so that neither Python nor the browser holds one huge string."""
KEPT, FIRST, CURATED = 1, 2, 4


def book_cell(path: str) -> str:
    """How the curation file names a book. A row that starts with "# " would be a comment."""
    return text_cell(f"./{path}" if path.startswith("#") else path)


class ReviewContent:
    def __init__(self, manifest: Path, relevant: Path, studied: Studied) -> None:
        selected = {selection.path: selection for selection in selections(relevant)}
        self.books = book_rows(manifest, relevant)
        self.passages = {
            book.path: list(read_passages(relevant, selected[book.path]))
            for book in self.books
            if book.path in selected
        }
        self._chapters = {path: chapters(passages) for path, passages in self.passages.items()}
        self._studied = studied

    def decisions(self, rules: Sequence[Rule] = ()) -> dict[str, Any]:
        """One digit of flags for each passage, and the rules that name a whole book or chapter."""
        flags = (
            KEPT * (p.decision == "keep") + FIRST * p.first + CURATED * bool(p.curation_line)
            for p in chain(*self.passages.values())
        )
        lines = [
            {"book": text_cell(r.book), "chapter": text_cell(r.chapter), "decision": r.decision}
            for r in rules
            if not (r.id or r.pages or r.lines)
        ]
        return {"flags": "".join(map(str, flags)), "lines": lines}

    def packed(self, state: Mapping[str, Any]) -> Iterator[str]:
        """The first block holds the outline and `state`. The others hold the passages."""
        books = [
            {
                "path": path,
                "cell": book_cell(path),
                "chapters": [{"title": c.title, "name": text_cell(c.name)} for c in found],
            }
            for path, found in self._chapters.items()
        ]
        yield _packed({"books": books, "state": state})
        entries, count = self._entries(), sum(map(len, self.passages.values()))
        with progress("Packing passages", count, "passages") as task:
            while block := list(islice(entries, BLOCK_PASSAGES)):
                yield _packed(block)
                task.advance(len(block))

    def _entries(self) -> Iterator[dict[str, Any]]:
        for book, (path, passages) in enumerate(self.passages.items()):
            studied = self._studied.get(path, {})
            entries = [_entry(p) | {"book": book, "studied": studied.get(p.id)} for p in passages]
            for place, chapter in enumerate(self._chapters[path]):
                own = {p.id for p in without_licence([passages[at] for at in chapter.passages])}
                for at in chapter.passages:
                    # 1: keeping its book leaves the passage out. 2: so does keeping its chapter.
                    skipped = bool(passages[at].matter) + (passages[at].id not in own)
                    skipped = 2 if entries[at]["reason"] == REPEAT else skipped
                    entries[at] |= {"chapter": place, "skipped": skipped}
            yield from entries


def _packed(value: object) -> str:
    """Gzipped JSON in base64: half the size, and with no character that means anything in HTML."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return base64.b64encode(gzip.compress(data, 5, mtime=0)).decode()


def _entry(passage: Passage) -> dict[str, Any]:
    place = [TRAIL_SEPARATOR.join(passage.chapter)]
    place += [f"page {passage.page}" if passage.page else ""]
    place += [f"line {passage.line}" if passage.line else ""]
    return {
        "id": passage.id,
        "place": ", ".join(filter(None, place)),
        "reason": passage.overruled or passage.reason,
        "detail": "" if passage.score is None else f"score {passage.score:.2f}",
        "text": passage.text,
    }
