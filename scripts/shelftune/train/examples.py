"""Rows as token sequences that fit the length limit, with nothing cut off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shelftune.chat.messages import Conversation
from shelftune.chat.rows import Row
from shelftune.chat.tokens import ChatTokenizer

# Nearly all of a call is soon predicted perfectly. Unweighted, the few tokens that decide it, such
# as which value goes to which argument, are drowned by the facts.
WEIGHTS = {"tools": {"cross_entropy": 5.0}}
"""For each kind of example, how much each of the loss's terms counts."""
TAUGHT_WEIGHTS = {"study": {"distillation": 1.0}}
"""The same for an example that has a teacher. Any other kind is held to the base."""
HELD_TO_BASE = {"kl": 2.0}


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    """Where it came from, for the summary."""
    ids: NDArray[np.int32]
    trained: NDArray[np.bool_]
    """Which tokens the loss is taken on. Never the first, which nothing predicts."""
    teacher: "Example | None" = None
    """The same trained tokens as the base is shown them, whose predictions are then the target."""

    @property
    def weights(self) -> dict[str, float]:
        if self.teacher:
            return TAUGHT_WEIGHTS.get(self.kind, HELD_TO_BASE)
        return WEIGHTS.get(self.kind, {"cross_entropy": 1.0})

    def __len__(self) -> int:
        return len(self.ids)


def last_turn(example: Example) -> Example:
    """With the answers before its last one given, and not trained."""
    trained = example.trained.copy()
    trained[: (~trained).nonzero()[0][-1]] = False
    teacher = example.teacher and last_turn(example.teacher)
    return replace(example, trained=trained, teacher=teacher)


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


class Encoder:
    def __init__(self, tokenizer: ChatTokenizer, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit

    def chat(self, kind: str, chat: Conversation, *, finished: bool = True) -> Iterator[Example]:
        """A broken-off answer gets no end token, or the model would learn to break off."""
        sequences = self.tokenizer.conversation(chat.messages, chat.tools)
        for place, (ids, spoken) in enumerate(sequences, 1):
            stop = len(ids) if finished or place < len(sequences) else -1
            yield from split(kind, ids[:stop], spoken[:stop], self.limit, self.limit // 4)

    def taught(
        self, kind: str, chat: Conversation, shown: Conversation, *, finished: bool = True
    ) -> Iterator[Example]:
        """`shown` is what the base sees. A chat that must be cut is learned by its own words."""
        own = list(self.chat(kind, chat, finished=finished))
        seen = list(Encoder(self.tokenizer, 4 * self.limit).chat(kind, shown, finished=finished))
        labels = [[e.ids[e.trained].tolist() for e in examples] for examples in (own, seen)]
        if labels[0] != labels[1]:
            return iter(own)
        return (replace(e, teacher=teacher) for e, teacher in zip(own, seen, strict=True))

    def row(self, kind: str, row: Row) -> Iterator[Example]:
        if "messages" in row:
            return self.chat(kind, Conversation(row["messages"], row.get("tools") or []))
        ids = self.tokenizer.document(row["text"])
        return split(kind, ids, [True] * len(ids), self.limit, max(1, self.limit // 32))
