"""A passage as it is cited."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shelftune.search.query import without_vowel_marks
from shelftune.search.spans import Span

__all__ = ["Source"]

HEADING = "Sources:"
# Removed before printing, so that a book or a model cannot send escape codes to a terminal.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Source:
    path: str
    """As in manifest.json."""
    title: str
    chapter: str
    """The headings above the passage, outermost first, joined by " > "."""
    pages: tuple[int, ...]
    """PDF page numbers as a viewer counts them, not as printed."""
    id: str
    """As in the curation file."""
    text: str
    line: int | None = None
    """Where a record or a piece of code starts in its file."""
    span: Span = (0, 0)
    """The position in `text` of the sentence that best answers the query."""
    score: float | None = None
    author: str = ""
    page_labels: tuple[str, ...] = ()
    """The printed number of each of `pages`, if the PDF has labels."""
    place: str = ""
    """Where the passage is in a long chapter that has no pages."""
    table_head: str = ""
    """The row of column names, if the passage begins in the middle of a table."""

    @property
    def quote(self) -> str:
        return self.text[slice(*self.span)]

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, [self.author, self.title, self.chapter]))

    @property
    def column_names(self) -> str:
        """The head of the table in which the quote starts. Empty if it starts outside its rows."""
        *earlier, above = self.text[: self.span[0]].split("\n\n")
        if " | " not in self.quote.partition("\n")[0]:
            return ""
        head = (not earlier and self.table_head) or above.partition("\n")[0]
        return head if " | " in head else ""

    @property
    def labelled_quote(self) -> str:
        """The quote, under its column names if it is in a table."""
        return f"{self.column_names}\n{self.quote}".lstrip("\n")

    @property
    def labelled_text(self) -> str:
        return f"{self.table_head}\n{self.text}" if self.table_head else self.text

    @property
    def for_models(self) -> str:
        """The quote as it is embedded and reranked."""
        return without_vowel_marks(f"{self.heading}: {self.labelled_quote}")

    @property
    def citation(self) -> str:
        """Enough for a person to find the place, on one line."""
        pages = ""
        if printed := self.page_labels or self.pages:
            first, last = printed[0], printed[-1]
            pages = f"page {first}" if first == last else f"pages {first}-{last}"
        line = f"line {self.line}" if self.line else ""
        parts = [self.heading, pages, line, self.place]
        return " ".join(f"{', '.join(filter(None, parts))} ({self.path})".split())

    def as_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "title": self.title,
            "author": self.author,
            "chapter": self.chapter,
            "pages": list(self.pages),
            "page_labels": list(self.page_labels),
            "citation": self.citation,
            "line": self.line,
            "id": self.id,
            "text": self.text,
            "quote": self.quote,
            "score": self.score,
        }


def listing(sources: Sequence[Source]) -> str:
    """The list that follows a reply: each source's citation and quotation."""
    lines = [HEADING]
    for number, source in enumerate(sources, 1):
        lines += [f"{number}. {source.citation}", f'   "{" ".join(source.labelled_quote.split())}"']
    return CONTROLS.sub("", "\n".join(lines))
