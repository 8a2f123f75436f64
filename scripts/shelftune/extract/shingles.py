"""A book's wording as a sample of hashes, which any format of it shares."""

import re
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shelftune.extract.wordlists import wordlist
from shelftune.sentences import UNSPACED

Hashes = NDArray[np.uint64]

WORDS = 5
ONE_IN = 8
"""Sampled by hash value, so that a chapter's sample lies within its book's, unlike MinHash's."""

_MIX = np.uint64(0x9E3779B97F4A7C15)
_ASCII_MARKS = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_OTHER_MARKS = re.compile(r"[^\x00-\x7f\w]")
# Where spaces do not divide words, each character counts as one.
_UNSPACED = re.compile(f"[{UNSPACED}]+")
_LICENCES = [re.compile(pattern.encode()) for pattern in wordlist("licences")]


@dataclass(frozen=True, slots=True)
class Wording:
    hashes: Hashes
    """Sorted and distinct."""
    variety: float
    """Distinct words for the book's length. Misread, split and glued words raise it."""


def wording_of(text: str) -> Wording:
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", _OTHER_MARKS.sub(" ", text))
    plain = b" ".join(text.lower().encode().translate(_ASCII_MARKS).split())
    for licence in _LICENCES:
        plain = licence.sub(b"", plain) or plain
    words = np.fromiter(map(zlib.crc32, plain.split()), np.uint64)
    count = max(0, len(words) - WORDS + 1)
    hashes = np.zeros(count, np.uint64)
    for offset in range(WORDS):
        hashes = (hashes ^ words[offset : offset + count]) * _MIX
        hashes ^= hashes >> np.uint64(32)
    sample = _distinct(hashes[hashes % np.uint64(ONE_IN) == 0])
    # A vocabulary grows about as the square root of a text's length.
    return Wording(sample, len(_distinct(words)) / max(1, len(words)) ** 0.5)


def _distinct(values: Hashes) -> Hashes:
    """As `np.unique`, which hashes and is several times slower than sorting."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered
