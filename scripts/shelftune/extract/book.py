"""The records that extraction hands to later stages."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Literal

from shelftune.models.chat.rows import Row

__all__ = ["Block", "Book", "Record"]

BlockKind = Literal["heading", "paragraph", "list", "table", "code"]

WARNING = "Warning: "
"""Opens a note which says that text may be missing or wrong."""


@dataclass(frozen=True, slots=True)
class Block:
    """One heading, paragraph, list, table or listing, in reading order."""

    text: str
    kind: BlockKind = "paragraph"
    level: int = 0
    """A heading's depth, from 1."""
    page: int | None = None
    """The PDF page on which the block starts, counted from 1."""
    outline: tuple[str, ...] = ()
    """The bookmarks or navigation entries that the block falls under, outermost first."""
    semantics: tuple[str, ...] = ()
    """What the publisher's markup calls the enclosing parts, in EPUB's words: toc, preface..."""
    last_page: int | None = None
    """The PDF page on which it ends, if that is a later one."""
    turns: tuple[int, ...] = ()
    """About where in `text` each page after the first begins."""
    guessed: bool = False
    """Whether it is a heading only by its look, with no markup that says so."""

    def page_at(self, offset: int) -> int | None:
        """The PDF page on which this character of `text` lies."""
        return self.page and self.page + bisect_right(self.turns, offset)


@dataclass(frozen=True, slots=True)
class Record:
    """A ready row from a records file or source code: `text`, or `messages` with `tools`."""

    row: Row
    line: int


@dataclass(slots=True)
class Book:
    """One file of the library. Prose has blocks; records and code have records."""

    title: str
    kind: Literal["prose", "records", "code"] = "prose"
    blocks: list[Block] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the user should know about the reading, such as pages that were left out."""
    ocr_pages: int = 0
    author: str = ""
    page_labels: list[str] = field(default_factory=list)
    """The printed number of each page of a PDF, such as "xii". Empty if the PDF gives none."""
