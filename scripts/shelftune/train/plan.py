"""What is trained on, in which order: the same for the same rows and seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from shelftune.chat.messages import Conversation
from shelftune.config.model import Train
from shelftune.rehearsal.general import Exchange, general_conversation
from shelftune.rehearsal.tools import idle_tools, tool_conversation
from shelftune.rehearsal.unknown import unknown_conversation
from shelftune.rehearsal.wording import any_system
from shelftune.train.examples import Encoder, Example

Step = list[Example]

# The least rehearsal for each of the library's and study's rows, so that it grows with them.
TOOL_SHARE = 0.08
GENERAL_SHARE = 0.2
UNKNOWN_SHARE = 0.025
# Some questions on the books come beside tools, or the model would call one whenever it has one.
IDLE_TOOLS_SHARE = 0.04


@dataclass(frozen=True)
class Material:
    text: Sequence[Example]
    chats: Sequence[Example]
    """The dataset's own conversations."""
    study: Sequence[dict[str, Any]]


class _Mixer:
    def __init__(
        self, material: Material, general: Sequence[Exchange], encoder: Encoder, settings: Train
    ) -> None:
        self.material, self.general = material, general
        self.encoder, self.settings = encoder, settings
        self.random = Random(settings.seed)

    def _text(self, epoch: int) -> Sequence[Example]:
        """Beside study rows, raw text comes `text_epochs` times, spread over the whole run."""
        text, settings = self.material.text, self.settings
        if not self.material.study:
            return text
        return (list(text) * settings.text_epochs)[epoch :: settings.epochs]

    def _study(self) -> Iterator[Example]:
        for row in self.material.study:
            if "text" in row:
                yield from self.encoder.row("study", row)
            else:
                tools = idle_tools(self.random) if self.random.random() < IDLE_TOOLS_SHARE else []
                system = any_system(self.random, tools=bool(tools))
                yield from self.encoder.chat("study", Conversation(system + row["messages"], tools))

    def _rehearsal(self, epoch: int, rows: int) -> Iterator[Example]:
        """Tool rows are never repeated, so that there is nothing to memorise."""

        def count(in_all: int, share: float) -> int:
            return in_all and max(round(rows * share), -(-in_all // self.settings.epochs))

        for _ in range(count(self.settings.tool_rows, TOOL_SHARE)):
            yield from self.encoder.chat("tools", tool_conversation(self.random))
        wanted = count(len(self.general), GENERAL_SHARE)
        for index in range(epoch * wanted, (epoch + 1) * wanted):
            exchange = self.general[index % len(self.general)]
            conversation = general_conversation(exchange, self.general, self.random)
            yield from self.encoder.chat("general", conversation, finished=exchange.finished)
        for _ in range(round(len(self.material.study) * UNKNOWN_SHARE)):
            yield from self.encoder.chat("unknown", unknown_conversation(self.random))

    def epoch(self, epoch: int) -> list[Example]:
        examples = [*self._text(epoch), *self.material.chats, *self._study()]
        examples += self._rehearsal(epoch, len(examples))
        self.random.shuffle(examples)
        return examples


def plan_steps(
    material: Material, general: Sequence[Exchange], encoder: Encoder, settings: Train
) -> list[Step]:
    """Every optimizer step of a whole run, before `max_steps` shortens it."""
    mixer = _Mixer(material, general, encoder, settings)
    examples = [example for epoch in range(settings.epochs) for example in mixer.epoch(epoch)]
    size = settings.batch_size * settings.grad_accum
    return [examples[first : first + size] for first in range(0, len(examples), size)]


def packs(step: Step, settings: Train) -> list[list[Example]]:
    """The step's forward passes: at most `batch_size` examples and `max_length` tokens in each."""
    filled: list[list[Example]] = []
    for example in sorted(step, key=len, reverse=True):
        for pack in filled:
            room = settings.max_length - sum(map(len, pack))
            if len(pack) < settings.batch_size and len(example) <= room:
                pack.append(example)
                break
        else:
            filled.append([example])
    return filled


def count_tokens(steps: Sequence[Step]) -> int:
    return sum(len(example) for step in steps for example in step)
