"""How much of each book was studied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shelftune.runtime.progress import share

Studied = Mapping[tuple[str, str], float]
"""Maps a book's path and a passage's id to the share of its dataset row that was studied."""


@dataclass(frozen=True)
class Coverage:
    book: str
    studied: int
    sentences: int

    def __str__(self) -> str:
        return f"{share(self.studied, self.sentences)} of {self.sentences:,} sentences"


def coverage_by_book(
    books: Sequence[Mapping[str, Any]], study: Mapping[str, Any]
) -> list[Coverage]:
    """From dataset.stats.json's books and study.stats.json, least studied first."""
    by_row = study.get("sentences_by_row", {})
    found = []
    for book in books:
        if counts := [by_row[row] for row in book["rows"] if row in by_row]:
            found.append(Coverage(book["path"], *map(sum, zip(*counts, strict=True))))
    return sorted(found, key=lambda each: (each.studied / each.sentences, each.book))


def studied_by_passage(books: Sequence[Mapping[str, Any]], study: Mapping[str, Any]) -> Studied:
    """Study counts by dataset row, so a passage gets the share of the row in which it starts."""
    by_row = study.get("sentences_by_row", {})
    return {
        (book["path"], passage): round(by_row[row][0] / (by_row[row][1] or 1), 4)
        for book in books
        for passage, row in book.get("row_of", {}).items()
        if row in by_row
    }
