"""The word lists in `words/`, and the spelling in which words are compared."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

from shelftune.runtime.files import read_data

_WORD = re.compile(r"[^\W_]+")


def word_lists(name: str) -> dict[str, list[str]]:
    return dict(read_data(__file__, f"words/{name}.toml"))


def plain_words(text: str) -> str:
    """Only the letters and digits, in lower case, with one space between words."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def spellings(lists: Mapping[str, list[str]]) -> dict[str, str]:
    """Map the plain words of each entry to the name of its list."""
    return {plain_words(entry): name for name, entries in lists.items() for entry in entries}


@cache
def any_of(name: str, key: str | None = None) -> re.Pattern[str]:
    """One pattern for a list of patterns, or for all the lists of a file."""
    lists = word_lists(name)
    patterns = lists[key] if key else [pattern for found in lists.values() for pattern in found]
    return re.compile("|".join(patterns))
