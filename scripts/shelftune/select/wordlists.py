"""Reading the word lists in `words/`, and the spelling in which words are compared."""

import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path

_WORD = re.compile(r"[^\W_]+")


@cache
def word_lists(name: str) -> dict[str, list[str]]:
    return tomllib.loads((Path(__file__).parent / "words" / f"{name}.toml").read_text("utf-8"))


def plain_words(text: str) -> str:
    """Only the letters and digits, in small letters, with one space between words."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


@cache
def spellings(name: str) -> dict[str, str]:
    """The list that each entry is in, by the entry's plain words."""
    return {plain_words(entry): key for key, found in word_lists(name).items() for entry in found}


@cache
def any_of(name: str, key: str | None = None) -> re.Pattern[str]:
    """One pattern for a list of patterns, or for all the lists of a file."""
    lists = word_lists(name)
    patterns = lists[key] if key else [pattern for found in lists.values() for pattern in found]
    return re.compile("|".join(patterns))
