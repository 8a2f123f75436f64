"""The chapters and passages of every book, packed for the review page's script."""

import base64
import gzip
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from shelftune.report.books import book_rows
from shelftune.report.coverage import Studied
from shelftune.runtime.progress import progress
from shelftune.select.curation.chapters import chapters
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.overrule import without_licence
from shelftune.select.passage import REPEAT, TRAIL_SEPARATOR, Passage, read_passages, selections
from shelftune.select.report import text_cell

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
        self._studied = studied

    def decisions(self, lines: Iterable[CurationLine] = ()) -> dict[str, Any]:
        """One digit of flags for each passage, and the lines that name a whole book or chapter."""
        flags = (
            KEPT * (p.decision == "keep") + FIRST * p.first + CURATED * bool(p.curation_line)
            for p in chain(*self.passages.values())
        )
        wide = [vars(line) for line in lines if not line.id]
        return {"flags": "".join(map(str, flags)), "lines": wide}

    def packed(self) -> Iterator[str]:
        """Each book as gzipped JSON in base64: half the size, and safe to put in HTML."""
        with progress("Packing passages", len(self.passages), "files") as task:
            for path in self.passages:
                data = json.dumps(self._book(path), ensure_ascii=False).encode(errors="replace")
                yield base64.b64encode(gzip.compress(data, 5, mtime=0)).decode()
                task.advance()

    def _book(self, path: str) -> dict[str, Any]:
        passages, found = self.passages[path], chapters(self.passages[path])
        own = {p.id for c in found for p in without_licence([passages[at] for at in c.passages])}
        entries = [_entry(p, p.id in own, self._studied.get((path, p.id))) for p in passages]
        outline = [{"title": c.title, "name": text_cell(c.name), "at": c.passages} for c in found]
        return {"title": path, "cell": book_cell(path), "chapters": outline, "passages": entries}


def _entry(passage: Passage, in_chapter: bool, studied: float | None) -> dict[str, Any]:
    place = [TRAIL_SEPARATOR.join(passage.chapter)]
    place += [f"page {passage.page}" if passage.page else ""]
    place += [f"line {passage.line}" if passage.line else ""]
    reason = passage.overruled or passage.reason
    return {
        "id": passage.id,
        "place": ", ".join(filter(None, place)),
        "reason": reason,
        "detail": "" if passage.score is None else f"score {passage.score:.2f}",
        "text": passage.text,
        "studied": studied,
        "keptWithBook": reason != REPEAT and not passage.matter,
        "keptWithChapter": reason != REPEAT and in_chapter,
    }
