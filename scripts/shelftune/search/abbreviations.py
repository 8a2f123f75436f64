"""Abbreviations that a book defines, so that a question in either form finds both."""

import re
from collections.abc import Iterable, Iterator

from shelftune.search.query import terms, word_list

_SHORT = r"[A-Z][A-Za-z&]{0,4}[A-Z]"
_WORDS = r"(?:[^\W\d_][\w'’]*[ -]){1,8}[^\W\d_][\w'’]*"
_IN_BRACKETS = re.compile(rf"\((?:({_SHORT})s?\)|({_WORDS})\))")
_LAST_WORDS = re.compile(rf"\b{_WORDS}(?=\W{{0,3}}$)")
_LAST_SHORT = re.compile(rf"\b{_SHORT}(?=\W{{0,3}}$)")


def _spells(short: str, long: str) -> bool:
    """Whether the words' initials give the letters. Words such as "of" may be left out."""
    words = re.split("[ -]", long.lower())
    initials = (re.escape(word[0]) + "?" * (word in word_list("common")) for word in words[1:])
    return bool(re.fullmatch(words[0][0] + "".join(initials), short.lower().replace("&", "")))


def defined(text: str) -> Iterator[tuple[str, str]]:
    """The short and long form of each "implied volatility (IV)" or "IV (implied volatility)"."""
    for bracket in _IN_BRACKETS.finditer(text):
        before = text[max(0, bracket.start() - 100) : bracket.start()]
        if (short := bracket[1]) and (words := _LAST_WORDS.search(before)):
            endings = [words[0][word.start() :] for word in re.finditer(r"[^ -]+", words[0])]
            if spelt := [long for long in reversed(endings) if _spells(short, long)]:
                # OTM is "out of the money", and not "of the money".
                yield short, min(spelt, key=lambda long: long.split()[0] in word_list("common"))
        elif bracket[2] and (last := _LAST_SHORT.search(before)) and _spells(last[0], bracket[2]):
            yield last[0], bracket[2]


def with_both_forms(query: str, abbreviations: Iterable[tuple[str, str]]) -> str:
    """The query with the other form, in brackets, after each one that it has."""
    # A query with no capitals may have an abbreviation in small letters.
    lowered = terms(query) if query.islower() else []
    for short, long in abbreviations:
        if short.lower() in query.lower() or long.lower() in query.lower():
            typed = short.lower() if short.lower() in lowered else short
            has_short = re.search(rf"\b{re.escape(typed)}s?\b", query)
            has_long = re.search(rf"\b{re.escape(long)}s?\b", query, re.IGNORECASE)
            if (found := has_short or has_long) and not (has_short and has_long):
                end = found.end()
                query = f"{query[:end]} ({long if has_short else short}){query[end:]}"
    return query
