"""Rows as token sequences that fit the length limit, with nothing cut off."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
from numpy.typing import NDArray

from shelftune.models.chat.messages import Conversation
from shelftune.models.chat.rows import Row
from shelftune.models.chat.tokens import ChatTokenizer

# Nearly all of a call is soon predicted perfectly. Unweighted, the few tokens that decide it, such
# as which value goes to which argument, count for too little beside the facts.
WEIGHTS = {"tools": {"cross_entropy": 5.0}}
"""For each kind of example, how much each of the loss's terms counts."""
KL_WEIGHTS = {"kl": 2.0}
"""The weights for any example that has a `base_view`."""


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    """The kind of row, such as `study` or `tools`. It sets the loss weights."""
    ids: NDArray[np.int32]
    trained: NDArray[np.bool_]
    """Which tokens the loss is taken on. Never the first, which nothing predicts."""
    base_view: "Example | None" = None
    """The example as the base is shown it. If set, the base's predictions are the target."""

    @property
    def weights(self) -> dict[str, float]:
        return KL_WEIGHTS if self.base_view else WEIGHTS.get(self.kind, {"cross_entropy": 1.0})

    def __len__(self) -> int:
        return len(self.ids)


def last_turn(example: Example) -> Example:
    """The same example, with the loss on its last answer only."""
    trained = example.trained.copy()
    trained[: (~trained).nonzero()[0][-1]] = False
    base_view = example.base_view and last_turn(example.base_view)
    return replace(example, trained=trained, base_view=base_view)


def split(
    kind: str, ids: Sequence[int], trained: Sequence[bool], limit: int, context: int
) -> Iterator[Example]:
    """Windows of even length, in which each trained token is trained exactly once.

    Each later window starts with `context` tokens of the one before, untrained.
    """
    fresh = max(len(ids) - context, 1)
    windows = -(-fresh // (limit - context))
    for index in range(windows):
        start, stop = fresh * index // windows, fresh * (index + 1) // windows + context
        marks = np.array(trained[start:stop], dtype=np.bool_)
        marks[: context if index else 1] = False
        if marks.any():
            yield Example(kind, np.array(ids[start:stop], dtype=np.int32), marks)


@dataclass(frozen=True)
class Encoder:
    tokenizer: ChatTokenizer
    limit: int

    def chat(
        self,
        kind: str,
        chat: Conversation,
        shown: Conversation | None = None,
        finished: bool = True,
    ) -> list[Example]:
        """If the base is `shown` a chat, its predictions are the target, unless ours is split."""
        own: list[Example] = []
        sequences = self.tokenizer.conversation(chat.messages, chat.tools)
        for place, (ids, trained) in enumerate(sequences, 1):
            # A truncated answer gets no end token, or the model would learn to stop early.
            stop = len(ids) if finished or place < len(sequences) else -1
            own += split(kind, ids[:stop], trained[:stop], self.limit, self.limit // 4)
        if shown is None:
            return own
        seen = replace(self, limit=4 * self.limit).chat(kind, shown, finished=finished)
        labels = [[e.ids[e.trained].tolist() for e in examples] for examples in (own, seen)]
        if labels[0] != labels[1]:
            return own
        return [replace(e, base_view=base_view) for e, base_view in zip(own, seen, strict=True)]

    def row(self, kind: str, row: Row) -> Iterable[Example]:
        if "messages" in row:
            return self.chat(kind, Conversation(row["messages"], row.get("tools") or []))
        ids = self.tokenizer.document(row["text"])
        return split(kind, ids, [True] * len(ids), self.limit, max(1, self.limit // 32))


class TokenFile:
    """Examples in a file, so that memory does not grow with the dataset.

    A token is four bytes: its id, with every bit flipped if it is not trained on.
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
