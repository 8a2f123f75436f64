"""What every kind of teacher is given, and must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import yaml

from shelftune.chat.messages import Message, message

SENTENCE_PROMPTS = "study/prompts.yaml"
PASSAGE_PROMPTS = "study/passage_prompts.yaml"


@cache
def tasks(file: str = SENTENCE_PROMPTS) -> dict[str, Any]:
    return dict(yaml.safe_load((Path(__file__).parents[2] / file).read_text("utf-8")))


def _shown(labels: Sequence[str], values: Sequence[str]) -> str:
    """The given fields, a line each, and the label of the one to write."""
    lines = [f"{label}: {value}" for label, value in zip(labels[:-1], values, strict=True)]
    return "\n".join([*lines, f"{labels[-1]}:"])


@dataclass(frozen=True)
class Prompt:
    task: str
    values: tuple[str, ...]
    seed: int
    temperature: float
    max_tokens: int
    lines: int = 1
    """The most that the reply may have. A blank one ends it."""
    file: str = SENTENCE_PROMPTS
    """Where in the package its task is described."""

    def is_answered(self, reply: str) -> bool:
        if self.lines == 1:
            return "\n" in reply or "?" in reply
        return "\n\n" in reply or reply.count("\n") >= self.lines

    @property
    def query(self) -> str:
        return _shown(list(tasks(self.file)[self.task]["examples"][0]), self.values)

    def _examples(self) -> list[tuple[str, str]]:
        examples = [(list(e), list(e.values())) for e in tasks(self.file)[self.task]["examples"]]
        return [(_shown(labels, values[:-1]), values[-1]) for labels, values in examples]

    @property
    def preamble(self) -> str:
        """What comes before the query when a model is to continue the text."""
        worked = "".join(f"{asked} {written}\n\n" for asked, written in self._examples())
        return f"{tasks(self.file)[self.task]['instruction']}\n\n{worked}"

    def messages(self) -> list[Message]:
        length = "one line" if self.lines == 1 else f"at most {self.lines} lines"
        turns = [
            message("system", f"{tasks(self.file)[self.task]['instruction']} Reply with {length}.")
        ]
        for asked, written in self._examples():
            turns += [message("user", asked), message("assistant", written)]
        return [*turns, message("user", self.query)]


class Teacher(Protocol):
    name: str
    identity: str
    """Changes when the model does, for the cache."""
    parameters: int | None
    """None where the server does not say."""

    @property
    def batch_factor(self) -> int:
        """How many times a CPU's batch of prompts it should be handed at once."""

    def seconds(self, prompts: int) -> float:
        """Roughly what so many prompts cost on this machine. A server's time is not known."""

    def write(self, prompts: Sequence[Prompt]) -> Sequence[str | None]:
        """A reply to each prompt, or None where a server gave none, and may another time."""

    def close(self) -> None:
        """Free the teacher's memory for training."""
