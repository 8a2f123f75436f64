"""Finding the paragraphs that say the same as earlier text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from shelftune.extract.shelf.wording import WINDOW, fingerprints, letters
from shelftune.text.sentences import SENTENCE_END

MIN_BYTES = 200
"""About 160 letters. A shorter repeat is a refrain, a formula or a stock phrase."""
ONE_IN = 16
MOST_TRIED = 64
"""Earlier places that are tried for one paragraph. This bounds the work on formulaic text."""


def find_repeats(paragraphs: Sequence[str]) -> list[bool]:
    """Whether each paragraph repeats whole sentences that come before it.

    A short paragraph is a repeat only together with its neighbours.
    """
    stream = _Stream(paragraphs)
    repeated = [False] * len(paragraphs)
    for first in range(len(paragraphs)):
        if not repeated[first] or not all(repeated[first : first + 2]):
            end = stream.end_of_repeat(first)
            repeated[first:end] = [True] * (end - first)
    return repeated


def _letters(paragraph: str) -> bytes:
    """In a listing, case and punctuation matter."""
    return "".join(paragraph.split()).encode() if "```" in paragraph else letters(paragraph)


class _Stream:
    """The letters of all paragraphs end to end, with an index of their fingerprints."""

    def __init__(self, paragraphs: Sequence[str]) -> None:
        self._paragraphs = paragraphs
        parts = [_letters(paragraph) for paragraph in paragraphs]
        self._starts = [0, *accumulate(map(len, parts))]
        self._text = b"".join(parts)
        self._offsets, self._hashes = fingerprints(self._text, ONE_IN)
        order = np.argsort(self._hashes, kind="stable")
        self._sorted_offsets, self._sorted_hashes = self._offsets[order], self._hashes[order]
        # How often each fingerprint has occurred before.
        self._seen = np.empty_like(order)
        self._seen[order] = np.arange(len(order)) - self._sorted_hashes.searchsorted(
            self._sorted_hashes
        )

    def end_of_repeat(self, first: int) -> int:
        """The end of the run of repeated paragraphs from `first`, or `first` if there is none."""
        start = self._starts[first]
        least = bisect_left(self._starts, start + MIN_BYTES)
        if least == len(self._starts):
            return first
        low, high = self._offsets.searchsorted([start, self._starts[least] - WINDOW + 1])
        if low == high:
            return first
        rarest = low + self._seen[low:high].argmin()
        found = self._sorted_hashes.searchsorted(self._hashes[rarest])
        places = self._sorted_offsets[found : found + min(self._seen[rarest], MOST_TRIED)]
        for shift in (self._offsets[rarest] - places).tolist():
            if (end := self._end_of_match(first, shift)) >= least:
                return end
        return first

    def _end_of_match(self, first: int, shift: int) -> int:
        """How far the paragraphs from `first` equal the sentences `shift` bytes earlier."""
        starts, end = self._starts, first
        if shift > starts[first]:
            return first
        while end < len(self._paragraphs) and starts[end + 1] - shift <= starts[first]:
            if not self._text.startswith(
                self._text[starts[end] : starts[end + 1]], starts[end] - shift
            ):
                break
            end += 1
        # "Exercise early." does not repeat "Never exercise early."
        while end > first and not self._is_sentence_edge(starts[end] - shift):
            end -= 1
        return end if end > first and self._is_sentence_edge(starts[first] - shift) else first

    def _is_sentence_edge(self, offset: int) -> bool:
        at = bisect_right(self._starts, offset) - 1
        text = self._paragraphs[at]
        cuts = pairwise([0, *(end.end() for end in SENTENCE_END.finditer(text)), len(text)])
        sizes = (len(_letters(text[start:end])) for start, end in cuts)
        return offset in accumulate(sizes, initial=self._starts[at])
