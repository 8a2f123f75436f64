"""Rows as token sequences that fit the length limit, with nothing cut off."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from struct import Struct
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shelftune.models.chat.messages import Conversation, Message, Tool
from shelftune.models.chat.rows import Row
from shelftune.models.chat.tokens import ChatTokenizer

# Nearly all of a call is soon predicted perfectly. Unweighted, the few tokens that decide it, such
# as which value goes to which argument, count for too little beside the facts.
WEIGHTS = {"tools": {"cross_entropy": 5.0}}
"""For each kind of example, how much each of the loss's terms counts."""
KL_WEIGHTS = {"kl": 2.0}
"""The weights for any example that has `targets`."""
TOP_LOGPROBS = 24
TARGET = np.dtype([("ids", "<i4", TOP_LOGPROBS), ("logprobs", "<f2", TOP_LOGPROBS)])
"""The base's likeliest tokens at one place. The KL term treats all other tokens as one."""


@dataclass(frozen=True, eq=False)
class Example:
    kind: str
    """The kind of row, such as `study` or `tools`. It sets the loss weights."""
    ids: NDArray[np.int32]
    trained: NDArray[np.bool_]
    """Which tokens the loss is taken on. Never the first, which nothing predicts."""
    targets: NDArray[np.void] | None = None
    """A TARGET for each trained token. If set, the loss is the KL divergence from the base."""

    @property
    def weights(self) -> dict[str, float]:
        if self.targets is not None:
            return KL_WEIGHTS
        return WEIGHTS.get(self.kind, {"cross_entropy": 1.0})

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Group:
    """Examples that open with one system prompt and one list of tools."""

    system: list[Message]
    tools: list[Tool]
    examples: list[Example]


def as_targets(top_ids: ArrayLike, top_logprobs: ArrayLike) -> NDArray[np.void]:
    targets = np.empty(len(np.asarray(top_ids)), TARGET)
    targets["ids"], targets["logprobs"] = top_ids, top_logprobs
    return targets


def last_turn(example: Example) -> Example:
    """The same example, with the loss on its last answer only."""
    trained = example.trained.copy()
    trained[: (~trained).nonzero()[0][-1]] = False
    return replace(example, trained=trained)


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

    def chat(self, kind: str, chat: Conversation, *, finished: bool = True) -> list[Example]:
        own: list[Example] = []
        sequences = self.tokenizer.conversation(chat.messages, chat.tools)
        for place, (ids, trained) in enumerate(sequences, 1):
            # A truncated answer gets no end token, or the model would learn to stop early.
            stop = len(ids) if finished or place < len(sequences) else -1
            own += split(kind, ids[:stop], trained[:stop], self.limit, self.limit // 4)
        return own

    def with_questions(self, example: Example, messages: Sequence[Message]) -> Example:
        """The example with the loss on the user's own words too, and on none of the template's."""
        text, trained = "".join(map(chr, example.ids)), example.trained.copy()
        stop = len(text)
        for entry in reversed(messages):
            if entry["role"] == "user":
                # A question ends before the last answer that is left, which may repeat it.
                spoken = example.trained[:stop].nonzero()[0]
                stop = (~example.trained[: spoken[-1]]).nonzero()[0][-1] + 1 if len(spoken) else 0
                own = "".join(map(chr, self.tokenizer.plain(entry["content"])))
                # Its first and last tokens may merge with the template's text.
                words = own if own in text[:stop] else own[1:-1]
                if (start := text.rfind(words, 1, stop)) > 0:
                    trained[start : start + len(words)], stop = True, start
        return replace(example, trained=trained)

    def row(self, kind: str, row: Row) -> Iterable[Example]:
        if "messages" in row:
            return self.chat(kind, Conversation(row["messages"], row.get("tools") or []))
        ids = self.tokenizer.document(row["text"])
        return split(kind, ids, [True] * len(ids), self.limit, max(1, self.limit // 32))


class TokenFile:
    """Examples in a file, each known by its offset, so that memory does not grow with the dataset.

    A token is four bytes: its id, with every bit flipped if it is not trained on.
    """

    _HEADER = Struct("16pII")
    """An example's kind, and the bytes of its tokens and of its targets, which follow."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def add(self, examples: Iterable[Example]) -> list[int]:
        """Store the examples, and return their offsets."""
        offsets = []
        for example in examples:
            offsets.append(self._file.tell())
            tokens = np.where(example.trained, example.ids, ~example.ids).tobytes()
            targets = b"" if example.targets is None else example.targets.tobytes()
            header = self._HEADER.pack(example.kind.encode(), len(tokens), len(targets))
            self._file.write(header + tokens + targets)
        self._file.flush()
        return offsets

    def __getitem__(self, offset: int) -> Example:
        file, header = self._file.fileno(), self._HEADER
        kind, token_bytes, target_bytes = header.unpack(os.pread(file, header.size, offset))
        body = os.pread(file, token_bytes + target_bytes, offset + header.size)
        stored = np.frombuffer(body[:token_bytes], np.int32)
        targets = np.frombuffer(body[token_bytes:], TARGET) if target_bytes else None
        return Example(kind.decode(), np.where(stored < 0, ~stored, stored), stored >= 0, targets)
