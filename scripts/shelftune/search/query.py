"""Turning a user's message into a search query. Its words are never read as query syntax."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from shelftune.runtime.files import read_data
from shelftune.text.sentences import UNSPACED

QUERY_CHARS = 1000
"""A longer message is cut to its start and end, where the question usually is."""
EARLIER_TURNS = 3
SHORT_TERMS = 2

_WORD = re.compile(r"[^\W_]+")
_RUN = re.compile(f"[{UNSPACED}]+")
# The index keeps only letters and digits, so C, C++ and C# would be the same word.
_SIGNED = re.compile(r"(?<=\b[A-Za-z])(\+\+|#)")
_SIGNS = {"++": "plusplus", "#": "sharp"}


@cache
def word_list(name: str) -> frozenset[str]:
    listed = read_data(__file__, "words.yaml")[name]
    return frozenset(listed.split() if isinstance(listed, str) else listed)


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "


def indexed(text: str) -> str:
    """Text as FTS5 gets it. In a script without spaces, each pair of characters is a word."""
    text = _SIGNED.sub(lambda sign: _SIGNS[sign[0]], text)
    return text if text.isascii() else _RUN.sub(_pairs, unicodedata.normalize("NFKC", text))


def search_words(text: str) -> list[str]:
    """The words as the index has them. Unlike `matching.words`, this keeps their spelling."""
    return _WORD.findall(indexed(text).lower())


def terms(query: str) -> list[str]:
    found = [word for word in dict.fromkeys(search_words(query)) if word not in word_list("common")]
    return [] if set(found) <= word_list("pleasantries") else found


def match_expression(query: str) -> str:
    """The FTS5 query. A single ideograph matches every pair that starts with it."""
    quoted = (
        f'"{term}"{"*" * bool(_RUN.fullmatch(term) and len(term) == 1)}' for term in terms(query)
    )
    return " OR ".join(quoted) or '""'


def shortened(query: str) -> str:
    # Half of a surrogate pair can come through JSON or a shell, and no tokenizer takes it.
    query = " ".join(query.encode("utf-8", "replace").decode().split())
    half = QUERY_CHARS // 2
    return query if len(query) <= QUERY_CHARS else f"{query[:half]} {query[-half:]}"


def _is_follow_up(question: str) -> bool:
    said = search_words(question)
    if not terms(question) and set(said) & word_list("pleasantries"):
        return False
    opens = any(f"{' '.join(said)} ".startswith(f"{opener} ") for opener in word_list("openers"))
    return opens or not terms(question) or bool(set(said) & word_list("pointers"))


def queries(questions: Sequence[str]) -> list[str]:
    """The queries to try, in order, for the user's last message.

    A follow-up is joined to the questions before it. One with enough words of its own is
    first tried alone, as it may only look like a follow-up.
    """
    *earlier, last = questions
    context: list[str] = []
    while earlier and len(context) < EARLIER_TURNS and _is_follow_up([*context, last][0]):
        context.insert(0, earlier.pop())
    joined = [" ".join([*context, last])] if context else []
    alone = [last] if len(terms(last)) > SHORT_TERMS or not context else []
    return [shortened(query) for query in [*alone, *joined] if terms(query)]
