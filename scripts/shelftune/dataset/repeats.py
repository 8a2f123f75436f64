"""Finding paragraphs that the dataset already holds, through an index of fingerprints.

Text is compared as its letters and digits alone, so line breaks, hyphens and quotes do not matter,
and Chinese or Japanese needs no word splitting. A fingerprint is a hash of 32 bytes of that:
about seven English words or eleven CJK characters.
"""

import hashlib
import re
import string
import unicodedata
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

WINDOW = 32
SAMPLE_BITS = 4
"""One window in 16 is a fingerprint. Its own bytes choose it, so copies choose the same ones."""
SEEN_SHARE = 0.8
MIN_BYTES = 160
"""A shorter repeat is a refrain, a formula or a stock phrase that its context needs."""

Hashes = NDArray[np.uint64]
Offsets = NDArray[np.intp]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ASCII_MARKS = (string.punctuation + string.whitespace).encode()
_OTHER_MARKS = re.compile("[\u00a0-\u00bf\u2000-\u206f\u2212\u3000-\u303f\u30fb]+")


class Repeats:
    """Shown one book after another, it marks what it has been shown before."""

    def __init__(self) -> None:
        self._runs: list[Hashes] = []

    def mark(self, paragraphs: Sequence[str]) -> list[bool]:
        """Which paragraphs repeat an earlier book closely, or this book word for word.

        Within a book, look-alike paragraphs are meant: one for calls and one for puts, say.
        """
        letters = [_letters(paragraph) for paragraph in paragraphs]
        seen = self._in_earlier_books(letters)
        earlier = set()
        for index, paragraph in enumerate(paragraphs):
            key = hashlib.blake2b(paragraph.encode(), digest_size=16).digest()
            if key in earlier and seen[index] is not None:
                seen[index] = True
            earlier.add(key)
        repeated = [False] * len(paragraphs)
        for maybe, group in groupby(range(len(seen)), lambda index: seen[index] is not False):
            known = [index for index in group if seen[index]] if maybe else []
            if sum(len(letters[index]) for index in known) >= MIN_BYTES:
                repeated[known[0] : known[-1] + 1] = [True] * (known[-1] + 1 - known[0])
        return repeated

    def _in_earlier_books(self, letters: Sequence[bytes]) -> list[bool | None]:
        """None stands for a paragraph too short to tell. Adds the book to the index."""
        stream = b"".join(letters)
        if len(stream) < WINDOW:
            return [None] * len(letters)
        ends = np.cumsum([len(each) for each in letters])
        (windows, hashes), (figures, figure_hashes) = _fingerprints(stream)
        total, found = self._count(windows, hashes, WINDOW, ends)
        all_figures, known_figures = self._count(figures, figure_hashes, 8, ends)
        self._add(np.concatenate([hashes, figure_hashes]))
        # A paragraph with a new figure in it states a new fact.
        same = (found >= SEEN_SHARE * total) & (known_figures == all_figures)
        unknown = same & (total == 0)
        return [
            None if no else yes for yes, no in zip(same.tolist(), unknown.tolist(), strict=True)
        ]

    def _count(
        self, starts: Offsets, hashes: Hashes, width: int, ends: Offsets
    ) -> tuple[Offsets, Offsets]:
        """For each paragraph, the fingerprints wholly inside it, and how many the index has."""
        owners = np.searchsorted(ends, starts, side="right")
        inside = starts + width <= ends[owners]
        order = np.argsort(hashes[inside])  # Sorted look-ups stay in the processor's cache.
        owners, wanted = owners[inside][order], hashes[inside][order]
        found = np.zeros(len(wanted), dtype=bool)
        for run in self._runs:
            found |= run[np.searchsorted(run, wanted).clip(max=len(run) - 1)] == wanted
        size = len(ends)
        return np.bincount(owners, minlength=size), np.bincount(owners[found], minlength=size)

    def _add(self, hashes: Hashes) -> None:
        """Sorted runs of like size are merged, so there are only logarithmically many."""
        hashes.sort()
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort(kind="stable")
        if len(hashes):
            self._runs.append(hashes)


def _letters(text: str) -> bytes:
    if not text.isascii():
        text = _OTHER_MARKS.sub("", unicodedata.normalize("NFKC", text))
    return text.lower().encode().translate(None, _ASCII_MARKS)


def _fingerprints(stream: bytes) -> tuple[tuple[Offsets, Hashes], tuple[Offsets, Hashes]]:
    """The offsets and hashes of the sampled windows, and of the eight bytes up to each digit."""
    eights: Hashes = np.ndarray(len(stream) - 7, "<u8", stream, strides=(1,))
    mixed = eights[: len(stream) - WINDOW + 1] * _MIXER
    windows = np.flatnonzero(mixed < np.uint64(1 << (64 - SAMPLE_BITS)))
    hashes = mixed[windows]
    for offset in range(8, WINDOW, 8):
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ eights[windows + offset]) * _MIXER
    figures = np.flatnonzero(np.frombuffer(stream, np.uint8, offset=7) - np.uint8(ord("0")) < 10)
    return (windows, hashes), (figures, eights[figures])
