"""Tokenized examples in a file, so that memory does not grow with the dataset."""

import os
from array import array
from collections.abc import Iterable
from typing import IO

import numpy as np

from shelftune.train.examples import Example


class TokenFile:
    """A token is four bytes: its id, with every bit flipped if it is not trained on."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ends = array("q", [0])
        self._kinds: list[str] = []

    def add(self, examples: Iterable[Example]) -> range:
        """Returns the examples' numbers."""
        first = len(self._kinds)
        for example in examples:
            size = self._file.write(np.where(example.trained, example.ids, ~example.ids).tobytes())
            self._ends.append(self._ends[-1] + size)
            self._kinds.append(example.kind)
        self._file.flush()
        return range(first, len(self._kinds))

    def __getitem__(self, number: int) -> Example:
        start, stop = self._ends[number : number + 2]
        stored = np.frombuffer(os.pread(self._file.fileno(), stop - start, start), np.int32)
        return Example(self._kinds[number], np.where(stored < 0, ~stored, stored), stored >= 0)
