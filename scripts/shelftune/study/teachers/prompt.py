"""The prompts that a teacher is given, and the interface that every teacher has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import shelftune
from shelftune.models.chat.messages import Message, message
from shelftune.runtime.files import read_data

FACT_PROMPTS = "study/prompts.yaml"
LEAD_IN = re.compile(r"|.*:\**|```\w*|(?:Sure|Certainly|Of course|Okay)\W*")
QUOTED = re.compile(r'^["“]?([^"“”*]*)(?:["”]|\*+)$')
LABEL = re.compile(r"^[\s*]*(?:(?:-|\d\.) +)?(?:(?:Question|Answer|Rewritten)[\s*]*:[\s*]*)?")


def tasks(file: str = FACT_PROMPTS) -> Any:
    return read_data(shelftune.__file__, file)


def first_line(reply: str) -> str:
    """The first line after any lead-in, without a label, a list mark or quotes."""
    lines = [LABEL.sub("", line).strip() for line in reply.strip().splitlines()]
    said = [line for line in lines if not LEAD_IN.fullmatch(line)] or lines or [""]
    return QUOTED.sub(r"\1", said[0])


def _shown(labels: Sequence[str], values: Sequence[str]) -> str:
    """The given fields, a line each, and the label of the field to generate."""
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
    """The most lines that the reply may have. A blank line ends the reply."""
    file: str = FACT_PROMPTS
    """The file that describes the task, relative to the package."""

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
        """The instruction and the examples, for a model that continues plain text."""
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
    """Part of the cache key. It changes when the model does."""
    parameters: int | None
    """None where the server does not say."""

    @property
    def batch_factor(self) -> int:
        """How many times a CPU's batch of prompts the teacher should be handed at once."""

    def load(self) -> None:
        """Load the model now, so that loading is not counted as generation time."""

    def generate(self, prompts: Sequence[Prompt]) -> Sequence[str | None]:
        """A reply to each prompt, or None where a server gave none this time."""

    def close(self) -> None:
        """Free the teacher's memory for training."""
