"""Tokenized examples in a file, so that memory does not grow with the dataset."""

import os
from array import array
from collections.abc import Iterable
from typing import IO

import numpy as np

from shelftune.train.examples import Example


class TokenFile:
    """A token is four bytes: its id, with every bit flipped if it is not trained on.

    An example's tokens are followed by those of its `base_view`, if it has one.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ends = array("q", [0])
        self._kinds: list[str] = []

    def _write(self, example: Example | None) -> None:
        stored = np.where(example.trained, example.ids, ~example.ids).tobytes() if example else b""
        self._ends.append(self._ends[-1] + self._file.write(stored))

    def add(self, examples: Iterable[Example]) -> range:
        """Store the examples, and return their numbers."""
        first = len(self._kinds)
        for example in examples:
            self._write(example)
            self._write(example.base_view)
            self._kinds.append(example.kind)
        self._file.flush()
        return range(first, len(self._kinds))

    def __getitem__(self, number: int) -> Example:
        start, middle, stop = self._ends[2 * number : 2 * number + 3]
        stored = np.frombuffer(os.pread(self._file.fileno(), stop - start, start), np.int32)
        ids, trained = np.where(stored < 0, ~stored, stored), stored >= 0
        kind, cut = self._kinds[number], (middle - start) // stored.itemsize
        base_view = Example(kind, ids[cut:], trained[cut:]) if middle < stop else None
        return Example(kind, ids[:cut], trained[:cut], base_view)
