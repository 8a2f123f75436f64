"""Finding the numbers, names and content words of a text."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

import snowballstemmer

from shelftune.runtime.files import read_data
from shelftune.text.sentences import UNSPACED

MARKS = "".join(c for c in map(chr, range(0x590, 0x1800)) if unicodedata.category(c)[0] == "M")
"""Vowel signs, as in Hindi and Arabic. They are part of a word, though they are not letters."""
_LETTER = rf"[^\W\d{UNSPACED}]"
WORD = re.compile(rf"\d+(?:[.,:]\d+)*|[{UNSPACED}]{{1,2}}|{_LETTER}+(?:[{MARKS}]+{_LETTER}*)*")
_SENTENCE_START = re.compile(r"(^|[.!?:\n])[\s\"'“‘(]*$")


def listed(name: str, file: str = "words.yaml") -> Any:
    return read_data(__file__, file)[name]


@cache
def word_set(name: str) -> frozenset[str]:
    return frozenset(listed(name).split())


def words(text: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(text)]


def is_content(word: str) -> bool:
    return word.casefold() not in word_set("common")


@lru_cache(1 << 17)
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))


def stems(text: str) -> set[str]:
    """The stems of the content words."""
    return {stem(word) for word in words(text) if is_content(word)}


def is_number(word: str) -> bool:
    return word[0].isdigit() or word.casefold() in word_set("numbers")


def numbers(text: str) -> set[str]:
    """The numbers in a text, with small ones as digits and without thousands separators."""
    small = dict(zip(listed("numbers").split(), ["0", *map(str, range(2, 21))], strict=False))
    return {small.get(word, word.replace(",", "")) for word in words(text) if is_number(word)}


def names(text: str) -> list[str]:
    """Runs of capitalised words, except a single word whose capital only starts a sentence."""
    runs: list[list[re.Match[str]]] = []
    for found in WORD.finditer(text):
        if found[0][0].isupper() and is_content(found[0]):
            if runs and text[runs[-1][-1].end() : found.start()] in (" ", "-"):
                runs[-1].append(found)
            else:
                runs.append([found])
    return [
        text[run[0].start() : run[-1].end()]
        for run in runs
        if len(run) > 1 or not _SENTENCE_START.search(text[: run[0].start()])
    ]
