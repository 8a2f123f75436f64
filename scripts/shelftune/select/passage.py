"""The record that selection hands to later stages, and how they read it back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from shelftune.models.chat.rows import Row
from shelftune.runtime.files import read_json, read_jsonl

__all__ = ["Passage", "Selection", "read_passages", "selections"]

Decision = Literal["keep", "drop"]
Kind = Literal["book", "record", "code"]

TRAIL_SEPARATOR = " > "
REPEAT = "repeat"
DEBRIS = "debris"
_TUPLES = ("chapter", "page_labels", "headings")
_PART_ID = re.compile(r"[rd]([0-9a-f]{16})")


@dataclass(slots=True)
class Passage:
    """A few paragraphs of one section and one page, or one record: the unit of a decision."""

    id: str
    """A hash of the text, so it is the same after a rename or a rebuild."""
    book: str
    """The file's path in the library."""
    paragraphs: list[str]
    """In Markdown. Headings are `#` lines."""
    chapter: tuple[str, ...] = ()
    """The headings that the passage stands under, outermost first."""
    page: int | None = None
    """The PDF page on which its paragraphs start."""
    line: int | None = None
    """Where a record starts in its file."""
    kind: Kind = "book"
    matter: str | None = None
    """What kind of front or back matter it is, if any."""
    starts_chapter: bool = False
    score: float | None = None
    decision: Decision = "keep"
    reason: str = "body text"
    automatic: Decision = "keep"
    """The decision before curation."""
    curation_line: int | None = None
    row: Row | None = None
    """A record's ready dataset row."""
    first_page: int | None = None
    """The PDF page on which its text begins, if later than `page`: it is part of a long block."""
    last_page: int | None = None
    """The PDF page on which its text ends, if later than `page`."""
    overruled: str | None = None
    """The reason for the automatic decision, if curation has replaced it."""
    first: bool = False
    """Whether curation asks for it to be studied before the rest."""
    page_labels: tuple[str, ...] = ()
    """The printed number of each of `pages`, such as "xii". Empty if the PDF gives none."""
    table_head: str = ""
    """The row of column names, if the passage goes on with a table that began earlier."""
    headings: tuple[str, ...] = ()
    """`chapter` before its corrections, if it differs. A curation line may use either."""

    @property
    def pages(self) -> list[int]:
        """The PDF pages that its text lies on. Empty for a book without pages."""
        if self.page is None:
            return []
        return list(range(self.first_page or self.page, (self.last_page or self.page) + 1))

    @property
    def text(self) -> str:
        return "\n\n".join(self.paragraphs)

    @property
    def chars(self) -> int:
        return sum(map(len, self.paragraphs))

    def decide(self, decision: Decision, reason: str) -> None:
        self.decision = self.automatic = decision
        self.reason = reason

    def forget_curation(self) -> None:
        self.decide(self.automatic, self.overruled or self.reason)
        self.curation_line, self.overruled, self.first = None, None, False

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


def whole_id(passage_id: str) -> str:
    """The id of a passage, given its own or that of the repeats or debris split off from it."""
    return f"p{part[1]}" if (part := _PART_ID.fullmatch(passage_id)) else passage_id


def kept_runs(passages: Iterable[Passage]) -> list[list[Passage]]:
    """The kept prose, cut wherever text was dropped. Repeats and debris leave no gap."""
    prose = (p for p in passages if p.kind == "book" and p.reason not in (REPEAT, DEBRIS))
    return [list(run) for kept, run in groupby(prose, lambda p: p.decision == "keep") if kept]


@dataclass(frozen=True, slots=True)
class Selection:
    """What became of one book: its entry in relevant/manifest.json."""

    path: str
    id: str
    title: str
    paged: bool
    text: str | None
    """The file of its kept text, with repeats and debris, relative to the manifest, if any."""
    passages: str
    """The file of all its passages, kept or not, relative to the manifest."""
    kept: dict[str, int]
    """The number of passages for each reason."""
    dropped: dict[str, int]
    kept_chars: int
    best_score: float | None
    topic_loss: str | None = None
    """If the topic drops much of the book and not all: how much, and from which chapters."""
    author: str = ""
    """Empty if unknown. Several are joined as in "A, B and C"."""


def selections(manifest: Path) -> list[Selection]:
    """Every book that was judged, in an order that depends on contents and not on names."""
    content = read_json(manifest)
    found = [Selection(**entry) for entry in content["documents"] + content["dropped"]]
    return sorted(found, key=lambda selection: (selection.paged, selection.id))


def read_passages(manifest: Path, selection: Selection) -> Iterator[Passage]:
    """All passages of one book, in reading order."""
    for fields in read_jsonl(manifest.parent / selection.passages):
        fields.update((name, tuple(fields.get(name, ()))) for name in _TUPLES)
        yield Passage(**fields)
