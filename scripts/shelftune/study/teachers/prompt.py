"""The prompts that a teacher is given, and the interface that every teacher has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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


class CutOff(str):
    """A reply that reached `max_tokens` before its end."""


@dataclass(frozen=True)
class Prompt:
    """A task with examples is answered in one line. A task without them is a chat request.

    A chat request's values are the topic, the passage, and then the fields of its instruction.
    """

    task: str
    values: tuple[str, ...]
    seed: int
    temperature: float
    max_tokens: int
    file: str = FACT_PROMPTS
    """The file that describes the task, relative to the package."""

    @property
    def is_chat(self) -> bool:
        """Whether it is asked in the teacher's chat format, and runs to the end token."""
        return "examples" not in self._task

    def is_answered(self, reply: str) -> bool:
        return not self.is_chat and ("\n" in reply or "?" in reply)

    @property
    def _task(self) -> Any:
        return tasks(self.file)[self.task]

    def _shown(self, values: Sequence[str]) -> str:
        """The given fields, a line each, and the label of the field to generate."""
        *labels, wanted = self._task["examples"][0]
        lines = [f"{label}: {value}" for label, value in zip(labels, values, strict=True)]
        return "\n".join([*lines, f"{wanted}:"])

    def _examples(self) -> list[tuple[str, str]]:
        examples = map(dict.values, self._task["examples"])
        return [(self._shown(given), reply) for *given, reply in examples]

    @property
    def query(self) -> str:
        if self.is_chat:  # The passage comes first, so that its prompts share a prefix.
            topic, passage, *fields = self.values
            heading = f"Topic: {topic}\n\n" if topic else ""
            return f"{heading}{passage}\n\n{self._task['instruction'].format(*fields)}"
        return self._shown(self.values)

    @property
    def preamble(self) -> str:
        """The instruction and the examples, for a model that continues plain text."""
        worked = "".join(f"{asked} {reply}\n\n" for asked, reply in self._examples())
        return f"{self._task['instruction']}\n\n{worked}"

    def messages(self) -> list[Message]:
        if self.is_chat:
            return [message("user", self.query)]
        turns = [message("system", f"{self._task['instruction']} Reply with one line.")]
        for asked, reply in self._examples():
            turns += [message("user", asked), message("assistant", reply)]
        return [*turns, message("user", self.query)]


class Teacher:
    name: str
    identity: str
    """Part of the cache key. It changes when the model does."""
    parameters: int | None = None
    """None where the server does not say."""
    batch_factor = 1
    """How many times a CPU's batch of prompts the teacher should be handed at once."""

    def load(self) -> None:
        """Load the model now, so that loading is not counted as generation time."""

    def generate(self, prompts: Sequence[Prompt]) -> Sequence[str | None]:
        """A reply to each prompt, or None where a server gave none this time.

        A chat request's reply is a CutOff if it did not end by itself.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Free the teacher's memory for training, unless the end of the process does that."""
