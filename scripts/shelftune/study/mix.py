"""The rows that study makes of one passage, whose token budget the methods share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from random import Random

from shelftune.models.chat.messages import message
from shelftune.models.chat.rows import Row
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.runtime.files import digest
from shelftune.study.passages import StudyPassage

NO_REPLY = "no reply"


@dataclass
class PassageRows:
    rows: list[Row] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many of the teacher's lines were rejected, by reason."""
    covered: int = 0
    """How many facts have at least one of the teacher's questions."""
    tokens: int = 0


def question_row(kind: str, question: str, answer: str) -> Row:
    return {"kind": kind, "messages": [message("user", question), message("assistant", answer)]}


def text_row(kind: str, passage: StudyPassage, text: str) -> Row:
    return {"kind": kind, "text": f"{passage.heading}\n\n{text}".strip()}


@dataclass(frozen=True)
class Mix:
    tokenizer: ChatTokenizer
    methods: Sequence[str] = ()
    ratio: float = 0

    @cached_property
    def _turn_tokens(self) -> int:
        """Tokens that the chat format adds to an exchange, without the shared system prompt."""
        exchange = [message("user", "a"), message("assistant", "a")]
        one, two = (len(self.tokenizer.conversation(exchange * n)[-1][0]) for n in (1, 2))
        return two - one - 2

    def tokens(self, row: Row) -> int:
        texts = [entry["content"] for entry in row.get("messages", [])] or [row["text"]]
        frames = self._turn_tokens * (len(texts) // 2) or 1
        return sum(len(self.tokenizer.plain(text)) for text in texts) + frames

    def token_budget(self, passage: StudyPassage) -> int:
        return int(self.ratio * len(self.tokenizer.plain(passage.text)))

    def _candidates(
        self, passage: StudyPassage, generated: PassageRows
    ) -> Iterator[tuple[Row, int]]:
        """The method that has spent least goes next. When all have run out, they begin again."""
        rng = Random(digest(passage.text, "mix"))
        while True:
            streams = {
                name: import_module(f"shelftune.study.methods.{name}").rows(passage, generated, rng)
                for name in self.methods
            }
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

    def study(
        self, passage: StudyPassage, generated: PassageRows, most: float = math.inf
    ) -> PassageRows:
        """The passage, and as many extractive rows as fit its token budget and `most` tokens."""
        text = text_row("passage", passage, passage.text)
        made = PassageRows([text], generated.rejected, generated.covered, self.tokens(text))
        most = min(most, self.token_budget(passage))
        for row, tokens in self._candidates(passage, generated):
            if made.tokens + tokens > most:
                break
            made.rows.append(row)
            made.tokens += tokens
        return made
