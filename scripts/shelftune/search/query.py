"""Turning a user's message into a search query. Its words are never read as query syntax."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

import snowballstemmer

from shelftune.runtime.files import read_data
from shelftune.text.sentences import UNSPACED

QUERY_CHARS = 1000
"""A longer message is cut to its start and end, where the question usually is."""
ENGLISH_SHARE = 0.1
"""Common words are a third of English prose, and under a twentieth of its neighbours'."""

_WORD = re.compile(r"[^\W_]+")
# Korean has spaces, but it attaches particles to its nouns.
_RUN = re.compile(f"[{UNSPACED}\uac00-\ud7a3]+")
_VOWEL_MARKS = re.compile("[\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]")
_ALEFS = re.compile("[\u0622\u0623\u0625\u0671]")
# The index keeps only letters and digits, so C, C++ and C# would be the same word.
_SIGNED = re.compile(r"(?<=\b[A-Za-z])(\+\+|#)")
_SIGNS = {"++": "plusplus", "#": "sharp"}
_SUBSCRIPT = re.compile(r"(?<=\b[^\W\d_])_\{?(\d+)\}?")
_NAME = re.compile(
    r"\b([A-Z]{2,5})\b|[\"“'‘](\w+)[\"”'’]|(?i:\b(?:a|the|his|my|your|their|last) (will|can)\b)"
    r"|(?<=[a-z] )(Will|Can)\b|(?i:(?:^|\bis )(will|can)\W*$)"
)


@cache
def word_list(name: str) -> frozenset[str]:
    listed = read_data(__file__, "words.yaml")[name]
    return frozenset(listed.split() if isinstance(listed, str) else listed)


def any_listed(*names: str) -> str:
    """A pattern for any entry of these word lists."""
    return f"(?:{'|'.join(sorted(word for name in names for word in word_list(name)))})"


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "


def without_vowel_marks(text: str) -> str:
    """Arabic and Hebrew are mostly typed without them."""
    return _VOWEL_MARKS.sub("", text)


def _folded(text: str) -> str:
    """In a script without spaces, each pair of characters is a word."""
    text = _SUBSCRIPT.sub(r"\1", _SIGNED.sub(lambda sign: _SIGNS[sign[0]], text))
    if text.isascii():
        return text
    text = without_vowel_marks(unicodedata.normalize("NFKC", text))
    return _RUN.sub(_pairs, _ALEFS.sub("\u0627", text))


def _short_names(text: str) -> list[str]:
    """Common words that are used as names, such as CAN or "a will"."""
    names = ("".join(groups).lower() for groups in _NAME.findall(text))
    return [name for name in names if name in word_list("common")]


def indexed(text: str) -> str:
    """Text as FTS5 gets it. A short name also gets a word of its own, which is rare."""
    return " ".join([_folded(text), *(f"{name}0name" for name in _short_names(text))])


def search_words(text: str) -> list[str]:
    """The words as the index has them. Unlike `matching.words`, this keeps their spelling."""
    return _WORD.findall(_folded(text).lower())


def is_english(text: str) -> bool:
    words = [word for word in search_words(text[:100_000]) if word.isalpha()]
    common = sum(word in word_list("common") and len(word) > 1 for word in words)
    return common >= ENGLISH_SHARE * len(words)


def terms(query: str) -> list[str]:
    """The words to search for. A greeting or thanks has none."""
    names = _short_names(query.lower() if query.isupper() and " " in query else query)
    words = dict.fromkeys(search_words(query))
    found = [word for word in words if word in names or word not in word_list("common")]
    return [] if set(found) <= word_list("pleasantries") else found


def terms_in(text: str, wanted: Collection[str]) -> set[str]:
    """Those of `wanted` that the text has, in any form."""
    stem = snowballstemmer.stemmer("english").stemWord
    starts = {term[:2] for term in wanted}
    stems = {stem(word) for word in set(search_words(text)) if word[:2] in starts}
    return {term for term in wanted if stem(term) in stems}


def is_lookup(query: str, text: str) -> bool:
    """Whether the query is only keywords, or asks what a short name is, and the text has them all.

    A reranker is trained on questions, and gives such a match a low score.
    """
    asked = terms(query)
    if set(asked) <= word_list("common"):
        return set(asked) <= set(_short_names(text))
    words = search_words(query)
    # In a script without spaces, the last character of a run is half of a pair.
    wanted = [word for word in words if len(word) > 1 or not _RUN.fullmatch(word)] or words
    if word_list("common").intersection(words):
        return False
    return terms_in(text, wanted) == set(wanted)


def _expression(term: str) -> str:
    """A term in FTS5's syntax. A single ideograph matches every pair that starts with it."""
    if term in word_list("common"):
        return f'"{term}0name" OR "{term}"'
    return f'"{term}"{"*" * bool(_RUN.fullmatch(term) and len(term) == 1)}'


def any_term(wanted: Iterable[str]) -> str:
    return " OR ".join(map(_expression, wanted)) or '""'


def match_expression(query: str) -> str:
    return any_term(terms(query))


def shortened(query: str) -> str:
    # Half of a surrogate pair can come through JSON or a shell, and no tokenizer takes it.
    query = " ".join(query.encode("utf-8", "replace").decode().split())
    half = QUERY_CHARS // 2
    return query if len(query) <= QUERY_CHARS else f"{query[:half]} {query[-half:]}"
