"""What is trained on, in which order: the same for the same rows and seed."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from math import ceil
from random import Random

from shelftune.compute.hardware.workload import (
    CHARS_PER_TOKEN,
    READING_SHARE,
    SHARE_ROW_TOKENS,
    TOOL_SHARE,
    UNKNOWN_SHARE,
    decoy_rows,
    fresh_rows,
)
from shelftune.config.model import Train
from shelftune.models.chat.messages import Conversation, Message, Tool
from shelftune.models.chat.rows import Row, row_text
from shelftune.train.examples import Encoder, Example, TokenFile, last_turn
from shelftune.train.inputs import Inputs
from shelftune.train.packs import computed_tokens
from shelftune.train.rehearsal.general import Exchange, decoys, unknown_messages
from shelftune.train.rehearsal.tool_tasks import tool_conversations
from shelftune.train.rehearsal.wording import any_system, wording

# Some questions are asked with tools on offer, or the model would call any tool that it is given.
# These are the chances for a row whose step already has tools, where they add no tokens.
IDLE_TOOLS_SHARE = {"general": 0.4, "study": 0.06, "reading": 0.06, "unknown": 0.0}
# The chance that a general row follows a study question: for a new request, and for a thank-you.
AFTER_STUDY_SHARE = (0.04, 0.5)


@dataclass(frozen=True)
class Schedule:
    token_file: TokenFile
    order: Sequence[int]
    step_rows: int
    unscored: Sequence[int] = ()
    """Examples that still need their targets. The next in the file is what the base is shown."""

    def __len__(self) -> int:
        return ceil(len(self.order) / self.step_rows)

    def steps(self) -> Iterator[list[Example]]:
        examples = self.examples()
        return (list(islice(examples, self.step_rows)) for _ in range(len(self)))

    def part(self, start: int, stop: int | None) -> "Schedule":
        rows = self.step_rows
        return replace(self, order=self.order[start * rows : stop and stop * rows])

    def examples(self) -> Iterator[Example]:
        return (self.token_file[number] for number in self.order)

    def tokens(self) -> int:
        return self.computed().total()

    def computed(self) -> Counter[str]:
        return sum(map(computed_tokens, self.steps()), Counter())


def _library_tokens(inputs: Inputs, settings: Train) -> float:
    """The tokens of the dataset and the study rows in a whole run. Rehearsal grows with them."""
    tokens = sum(len(row_text(row)) for row in inputs.study) / CHARS_PER_TOKEN
    tokens += sum(len(inputs.token_file[number]) for number in inputs.chats)
    text = sum(len(inputs.token_file[number]) for number in inputs.text)
    text_epochs = settings.text_epochs if inputs.study else settings.epochs
    return settings.epochs * tokens + text_epochs * text


def general_rows(inputs: Inputs, settings: Train) -> int:
    """How many general exchanges a run needs."""
    return fresh_rows(_library_tokens(inputs, settings), settings)


class _Mixer:
    """Mixes the library's rows with rehearsal. The rows of a step share one system prompt."""

    def __init__(
        self, inputs: Inputs, general: Sequence[Exchange], encoder: Encoder, settings: Train
    ) -> None:
        self.inputs, self.general = inputs, general
        self.encoder, self.settings = encoder, settings
        self._unsplit = replace(encoder, limit=4 * encoder.limit)
        self.random = Random(settings.seed)
        self.order: list[int] = []
        self.unscored = array("q")
        self._step = -1
        self._system: list[Message] = []
        self._idle_tools: list[Tool] = []
        self._last_study_chat: list[Message] = []

    def _add(self, examples: Iterable[Example]) -> None:
        self.order += self.inputs.token_file.add(examples)

    def _add_scored(self, examples: list[Example], shown: list[Example]) -> None:
        """The base's predictions are the target, unless the length limit has split the row."""
        ours, theirs = ([e.ids[e.trained].tolist() for e in found] for found in (examples, shown))
        if ours != theirs:
            self._add(examples)
            return
        for pair in zip(examples, shown, strict=True):
            self.order.append(self.inputs.token_file.add(pair)[0])
            self.unscored.append(self.order[-1])

    def _framed(self, kind: str, messages: list[Message]) -> Conversation:
        tools = self._idle_tools if self.random.random() < IDLE_TOOLS_SHARE[kind] else []
        return Conversation(self._system + messages, tools)

    def _study(self, row: Row) -> None:
        if row.get("kind") in ("question", "cue"):
            self._last_study_chat = row["messages"]
        if "text" in row:
            self._add(self.encoder.row("study", row))
        else:
            self._add(self.encoder.chat("study", self._framed("study", row["messages"])))

    def _generated(self, kind: str, generate: Callable[[Random], list[Message]]) -> None:
        self._add(self.encoder.chat(kind, self._framed(kind, generate(self.random))))

    def _general(self, exchange: Exchange) -> None:
        messages = exchange.messages()
        share = AFTER_STUDY_SHARE[exchange.asked in wording("subjects")["closings"]]
        if after_study := self._last_study_chat and self.random.random() < share:
            messages = self._last_study_chat[:2] + messages[-2:]
        chat = self._framed("general", messages)
        # Hide the tool list from the base unless it knows that format.
        seen = Conversation(chat.messages, chat.tools if self.settings.tool_kl else [])
        examples = self.encoder.chat("general", chat, finished=exchange.finished)
        shown = self._unsplit.chat("general", seen, finished=exchange.finished)
        if after_study:
            examples, shown = [last_turn(examples[-1])], [last_turn(shown[-1])]
        self._add_scored(examples, shown if self.settings.method == "lora" else [])

    def _tools(self, count: int) -> None:
        chats = tool_conversations(count, self.random)
        system = self._system
        if self.random.random() < 0.2:
            system = any_system(self.random, tools=True)
        else:
            self._idle_tools = chats[0].tools
        for chat in chats:
            framed = Conversation(system + chat.messages, chat.tools)
            shown = self._unsplit.chat("tools", framed) if self.settings.tool_kl else []
            self._add_scored(self.encoder.chat("tools", framed), shown)

    def _text(self, epoch: int) -> Sequence[int]:
        """Beside study rows, raw text comes `text_epochs` times, spread over the whole run."""
        text, settings = self.inputs.text, self.settings
        if not self.inputs.study:
            return text
        return (list(text) * settings.text_epochs)[epoch :: settings.epochs]

    def _rehearsal(self, epoch: int) -> Iterator[Callable[[], None]]:
        """One epoch's rehearsal. Tool rows never repeat, so that there is nothing to memorise."""
        settings, epochs = self.settings, self.settings.epochs
        tokens = _library_tokens(self.inputs, settings)
        rows = round(tokens / epochs / SHARE_ROW_TOKENS)

        def count(minimum: int, share: float) -> int:
            return minimum and max(round(rows * share), ceil(minimum / epochs))

        left = count(settings.tool_rows, TOOL_SHARE)
        while left:
            offered = min(left, self.random.choice([1] * 7 + [2, 2, 3]))
            left -= offered
            yield partial(self._tools, offered)
        wanted = ceil(fresh_rows(tokens, settings) / epochs)
        for exchange in islice(cycle(self.general), epoch * wanted, (epoch + 1) * wanted):
            yield partial(self._general, exchange)
        for _ in range(round(len(self.inputs.study) * UNKNOWN_SHARE)):
            yield partial(self._generated, "unknown", unknown_messages)
        if (reading := self.inputs.reading) and reading.sentences:
            for _ in range(count(settings.reading_rows, READING_SHARE)):
                yield partial(self._generated, "reading", reading.messages)
        for decoy in decoys(self.general, decoy_rows(tokens, settings) // epochs, self.random):
            yield partial(self._general, decoy)

    def add_epoch(self, epoch: int, step_rows: int) -> None:
        entries: list[int | Callable[[], None]] = [*self._text(epoch), *self.inputs.chats]
        entries += [partial(self._study, row) for row in self.inputs.study]
        entries += self._rehearsal(epoch)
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
    inputs: Inputs, general: Sequence[Exchange], encoder: Encoder, settings: Train
) -> Schedule:
    """A whole run, before `max_steps` shortens it."""
    mixer = _Mixer(inputs, general, encoder, settings)
    step_rows = settings.batch_size * settings.grad_accum
    for epoch in range(settings.epochs):
        mixer.add_epoch(epoch, step_rows)
    return Schedule(inputs.token_file, mixer.order, step_rows, mixer.unscored)
