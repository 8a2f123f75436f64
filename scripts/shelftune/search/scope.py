"""Choosing the chapter or book that a question is about, or saying why none can be chosen."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from shelftune.runtime.progress import counted
from shelftune.search.chapters import Heading, Place, at_place, by_title, chapters, headings
from shelftune.search.index import SearchIndex
from shelftune.search.intent import Intent, intent_of
from shelftune.search.naming import UnknownBook, matching_books
from shelftune.search.source import CONTROLS, Source
from shelftune.search.spans import sentence_spans
from shelftune.select.passage import TRAIL_SEPARATOR

MOST_LISTED = 100
Book = dict[str, Any]


@dataclass(frozen=True)
class Scope:
    """What to answer from. With no task, `scope_of` gives the passages to search for `question`."""

    passages: Sequence[Source] = ()
    """In reading order, or best first once they have been searched."""
    task: str = ""
    """'summary' or 'quiz', for which all the passages are read."""
    name: str = ""
    question: str = ""
    is_certain: bool = True
    """False if no book was named, since "in Chapter 11" may be about bankruptcy."""
    reply: str = ""
    """An answer that needs no model: a list of books or chapters, or why the request is unclear."""

    def sources(self, count: int) -> list[Source]:
        """For a task, passages from the start to the end, at even steps."""
        if not self.task:
            return list(self.passages)
        total = len(self.passages)
        places = dict.fromkeys(total * step // count for step in range(count if total else 0))
        return [with_opening(self.passages[place]) for place in places]


def with_opening(source: Source) -> Source:
    """The source, quoted by its first sentence that does not repeat its heading."""
    spans = sorted(
        sentence_spans(source.text), key=lambda s: source.text[slice(*s)] in source.chapter
    )
    return replace(source, span=spans[0] if spans else (0, 0))


def _name(book: Book) -> str:
    return ", by ".join(filter(None, (book["title"], book["author"])))


def _reply(lead: str, names: Iterable[str]) -> Scope:
    listed = [" ".join(name.split()) for name in names]
    if (more := len(listed) - MOST_LISTED) > 0:
        listed[MOST_LISTED:] = [f"and {more:,} more"]
    return Scope(reply=CONTROLS.sub("", "\n- ".join([lead, *listed])))


def _works(books: Sequence[Book]) -> int:
    """Files whose titles differ only in a bracket, as a course's slides do, are one work."""
    return len({(re.sub(r" \(.*\)$", "", book["title"]), book["author"]) for book in books})


def _contents(lead: str, books: Sequence[Book], index: SearchIndex) -> Scope:
    found = [
        chapter for book in books for chapter in chapters(headings(index.passages(book["path"])))
    ]
    if not found:
        return Scope(reply=f"{lead}The index has no chapter headings for {_name(books[0])}.")
    listed = dict.fromkeys(TRAIL_SEPARATOR.join(chapter.trail) for chapter in found)
    return _reply(f"{lead}The index has these chapters:", listed)


def _at_places(passages: Sequence[Source], places: Sequence[Place]) -> list[Heading]:
    """Each place narrows the one before, as in "chapter 2 of part 1"."""
    among, found = headings(passages), []
    for place in places:
        found = at_place(among, place)
        among = [h for h in among if any(h.trail[:-1][: len(f.trail)] == f.trail for f in found)]
    return found


def _with_loose_title(intent: Intent, index: SearchIndex) -> Intent:
    """Take the words that are left as part of a book's title, as in "the Debian history"."""
    may_be_title = intent.task and (intent.places or intent.groups or " " in intent.subject)
    if intent.subject and (intent.claims_book or may_be_title):
        with suppress(UnknownBook):
            paths = matching_books([intent.subject], index)
            if paths := paths & (intent.paths or paths):
                return replace(intent, groups=(paths,), subject="", claims_book=False)
    return intent


def _of_headings(found: Sequence[Heading], intent: Intent, is_certain: bool = True) -> Scope:
    passages = [passage for heading in found for passage in heading.passages]
    titles = "; ".join(dict.fromkeys(heading.title for heading in found))
    name = f"{passages[0].title}, {titles}"
    return Scope(passages, intent.task, name, intent.question, is_certain)


def _of_chapters(
    intent: Intent, books: list[Book], is_named: bool, index: SearchIndex
) -> Scope | None:
    found = {b["path"]: _at_places(index.passages(b["path"]), intent.places) for b in books}
    having = [book for book in books if found[book["path"]]]
    all_found = [heading for each in found.values() for heading in each]
    wanted = " of ".join(map(str, reversed(intent.places)))
    if not having:
        if not intent.task and not (intent.groups and intent.places[-1].kind == "chapter"):
            return None
        if _works(books) == 1:
            return _contents(f"I cannot find {wanted} in {_name(books[0])}. ", books, index)
        return _reply(f"I cannot find {wanted} in any of these books:", map(_name, books))
    if not intent.task:
        return _of_headings(all_found, intent, is_named)
    if _works(having) > max(1, len(intent.groups)):
        return _reply(f"Which book do you mean? Each of these has {wanted}:", map(_name, having))
    for each in found.values():
        if len(each) > max(1, len(intent.places[-1].numbers)):
            trails = (TRAIL_SEPARATOR.join(heading.trail) for heading in each)
            return _reply(f"There is more than one {wanted}. Which do you mean?", trails)
    return _of_headings(all_found, intent)


def _of_subject(intent: Intent, books: list[Book], index: SearchIndex) -> Scope | None:
    """As in "Summarise Reparation": a subject that is the whole title of exactly one chapter."""
    found = [
        heading
        for book in books
        for heading in by_title(
            chapters(headings(index.passages(book["path"]))), intent.subject, True
        )
    ]
    return _of_headings(found, intent) if len(found) == 1 else None


def scope_of(
    index: SearchIndex,
    question: str,
    earlier: Sequence[str],
    names: Sequence[str],
    search: Callable[[str, Sequence[str], Sequence[str]], list[Source]],
) -> Scope | None:
    """None for an ordinary question. `names` are the books that the user keeps to.

    `search` finds what "that chapter" is, after a question that named none.
    """
    intent = intent_of(question, earlier, index)
    if not (intent.task or intent.places):
        return None
    allowed = matching_books(names, index)
    shelf = [book for book in index.books() if not allowed or book["path"] in allowed]
    if intent.task == "books":
        books = [book for book in shelf if book["path"] in intent.paths] or shelf
        return _reply(f"I can search {counted(len(books), 'book')}:", map(_name, books))
    intent = _with_loose_title(intent, index)
    earlier_paths = intent.earlier_paths & allowed if allowed else intent.earlier_paths
    paths = intent.paths or earlier_paths
    if intent.points_at and earlier and not intent.places and not intent.groups:
        for source in search(earlier[-1], earlier[:-1], names)[:1]:
            paths = frozenset([source.path])
            for chapter in chapters(headings(index.passages(source.path))):
                if intent.points_at == "chapter" and source.id in (p.id for p in chapter.passages):
                    return _of_headings([chapter], intent)
    books = [book for book in shelf if book["path"] in paths or not paths]
    if not books or intent.claims_book:
        is_request = intent.task and (intent.places or not books)
        lead = "I cannot find that book. These can be searched:"
        return _reply(lead, map(_name, shelf)) if is_request else None
    if intent.places and intent.task != "chapters":
        return _of_chapters(intent, books, bool(intent.groups), index)
    if intent.subject:
        return None if intent.task == "chapters" else _of_subject(intent, books, index)
    if _works(books) > max(1, len(intent.groups)):
        return _reply("Which book do you mean?", map(_name, books))
    if intent.task == "chapters" or intent.points_at == "chapter":
        return _contents("" if intent.task == "chapters" else "Which chapter? ", books, index)
    # Sorted so that ch2.pdf comes before ch12.pdf.
    books.sort(key=lambda book: re.sub(r"\d+", lambda n: n[0].zfill(9), book["path"]))
    passages = [passage for book in books for passage in index.passages(book["path"])]
    return Scope(passages, intent.task, "; ".join(book["title"] for book in books))
