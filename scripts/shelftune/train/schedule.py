"""What is trained on, in which order: the same for the same rows and seed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from shelftune.chat.messages import Conversation, Message, Tool, message
from shelftune.chat.rows import Row, row_text
from shelftune.config.model import Train
from shelftune.hardware.workload import (
    CHARS_PER_TOKEN,
    GENERAL_SHARE,
    READING_SHARE,
    SHARE_ROW_TOKENS,
    TOOL_SHARE,
    UNKNOWN_SHARE,
    decoy_rows,
    fresh_rows,
)
from shelftune.rehearsal.errands import errand_conversations
from shelftune.rehearsal.general import Exchange, general_messages
from shelftune.rehearsal.tools import tool_conversations
from shelftune.rehearsal.unknown import unknown_messages
from shelftune.rehearsal.wording import any_system, wording
from shelftune.train.decoys import decoys
from shelftune.train.examples import Encoder, Example, last_turn
from shelftune.train.inputs import Examples
from shelftune.train.packs import computed_tokens
from shelftune.train.reading import Reading
from shelftune.train.token_file import TokenFile

# Some questions come beside tools, or the model would call one whenever it has one. These are the
# chances for a row in a step that offers tools already, where offering them again costs nothing.
IDLE_TOOLS_SHARE = {"general": 0.4, "study": 0.06, "reading": 0.06, "unknown": 0.0}
# The chance that a general row comes after a question on the books: a new request, and thanks.
AFTER_STUDY_SHARE = (0.04, 0.5)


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
        return self.computed().total()

    def computed(self) -> Counter[str]:
        """Tokens by kind, where an opening that a step's rows share counts once."""
        counts: Counter[str] = Counter()
        for step in map(self.step, range(len(self))):
            for example, tokens in computed_tokens(step):
                counts[example.kind] += tokens
        return counts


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
        self._asked_last: list[Message] = []

    def _add(self, examples: Iterable[Example]) -> None:
        self.order += self.inputs.token_file.add(examples)

    def _framed(self, kind: str, messages: list[Message]) -> Conversation:
        tools = self._idle_tools if self.random.random() < IDLE_TOOLS_SHARE[kind] else []
        return Conversation(self._system + messages, tools)

    def _chat(self, kind: str, messages: list[Message], *, finished: bool = True) -> None:
        self._add(self.encoder.chat(kind, self._framed(kind, messages), finished=finished))

    def _study(self, row: Row) -> None:
        if "text" in row:
            self._add(self.encoder.row("study", row))
        elif self.settings.distill and "source" in row:
            first, *rest = row["messages"]
            shown = [
                *self._system,
                message("user", f"{row['source']}\n\n{first['content']}"),
                *rest,
            ]
            chat = self._framed("study", row["messages"])
            self._add(self.encoder.taught("study", chat, Conversation(shown)))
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

    def _tool_chats(self, count: int) -> tuple[list[Conversation], bool]:
        return tool_conversations(count, self.random)

    def _tools(self, count: int) -> None:
        chats, idle = self._tool_chats(count)
        system = self._system
        if self.random.random() < 0.2:
            system = any_system(self.random, tools=True)
        elif idle:
            self._idle_tools = chats[0].tools
        for chat in chats:
            framed = Conversation(system + chat.messages, chat.tools)
            if self.settings.tool_kl:
                self._add(self.encoder.taught("tools", framed, framed))
            else:
                self._add(self.encoder.chat("tools", framed))

    def _general_rows(self, least: int) -> int:
        return least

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
        wanted = self._general_rows(count(len(self.general), GENERAL_SHARE))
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


class _FreshMixer(_Mixer):
    """General rows are held to the base by KL, and come in any turn of a conversation."""

    def _tool_chats(self, count: int) -> tuple[list[Conversation], bool]:
        return errand_conversations(count, self.random), True

    def _rehearsal(self, epoch: int, _: int) -> Iterator[Callable[[], None]]:
        tokens, epochs = _own_tokens(self.inputs, self.settings), self.settings.epochs
        yield from super()._rehearsal(epoch, round(tokens / epochs / SHARE_ROW_TOKENS))
        for decoy in decoys(self.general, decoy_rows(tokens, self.settings) // epochs, self.random):
            yield partial(self._held, decoy)

    def _general_rows(self, least: int) -> int:
        return least and -(-general_rows(self.inputs, self.settings) // self.settings.epochs)

    def _general(self, index: int) -> None:
        self._held(self.general[index % len(self.general)])

    def _held(self, exchange: Exchange) -> None:
        messages, opening = exchange.messages(), 0
        closes = exchange.asked in wording("subjects")["closings"]
        if self._asked_last and self.random.random() < AFTER_STUDY_SHARE[closes]:
            messages, opening = self._asked_last[:2] + messages[-2:], 1
        chat = self._framed("general", messages)
        # A base that was never taught our list of tools would be put out by it.
        shown = Conversation(chat.messages, chat.tools if self.settings.tool_kl else [])
        if self.settings.method == "lora":
            found = self.encoder.taught("general", chat, shown, finished=exchange.finished)
        else:
            found = self.encoder.chat("general", chat, finished=exchange.finished)
        examples = list(found)
        self._add([last_turn(examples[-1])] if opening else examples)

    def _study(self, row: Row) -> None:
        if row.get("kind") in ("question", "cue"):
            self._asked_last = row["messages"]
        super()._study(row)


def _own_tokens(inputs: Examples, settings: Train) -> float:
    """Of the library and of study, in a whole run."""
    tokens = sum(len(row_text(row)) for row in inputs.study) / CHARS_PER_TOKEN
    tokens += sum(len(inputs.token_file[number]) for number in inputs.chats)
    text = sum(len(inputs.token_file[number]) for number in inputs.text)
    return settings.epochs * tokens + text * (
        settings.text_epochs if inputs.study else settings.epochs
    )


def general_rows(inputs: Examples, settings: Train) -> int:
    """How many fresh exchanges a run asks for."""
    return fresh_rows(_own_tokens(inputs, settings), settings)


def make_schedule(
    inputs: Examples, general: Sequence[Exchange], encoder: Encoder, settings: Train
) -> Schedule:
    """A whole run, before `max_steps` shortens it."""
    mixer = (_FreshMixer if settings.fresh_rehearsal else _Mixer)(
        inputs, general, encoder, settings
    )
    step_rows = settings.batch_size * settings.grad_accum
    for epoch in range(settings.epochs):
        mixer.add_epoch(epoch, step_rows)
    return Schedule(inputs.token_file, mixer.order, step_rows)
