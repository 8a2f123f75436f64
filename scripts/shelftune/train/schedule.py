"""What is trained on, in which order: the same for the same rows and seed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from shelftune.chat.messages import Conversation, Message, Tool
from shelftune.chat.rows import Row
from shelftune.config.model import Train
from shelftune.rehearsal.general import Exchange, general_messages
from shelftune.rehearsal.tools import tool_conversations
from shelftune.rehearsal.unknown import unknown_messages
from shelftune.rehearsal.wording import any_system
from shelftune.train.examples import Encoder, Example
from shelftune.train.inputs import Examples
from shelftune.train.reading import Reading
from shelftune.train.token_file import TokenFile

# The least rehearsal for each of the library's and study's rows, so that it grows with them.
TOOL_SHARE = 0.05
GENERAL_SHARE = 0.12
UNKNOWN_SHARE = 0.03
READING_SHARE = 0.04
# Some questions come beside tools, or the model would call one whenever it has one. These are the
# chances for a row in a step that offers tools already, where offering them again costs nothing.
IDLE_TOOLS_SHARE = {"general": 0.4, "study": 0.06, "reading": 0.06, "unknown": 0.0}


@dataclass(frozen=True)
class Schedule:
    token_file: TokenFile
    order: Sequence[int]
    step_rows: int

    def __len__(self) -> int:
        return -(-len(self.order) // self.step_rows)

    def step(self, index: int) -> list[Example]:
        first = index * self.step_rows
        return [self.token_file[number] for number in self.order[first : first + self.step_rows]]

    def part(self, start: int, stop: int | None) -> "Schedule":
        rows = self.step_rows
        return Schedule(self.token_file, self.order[start * rows : stop and stop * rows], rows)

    def examples(self) -> Iterator[Example]:
        return (self.token_file[number] for number in self.order)

    def tokens(self) -> int:
        return sum(map(len, self.examples()))


class _Mixer:
    """The rows of one step share a system prompt, so that it is computed once."""

    def __init__(
        self, inputs: Examples, general: Sequence[Exchange], encoder: Encoder, settings: Train
    ) -> None:
        self.inputs, self.general = inputs, general
        self.encoder, self.settings = encoder, settings
        self.random = Random(settings.seed)
        self.order: list[int] = []
        self._step = -1
        self._system: list[Message] = []
        self._idle_tools: list[Tool] = []

    def _add(self, examples: Iterable[Example]) -> None:
        self.order += self.inputs.token_file.add(examples)

    def _chat(self, kind: str, messages: list[Message], *, finished: bool = True) -> None:
        tools = self._idle_tools if self.random.random() < IDLE_TOOLS_SHARE[kind] else []
        chat = Conversation(self._system + messages, tools)
        self._add(self.encoder.chat(kind, chat, finished=finished))

    def _study(self, row: Row) -> None:
        if "text" in row:
            self._add(self.encoder.row("study", row))
        else:
            self._chat("study", row["messages"])

    def _general(self, index: int) -> None:
        exchange = self.general[index % len(self.general)]
        messages = general_messages(exchange, self.general, self.random)
        self._chat("general", messages, finished=exchange.finished)

    def _unknown(self) -> None:
        self._chat("unknown", unknown_messages(self.random))

    def _reading(self, reading: Reading) -> None:
        self._chat("reading", reading.messages(self.random))

    def _tools(self, count: int) -> None:
        chats, idle = tool_conversations(count, self.random)
        system = self._system
        if self.random.random() < 0.2:
            system = any_system(self.random, tools=True)
        elif idle:
            self._idle_tools = chats[0].tools
        for chat in chats:
            self._add(self.encoder.chat("tools", Conversation(system + chat.messages, chat.tools)))

    def _text(self, epoch: int) -> Sequence[int]:
        """Beside study rows, raw text comes `text_epochs` times, spread over the whole run."""
        text, settings = self.inputs.text, self.settings
        if not self.inputs.study:
            return text
        return (list(text) * settings.text_epochs)[epoch :: settings.epochs]

    def _rehearsal(self, epoch: int, rows: int) -> Iterator[Callable[[], None]]:
        """Tool rows are never repeated, so that there is nothing to memorise."""

        def count(in_all: int, share: float) -> int:
            return in_all and max(round(rows * share), -(-in_all // self.settings.epochs))

        left = count(self.settings.tool_rows, TOOL_SHARE)
        while left:
            offered = min(left, self.random.choice([1] * 7 + [2, 2, 3]))
            left -= offered
            yield partial(self._tools, offered)
        wanted = count(len(self.general), GENERAL_SHARE)
        for index in range(epoch * wanted, (epoch + 1) * wanted):
            yield partial(self._general, index)
        yield from [self._unknown] * round(len(self.inputs.study) * UNKNOWN_SHARE)
        if (reading := self.inputs.reading) and reading.sentences:
            wanted = count(self.settings.reading_rows, READING_SHARE)
            yield from [partial(self._reading, reading)] * wanted

    def add_epoch(self, epoch: int, step_rows: int) -> None:
        entries: list[int | Callable[[], None]] = [*self._text(epoch), *self.inputs.chats]
        entries += [partial(self._study, row) for row in self.inputs.study]
        entries += self._rehearsal(epoch, len(entries))
        self.random.shuffle(entries)
        for entry in entries:
            if self._step != len(self.order) // step_rows:
                self._step = len(self.order) // step_rows
                self._system, self._idle_tools = any_system(self.random), []
            if isinstance(entry, int):
                self.order.append(entry)
            else:
                entry()


def make_schedule(
    inputs: Examples, general: Sequence[Exchange], encoder: Encoder, settings: Train
) -> Schedule:
    """A whole run, before `max_steps` shortens it."""
    mixer = _Mixer(inputs, general, encoder, settings)
    step_rows = settings.batch_size * settings.grad_accum
    for epoch in range(settings.epochs):
        mixer.add_epoch(epoch, step_rows)
    return Schedule(inputs.token_file, mixer.order, step_rows)
