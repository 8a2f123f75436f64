"""The ways of studying a passage at a fixed price. A new way is a file beside this, and a row."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from shelftune.chat.messages import message
from shelftune.chat.rows import Row
from shelftune.chat.tokens import ChatTokenizer
from shelftune.files import digest
from shelftune.study.methods import cues, exchanges, masked
from shelftune.study.passages import Passage
from shelftune.study.rows import PassageRows

ROWS: dict[str, Callable[[Passage, PassageRows, Random], Iterator[Row]]] = {
    "questions": exchanges.rows,
    "masked": masked.rows,
    "cues": cues.rows,
}
"""For each of `study.methods`, rows from a passage and from what the teacher wrote on it."""


@dataclass(frozen=True)
class Mix:
    methods: Sequence[str]
    ratio: float
    tokenizer: ChatTokenizer

    @cached_property
    def _turn_tokens(self) -> int:
        """What the chat format adds to an exchange. A step's rows share the opening before it."""
        exchange = [message("user", "a"), message("assistant", "a")]
        one, two = (len(self.tokenizer.conversation(exchange * n)[-1][0]) for n in (1, 2))
        return two - one - 2

    def tokens(self, row: Row) -> int:
        texts = [entry["content"] for entry in row.get("messages", [])] or [row["text"]]
        frames = self._turn_tokens * (len(texts) // 2) or 1
        return sum(len(self.tokenizer.plain(text)) for text in texts) + frames

    def price(self, passage: Passage) -> int:
        return int(self.ratio * len(self.tokenizer.plain(passage.text)))

    def _offered(self, passage: Passage, written: PassageRows) -> Iterator[tuple[Row, int]]:
        """The method that has spent least goes next. When all have run out, they begin again."""
        rng = Random(digest(passage.text, "mix"))
        while True:
            streams = {name: ROWS[name](passage, written, rng) for name in self.methods}
            spent = dict.fromkeys(streams, 0)
            while streams:
                name = min(streams, key=spent.__getitem__)
                if row := next(streams[name], None):
                    spent[name] += (tokens := self.tokens(row))
                    yield row, tokens
                else:
                    del streams[name]
            if not any(spent.values()):
                return

    def rows(self, passage: Passage, written: PassageRows, most: float = math.inf) -> list[Row]:
        """The passage itself, and as many rows as its price pays for, within `most` tokens."""
        titled = f"{passage.heading}\n\n{passage.text}".strip()
        rows: list[Row] = [{"kind": "passage", "text": titled}]
        left = min(self.price(passage), most) - self.tokens(rows[0])
        for row, tokens in self._offered(passage, written):
            if (left := left - tokens) < 0:
                break
            rows.append(row)
        return rows
