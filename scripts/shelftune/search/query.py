"""From what a person wrote to what is searched for. Their words are never query syntax."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from shelftune.sentences import UNSPACED

QUERY_CHARS = 1000
"""Of a longer message, the start and the end are searched for: the question is at one of them."""
EARLIER_TURNS = 3
SHORT_TERMS = 2

_WORD = re.compile(r"[^\W_]+")
_RUN = re.compile(f"[{UNSPACED}]+")
# The index keeps only letters and digits, by which C, C++ and C# would be one word.
_SIGNED = re.compile(r"(?<=\b[A-Za-z])(\+\+|#)")
_SIGNS = {"++": "plusplus", "#": "sharp"}


@cache
def word_list(name: str) -> frozenset[str]:
    listed = yaml.safe_load(Path(__file__).with_name("words.yaml").read_text("utf-8"))[name]
    return frozenset(listed.split() if isinstance(listed, str) else listed)


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "


def indexed(text: str) -> str:
    """As FTS5 is given it. In a script without spaces, each pair of characters is a word."""
    text = _SIGNED.sub(lambda sign: _SIGNS[sign[0]], text)
    return text if text.isascii() else _RUN.sub(_pairs, unicodedata.normalize("NFKC", text))


def words(text: str) -> list[str]:
    return _WORD.findall(indexed(text).lower())


def terms(query: str) -> list[str]:
    found = [word for word in dict.fromkeys(words(query)) if word not in word_list("common")]
    return [] if set(found) <= word_list("pleasantries") else found


def match_expression(query: str) -> str:
    """A lone ideograph is the start of the pairs that it stands in."""
    quoted = (
        f'"{term}"{"*" * bool(_RUN.fullmatch(term) and len(term) == 1)}' for term in terms(query)
    )
    return " OR ".join(quoted) or '""'


def shortened(query: str) -> str:
    # Half of a surrogate pair can come through JSON or a shell, and no tokenizer takes it.
    query = " ".join(query.encode("utf-8", "replace").decode().split())
    half = QUERY_CHARS // 2
    return query if len(query) <= QUERY_CHARS else f"{query[:half]} {query[-half:]}"


def _leans(question: str) -> bool:
    said = words(question)
    if not terms(question) and set(said) & word_list("pleasantries"):
        return False
    opens = any(f"{' '.join(said)} ".startswith(f"{opener} ") for opener in word_list("openers"))
    return opens or not terms(question) or bool(set(said) & word_list("pointers"))


def queries(questions: Sequence[str]) -> list[str]:
    """What to search for, in turn, for the last of a person's messages.

    A follow-up is joined to the questions that it leans on. One with enough words of its own is
    first tried alone, as it may only look like a follow-up.
    """
    *earlier, last = questions
    context: list[str] = []
    while earlier and len(context) < EARLIER_TURNS and _leans(context[0] if context else last):
        context.insert(0, earlier.pop())
    joined = [" ".join([*context, last])] if context else []
    alone = [last] if len(terms(last)) > SHORT_TERMS or not context else []
    return [shortened(query) for query in [*alone, *joined] if terms(query)]
