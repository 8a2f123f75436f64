"""The books and their passages, as both pages show them."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shelftune.extract.book import WARNING
from shelftune.extract.manifest import Document, read_documents
from shelftune.files import read_json
from shelftune.progress import progress
from shelftune.report.coverage import Studied
from shelftune.report.curation import book_cell, curation_table, decisions
from shelftune.select.curation.chapters import Chapter, chapters
from shelftune.select.curation.overrule import narrowness, without_licence
from shelftune.select.curation.table import Rule, read_rules
from shelftune.select.passage import TRAIL_SEPARATOR, Passage, Selection, read_passages, selections
from shelftune.select.report import text_cell

BLOCK_PASSAGES = 1000
"""Passages are packed in blocks, so that neither we nor the browser hold them as one string."""
FATES = ("used", "nothing kept", "rejected", "duplicate")


@dataclass(frozen=True)
class BookFate:
    path: str
    title: str
    fate: str
    why: str
    notes: list[str]
    kept: int = 0
    passages: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shelf:
    books: list[BookFate]
    judged: list[Selection]
    relevant: Path
    curation: Path
    idle_curation: list[dict[str, Any]]
    """The lines of the curation file that match nothing."""
    contents: dict[str, list[Passage]]
    """The passages of each judged book, by its path."""
    studied: Studied

    @property
    def kept(self) -> int:
        return sum(book.kept for book in self.books)

    @property
    def passages(self) -> int:
        return sum(book.passages for book in self.books)

    @property
    def fates(self) -> Counter[str]:
        return Counter(book.fate for book in self.books)

    @property
    def warned(self) -> int:
        return sum(bool(book.warnings) for book in self.books)

    @property
    def troubles(self) -> list[tuple[BookFate, str]]:
        """Why each rejected file was, and then the warnings."""
        rejected = [(book, book.why) for book in self.books if book.fate == "rejected"]
        return rejected + [(book, text) for book in self.books for text in book.warnings]

    @cached_property
    def _chapters(self) -> dict[str, list[Chapter]]:
        return {path: chapters(passages) for path, passages in self.contents.items()}

    @cached_property
    def _rules(self) -> list[Rule]:
        file = self.curation.expanduser()
        return read_rules(file)[0] if file.is_file() else []

    def packed_setup(self, state: Mapping[str, Any] | None = None) -> str:
        """`state` is a server's. A page without one must write the curation file by itself."""
        books = [
            {"path": path, "cell": book_cell(path), "chapters": list(map(_outline, found))}
            for path, found in self._chapters.items()
        ]
        setup = {"books": books, "filename": self.curation.name, "state": state}
        if state is None:
            built = decisions(chain(*self.contents.values()), self._rules)
            setup["state"] = built | {"idle": self.idle_curation}
            setup["curation"] = curation_table(self.curation.expanduser())
        return _packed(setup)

    def _entries(self, narrowness_of: Mapping[int | None, int]) -> Iterator[dict[str, Any]]:
        for number, (path, passages) in enumerate(self.contents.items()):
            studied = self.studied.get(path, {})
            entries = [
                _entry(number, passage)
                | {
                    "narrowness": narrowness_of.get(passage.curation_line, 0),
                    "studied": studied.get(passage.id),
                }
                for passage in passages
            ]
            for place, chapter in enumerate(self._chapters[path]):
                own = {p.id for p in without_licence([passages[at] for at in chapter.passages])}
                for at in chapter.passages:
                    # `keep` passes it by: 1 if that is said of its book, 2 also of its chapter.
                    spared = bool(passages[at].matter) + (passages[at].id not in own)
                    entries[at] |= {"chapter": place, "spared": spared}
            yield from entries

    def packed_passages(self, served: bool = False) -> Iterator[str]:
        entries = self._entries({} if served else {r.number: narrowness(r) for r in self._rules})
        with progress("Packing passages", self.passages, "passages") as task:
            while block := list(islice(entries, BLOCK_PASSAGES)):
                yield _packed(block)
                task.advance(len(block))


def _packed(value: object) -> str:
    """Gzipped JSON in base64: half the size, and with no character that means anything in HTML."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return base64.b64encode(gzip.compress(data, 5, mtime=0)).decode()


def _entry(book: int, passage: Passage) -> dict[str, Any]:
    place = [TRAIL_SEPARATOR.join(passage.chapter)]
    place += [f"page {passage.page}" if passage.page else ""]
    place += [f"line {passage.line}" if passage.line else ""]
    return {
        "id": passage.id,
        "book": book,
        "place": ", ".join(filter(None, place)),
        "reason": passage.overruled or passage.reason,
        "detail": _score(passage.score),
        "text": passage.text,
    }


def _outline(chapter: Chapter) -> dict[str, Any]:
    return {
        "title": chapter.title or "Text with no heading",
        "name": text_cell(chapter.name),
        "narrowness": narrowness(Rule(0, "keep", chapter=chapter.name)),
    }


def _score(score: float | None) -> str:
    return "" if score is None else f"score {score:.2f}"


def _by_reason(verb: str, counts: dict[str, int]) -> str:
    listing = ", ".join(f"{reason} {count:,}" for reason, count in Counter(counts).most_common())
    return f"{verb}: {listing}." if listing else ""


def _fate(document: Document, selection: Selection | None) -> BookFate:
    path, title = document.path, document.title
    notes = [note for note in document.notes if not note.startswith(WARNING)]
    if selection is None:
        copy = f"{document.duplicate_of} is read instead." if document.duplicate_of else ""
        reason = (document.reason or "").rstrip(".")
        why = f"{reason[0].upper()}{reason[1:]}." if reason else ""
        if not document.duplicate_of or document.duplicate_of not in why:
            why = f"{why} {copy}".strip()
        return BookFate(path, title, document.status, why, notes)
    kept, dropped = sum(selection.kept.values()), sum(selection.dropped.values())
    why = f"{_by_reason('Kept', selection.kept)} {_by_reason('Dropped', selection.dropped)}".strip()
    warnings = tuple(filter(None, [*document.warnings, selection.topic_loss]))
    fate = "used" if kept else "nothing kept"
    return BookFate(path, title, fate, why, notes, kept, kept + dropped, warnings)


def read_shelf(
    manifest: Path, relevant: Path, curation: Path, studied: Studied | None = None
) -> Shelf:
    judged = {selection.path: selection for selection in selections(relevant)}
    books = [_fate(document, judged.get(document.path)) for document in read_documents(manifest)]
    books.sort(key=lambda book: (FATES.index(book.fate), not book.warnings, book.path.casefold()))
    in_order = [judged[book.path] for book in books if book.path in judged]
    contents = {book.path: list(read_passages(relevant, book)) for book in in_order}
    idle = read_json(relevant)["unmatched_curation"]
    return Shelf(books, in_order, relevant, curation, idle, contents, studied or {})
