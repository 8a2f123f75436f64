"""Guessing the letters of an unmapped ligature from the words that it occurs in."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from shelftune.extract.pdf.page import TextLine
from shelftune.extract.wordlists import wordlist

LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ft", "tt", "ti", "Th", "st", "ct")
LEAST_SHARE = 0.3
"""Of the words that a glyph stands in, this many must make sense."""

_NAMELESS = re.compile("[\ue000-\uf8ff]")
_WORD = re.compile("(?:[^\\W\\d_]|[\ue000-\uf8ff])+")
_BEGINNINGS = [word.lower() for line in wordlist("ligature_words") for word in line.split()]


def spell_out_ligatures(lines: Sequence[TextLine]) -> None:
    affected = [line for line in lines if not line.text.isascii() and _NAMELESS.search(line.text)]
    words = defaultdict(set)
    for word in {word for line in affected for word in _WORD.findall(line.text.lower())}:
        if len(glyphs := _NAMELESS.findall(word)) == 1 and len(word) > 1:
            words[glyphs[0]].add(word)
    if not words:
        return
    known = set(_WORD.findall(" ".join(line.text for line in lines).lower()))
    spelling = {ord(glyph): _letters(glyph, found, known) for glyph, found in words.items()}
    for line in affected:
        line.text = line.text.translate(spelling)


def _letters(glyph: str, words: set[str], known: set[str]) -> str:
    votes: Counter[str] = Counter()
    for letters in LIGATURES:
        votes[letters] = sum(_makes_sense(word, glyph, letters.lower(), known) for word in words)
    (best, most), (_, next_most) = votes.most_common(2)
    return best if most > next_most and most >= LEAST_SHARE * len(words) else glyph


def _makes_sense(word: str, glyph: str, letters: str, known: set[str]) -> bool:
    spelt, reach = word.replace(glyph, letters), word.index(glyph) + len(letters)
    return spelt in known or any(
        len(each) >= reach and spelt.startswith(each) for each in _BEGINNINGS
    )
