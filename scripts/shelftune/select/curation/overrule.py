"""Applying the curation file's rules to passages, and telling which rules did nothing."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from shelftune.errors import UserError
from shelftune.extract.manifest import Document
from shelftune.extract.matter.sections import GUTENBERG
from shelftune.extract.matter.titles import split_label
from shelftune.extract.matter.wordlists import plain_words
from shelftune.select.curation.books import BookNames, NoSuchBook
from shelftune.select.curation.follow import Finder, Stretch, Trace, cut_apart
from shelftune.select.curation.table import FIRST, NO_AUTHOR, Credit, Rule, read_rules
from shelftune.select.curation.traces import former_passages, recall, traces_of
from shelftune.select.passage import REPEAT, TRAIL_SEPARATOR, Passage, whole_id

CURATED = "curation"


class Curation:
    """The rules of the curation file, sorted by the book that they are for."""

    def __init__(self, path: Path, documents: Sequence[Document]) -> None:
        if path.is_dir():
            raise UserError(f"`select.curation` names the folder {path}. Name a CSV file.")
        self.rules, credits, self._problems = read_rules(path) if path.exists() else ([], [], {})
        self._by_book: dict[str | None, list[Rule]] = defaultdict(list)
        self.path = path
        self._bound: set[int] = set()
        """The lines with an id whose book is known, and is still there."""
        self.names = names = BookNames(documents, [r for r in self.rules if r.is_for_whole_book])
        self.credited: set[int] = set()
        """The lines that gave a book its title or author."""
        self.books = self._with_credits(names, credits)
        """The books that extract kept, and the duplicates that a line keeps."""
        self.traces = recall({rule.id for rule in self.rules if rule.id}, documents)
        for rule in self.rules:
            books: set[str] = set()
            try:
                books = names.ids_for(rule) if rule.book else books
            except NoSuchBook as error:
                if not rule.id:  # An id finds its passage in any book.
                    self._problems[rule.number] = str(error)
                    continue
            traced = self._traced(rule, names, books)
            if rule.id and (books or traced):
                self._bound.add(rule.number)
            for book, trace in traced.items():
                self._by_book[book].append(replace(rule, trace=trace))
            for other in books - traced.keys():
                self._by_book[other].append(rule)
            if not books:
                self._by_book[None].append(replace(rule, trace=None))

    def _with_credits(self, names: BookNames, credits: Sequence[Credit]) -> list[Document]:
        """The used books, with the titles and authors that the file gives. The later line wins."""
        books = {str(book.id): book for book in names.used}
        for credit in credits:
            try:
                # Like `study first`, the line holds for every copy, whichever one is kept.
                named = names.ids_for(Rule(credit.number, FIRST, book=credit.book))
            except NoSuchBook as error:
                self._problems[credit.number] = str(error)
                continue
            self.credited.add(credit.number)
            for book in map(books.__getitem__, named):
                author = "" if credit.author == NO_AUTHOR else credit.author or book.author
                books[str(book.id)] = replace(book, title=credit.title or book.title, author=author)
                names.add_title(credit.title, book)
        return list(books.values())

    def _traced(self, rule: Rule, names: BookNames, named: set[str]) -> dict[str, Trace]:
        """The trace of the line's passage in each book that once had it, by the book's id."""
        found: dict[str, Trace] = {}
        for path, trace in self.traces.get(rule.id, {}).items():
            with suppress(NoSuchBook):
                found |= dict.fromkeys(names.ids_for(replace(rule, book=path)), trace)
        return {book: trace for book, trace in found.items() if book in named or not named}

    def refuse_lost(self, matched: set[int]) -> None:
        """Stop if a line's passage cannot be found, since text that it dropped might come back."""
        if lost := sorted(self._bound - matched):
            which = "line" if len(lost) == 1 else "lines"
            raise UserError(
                f"{self.path}, {which} {', '.join(map(str, lost))}: the passage with that id can "
                "no longer be found in its book, whose text has changed. If the file comes from "
                "another working folder, copy that one's .shelftune/ here. Otherwise delete the "
                f"{which}, run again, and look in the report for any text that should still go."
            )
        for rule in self.rules:
            bare = rule.id and not rule.book and rule.id not in self.traces
            if bare and rule.decision == "drop" and rule.number not in matched:
                raise UserError(
                    f"{self.path}, line {rule.number}: no passage has the id {rule.id}, and "
                    "nothing here says what text it dropped, which might now be trained on. If the "
                    "file comes from another working folder, copy that one's .shelftune/ here. "
                    "Otherwise name its book and pages or chapter instead, or delete the line."
                )

    def rules_for(self, document: Document) -> list[Rule]:
        return self._by_book[document.id] + self._by_book[None]

    def idle_lines(self, matched: set[int]) -> dict[int, str]:
        """Why each line that applied to no passage did not."""
        idle = {rule.number: _why_idle(rule) for rule in self.rules if rule.number not in matched}
        return dict(sorted((idle | self._problems).items()))


def follow(
    passages: list[Passage], rules: Sequence[Rule], document: Document
) -> tuple[list[Passage], dict[int, set[str]]]:
    """Find the text of the lines whose id or chapter a new reading of the book has changed.

    Returns the passages, cut where that text ends, and the ids that each such line now means.
    """
    ids = {passage.id for passage in passages}
    lost = {rule.number: [rule.trace] for rule in rules if rule.trace and rule.id not in ids}
    renamed = [r for r in rules if r.chapter and not any(_fits(r, p) for p in passages)]
    for former in former_passages(document) if renamed else ():
        for rule in renamed:
            if under := traces_of(former, {p.id for p in former if _fits(rule, p)}):
                lost[rule.number] = list(under.values())
    if not lost:
        return passages, {}
    finder = Finder(passages)
    found: dict[int, Sequence[Stretch]] = {
        line: [stretch for trace in traces for stretch in finder.find(trace)]
        for line, traces in lost.items()
    }
    # A line that names a passage which is about to be cut means all of its parts.
    cut = {passages[each.passage].id: each.passage for own in found.values() for each in own}
    for rule in rules:
        if (at := cut.get(rule.id)) is not None:
            paragraphs = enumerate(passages[at].paragraphs)
            found[rule.number] = [Stretch(at, each, 0, len(text)) for each, text in paragraphs]
    return cut_apart(passages, found)


def overrule(
    passages: Sequence[Passage], rules: Sequence[Rule], meant: Mapping[int, set[str]] | None = None
) -> set[int]:
    """Apply one book's rules, and return the numbers of those that matched.

    The narrowest rule wins: a passage, then pages, then a chapter, then a book. Of two alike,
    the later wins.
    """
    by_id = defaultdict(list)
    for passage in passages:
        by_id[whole_id(passage.id)].append(passage)
    matched = set()
    for rule in sorted(rules, key=lambda rule: (narrowness(rule), rule.number)):
        if ids := (meant or {}).get(rule.number) or (rule.id and {rule.id}):
            named = [part for each in ids for part in by_id[whole_id(each)]]
        else:
            named = [passage for passage in passages if _fits(rule, passage)]
            if rule.decision == "keep" and rule.chapter and not rule.pages:
                named = without_licence(named)
        for passage in named:
            matched.add(rule.number)
            if rule.decision == FIRST:
                passage.first = True
            elif (
                rule.id
                or rule.decision == "drop"
                or REPEAT not in (passage.reason, passage.overruled)
            ):
                passage.overruled = passage.overruled or passage.reason
                passage.decision, passage.reason = rule.decision, CURATED
                passage.curation_line = rule.number
            else:  # A repeat is kept only by its id.
                passage.forget_curation()
    return matched


def without_licence(chapter: list[Passage]) -> list[Passage]:
    """Leave out a licence that follows the last chapter with no heading between."""
    if all(passage.matter for passage in chapter):
        return chapter
    return [passage for passage in chapter if passage.matter not in (GUTENBERG, "licence")]


def narrowness(rule: Rule) -> int:
    """0 for a book and the depth for a chapter. Pages come above any depth, and an id above all."""
    depth = len(rule.chapter.split(TRAIL_SEPARATOR)) if rule.chapter else 0
    return 1000 if rule.id else 100 * bool(rule.pages or rule.lines) + depth


def _fits(rule: Rule, passage: Passage) -> bool:
    if rule.pages and not any((passage.page or 0) in pages for pages in rule.pages):
        return False
    if rule.lines and not any((passage.line or 0) in lines for lines in rule.lines):
        return False
    if rule.chapter:
        return is_under(passage.chapter, rule.chapter) or is_under(passage.headings, rule.chapter)
    # To keep a whole book is to keep its body, and not its index.
    return not (rule.is_for_whole_book and rule.decision == "keep" and passage.matter)


@lru_cache(maxsize=4096)
def is_under(trail: tuple[str, ...], chapter: str) -> bool:
    """Whether the titles of `chapter` are among those of the trail, in order."""
    titles = iter(TRAIL_SEPARATOR.join(trail).split(TRAIL_SEPARATOR))
    return all(
        any(plain_words(wanted) in names_of(title) for title in titles)
        for wanted in re.split(r"\s+>\s+", chapter)
    )


@lru_cache(maxsize=4096)
def names_of(title: str) -> frozenset[str]:
    """'Chapter 4. Spreads' answers to that, to 'Spreads', to 'Chapter 4' and to '4'."""
    word, number, rest = map(plain_words, split_label(title))
    names = {plain_words(title), rest, f"{number} {rest}"}
    if number:
        names.add(f"{word or 'chapter'} {number}")
        if word not in ("part", "book", "volume"):
            names.add(number)
    return frozenset(names) - {""}


def _why_idle(rule: Rule) -> str:
    if rule.id:
        return f"no passage has the id {rule.id}; its book has gone, or its text has changed"
    book = f"`{rule.book}`" if rule.book else "the library"
    if rule.pages:
        within = f" of `{rule.chapter}`" if rule.chapter else ""
        return f"{book} has no text on those pages{within} (only PDFs have pages)"
    if rule.lines:
        return f"no record of {book} starts on those lines"
    return f"{book} has no chapter `{rule.chapter}`" if rule.chapter else f"{book} has no body text"
