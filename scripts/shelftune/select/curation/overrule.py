"""Applying the curation file's rules to passages, and telling which rules did nothing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from shelftune.errors import UserError
from shelftune.extract.manifest import Document
from shelftune.select.curation.books import NoSuchBook, Shelf
from shelftune.select.curation.table import Rule, read_rules
from shelftune.select.passage import TRAIL_SEPARATOR, Passage
from shelftune.select.titles import split_label
from shelftune.select.wordlists import plain_words

CURATED = "curation"


class Curation:
    """The rules of the curation file, sorted by the book that they are for."""

    def __init__(self, path: Path, documents: Sequence[Document]) -> None:
        if path.is_dir():
            raise UserError(f"`select.curation` names the folder {path}. Name a CSV file.")
        self.rules, self._problems = read_rules(path) if path.exists() else ([], {})
        self._by_book: dict[str | None, list[Rule]] = defaultdict(list)
        shelf = Shelf(documents)
        for rule in self.rules:
            books: set[str] = set()
            try:
                books = shelf.kept_ids(rule.book, bool(rule.pages)) if rule.book else books
            except NoSuchBook as error:
                if not rule.id:  # An id finds its passage in any book.
                    self._problems[rule.number] = str(error)
                    continue
            for book in books or [None]:
                self._by_book[book].append(rule)

    def rules_for(self, document: Document) -> list[Rule]:
        return self._by_book[document.id] + self._by_book[None]

    def idle_lines(self, matched: set[int]) -> dict[int, str]:
        """Why each line that applied to no passage did not."""
        idle = {rule.number: _why_idle(rule) for rule in self.rules if rule.number not in matched}
        return dict(sorted((idle | self._problems).items()))


def overrule(passages: Sequence[Passage], rules: Sequence[Rule]) -> set[int]:
    """Apply one book's rules, and return the numbers of those that matched.

    The narrowest rule wins: a passage, then pages, then a chapter, then a book. Of two alike,
    the later wins.
    """
    by_id = {passage.id: [passage] for passage in passages}
    matched = set()
    for rule in sorted(rules, key=_narrowness):
        for passage in by_id.get(rule.id, ()) if rule.id else passages:
            if _fits(rule, passage):
                matched.add(rule.number)
                passage.decision, passage.reason = rule.decision, CURATED
                passage.curation_line = rule.number
    return matched


def _narrowness(rule: Rule) -> tuple[bool, bool, int, int]:
    depth = len(rule.chapter.split(TRAIL_SEPARATOR)) if rule.chapter else 0
    return bool(rule.id), bool(rule.pages or rule.lines), depth, rule.number


def _fits(rule: Rule, passage: Passage) -> bool:
    if rule.pages and not any((passage.page or 0) in pages for pages in rule.pages):
        return False
    if rule.lines and not any((passage.line or 0) in lines for lines in rule.lines):
        return False
    if rule.chapter:
        return _is_under(passage.chapter, rule.chapter)
    # Who keeps a whole book wants its text, not its index.
    whole_book = not (rule.id or rule.pages or rule.lines)
    return not (whole_book and rule.decision == "keep" and passage.matter)


@lru_cache(maxsize=4096)
def _is_under(trail: tuple[str, ...], chapter: str) -> bool:
    """Whether the titles of `chapter` are among those of the trail, in order."""
    titles = iter(TRAIL_SEPARATOR.join(trail).split(TRAIL_SEPARATOR))
    return all(
        any(_names(plain_words(wanted), title) for title in titles)
        for wanted in re.split(r"\s+>\s+", chapter)
    )


def _names(wanted: str, title: str) -> bool:
    """'Chapter 4. Spreads' answers to that, to 'Spreads', to 'Chapter 4' and to '4'."""
    word, number, rest = map(plain_words, split_label(title))
    names = {plain_words(title), rest, f"{number} {rest}"}
    if number:
        names.add(f"{word or 'chapter'} {number}")
        if word not in ("part", "book", "volume"):
            names.add(number)
    return bool(wanted) and wanted in names


def _why_idle(rule: Rule) -> str:
    if rule.id:
        return f"no passage has the id {rule.id}; its text has changed or its book has gone"
    book = f"`{rule.book}`" if rule.book else "the library"
    if rule.pages:
        within = f" of `{rule.chapter}`" if rule.chapter else ""
        return f"{book} has no text on those pages{within} (only PDFs have pages)"
    if rule.lines:
        return f"no record of {book} starts on those lines"
    return f"{book} has no chapter `{rule.chapter}`" if rule.chapter else f"{book} has no body text"
