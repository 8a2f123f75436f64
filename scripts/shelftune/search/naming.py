"""Choosing books by name: those that a question names, and those that the user lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from shelftune.errors import UserError
from shelftune.search.index import SearchIndex
from shelftune.search.query import any_listed, search_words, terms, word_list

MOST_LISTED = 10
_SUBTITLE = re.compile(r"[:;(]|\s[-–—]\s")
_AUTHORS = re.compile(r";|&|\band\b|(?<=\w\s)(\w+),(?=\s\S+\s\S)")
_NAME_WORD = re.compile(r"[^\W\d_]{2,}")


class UnknownBook(UserError):
    pass


@dataclass(frozen=True)
class Named:
    groups: tuple[frozenset[str], ...]
    """For each name in the question, the paths of its books."""
    rest: str
    """The question without the names, which the passages themselves would not have."""
    by_author: bool = False
    """A title may be meant as a subject, as in "in Lombard Street". An author is not."""


def matching_books(names: Sequence[str], index: SearchIndex) -> frozenset[str]:
    """The paths for each name: a whole path or title, or else words of a title, author or path."""
    books, paths = index.books(), set[str]()
    for name in names:
        wanted = search_words(name)
        found = (
            [book for book in books if name == book["path"]]
            or [book for book in books if wanted == search_words(book["title"])]
            or [
                book
                for book in books
                if wanted and {*wanted} <= {*search_words("{title} {author} {path}".format(**book))}
            ]
        )
        if not found:
            titles = sorted({book["title"] for book in books})
            listed = "; ".join(titles[:MOST_LISTED] + ["..."] * (len(titles) > MOST_LISTED))
            raise UnknownBook(
                f'No book matches "{name}". Give words of its title, author or path. '
                f"The books are: {listed}"
            )
        paths.update(book["path"] for book in found)
    return frozenset(paths)


def _people(path: str, title: str, author: str) -> Iterator[list[str]]:
    """Each author's names, surname last. A file or folder is often named after the author too."""
    for person in _AUTHORS.sub(r"\1;", author).split(";"):
        surname, _, given = re.sub(r"\(.*?\)|\b[JS]r\b", "", person).partition(",")
        if words := _NAME_WORD.findall(f"{given} {surname}"):
            yield words
    for part in PurePosixPath(path).parts:
        if (first := _NAME_WORD.match(part)) and first[0].lower() not in search_words(title):
            yield [first[0]]


def _names(index: SearchIndex, said: set[str]) -> dict[tuple[str, bool], set[str]]:
    """For the pattern of each name that may be in `said`, and whether it is a person: its books."""
    names = defaultdict(set)
    for book in index.books():
        for title in {book["title"], _SUBTITLE.split(book["title"])[0]}:
            words = re.findall(r"\w+", re.sub(r"^((on|the|an?) )+", "", title.lower()))
            if terms(title) and said.issuperset(words):
                names[r"\W+".join(words), False].add(book["path"])
        for *given, surname in _people(book["path"], book["title"], book["author"]):
            if surname.lower() in said and terms(surname.lower()):
                names[surname.lower(), True].add(book["path"])
                if given:
                    full = rf"(?:(?:{'|'.join(given)}|\w\.)\s*)+{surname}"
                    names[full.lower(), True].add(book["path"])
    return names


def _is_book(mention: re.Match[str], is_person: bool, index: SearchIndex) -> bool:
    """Whether the name stands for a book, and is not what the question is about."""
    name, before = mention["name"], mention.string[: mention.start()]
    if mention["kind"] or mention["quote"] or (mention["lead"] or "").lower() == "according to":
        return True
    if (name.islower() or not before + (mention["lead"] or "")) and index.has_phrase(name.lower()):
        return False
    if is_person:
        return not mention["the"] and not re.search(r"\b(about|mentions?|thinks? of) $", before)
    reports = bool(word_list("reporting").intersection(search_words(mention.string)))
    return " " in name and not mention["the"] and (bool(mention["lead"]) or reports)


def named_books(question: str, index: SearchIndex, any_title: bool = False) -> Named:
    """The books that a question names by author, title or file name.

    With `any_title`, a title counts wherever it stands, as in "Summarise Lombard Street".
    """
    groups, by_author = {}, False
    names = _names(index, set(re.findall(r"\w+", question.lower())))
    for name, is_person in sorted(names, key=lambda key: -len(key[0])):
        pattern = (
            rf"(?<![\w-])(?:(?P<lead>{any_listed('before_a_book')}) )?(?P<quote>[\"“*])?"
            rf"(?P<the>(?:on )?the |an? )?(?P<name>{name})(?![\w-])(?:['’]s?)?[\"”*]?"
            rf"(?P<kind> {any_listed('kinds_of_book')}\b)?(?: only\b| alone\b)?,?"
        )
        for mention in re.finditer(pattern, question, re.IGNORECASE):
            if (any_title and not is_person) or _is_book(mention, is_person, index):
                groups[mention.start()] = frozenset(names[name, is_person])
                by_author |= is_person
                question = question.replace(mention[0], "\0" * len(mention[0]), 1)
    # "What does X say about panics?" and "Compare X and Y on panics" are searches for panics.
    opening = rf"^(?:{any_listed('common', 'reporting', 'comparing')}\b|[\0 .])*\0"
    says = rf"(?: {any_listed('reporting', 'comparing')}\b)+(?: (?:about|of|on|that|by)\b)?"
    frame = rf"{opening}(?:{says}| on\b)(?: the\b)?"
    rest = re.sub(rf"{frame}|\0[\0 ]*(?:(?:and|with) \0+)?", " ", question, flags=re.IGNORECASE)
    in_order = dict.fromkeys(groups[place] for place in sorted(groups))
    return Named(tuple(in_order), " ".join(rest.split()), by_author)
