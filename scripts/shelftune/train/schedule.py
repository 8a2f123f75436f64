"""What is trained on, in which order: the same for the same rows and seed."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import ceil, inf
from random import Random

from shelftune.compute.hardware.workload import (
    GROUP_ROWS,
    READING_SHARE,
    SHARE_ROW_TOKENS,
    UNKNOWN_SHARE,
    decoy_rows,
    fresh_rows,
    has_on_policy_tools,
    thinking_rows,
    tool_share,
)
from shelftune.config.model import Train
from shelftune.models.chat.messages import Conversation, Message, Tool
from shelftune.runtime.progress import progress, say
from shelftune.train.examples import Encoder, Example, Group, TokenFile, last_turn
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
WHITENING_ROWS = 48
"""Whitening measures rehearsal rows, so this many are prepared even beyond `max_steps`."""
MOST_DECOYS = 25_000
"""After this many in an epoch, they repeat."""

Groups = Callable[[str, int], Iterator[Group]]
"""Takes a kind of on-policy rehearsal and about how many groups are needed. It never runs out."""


@dataclass(frozen=True)
class Schedule:
    token_file: TokenFile
    order: MutableSequence[int]
    step_rows: int
    unscored: Sequence[int] = ()
    """The places in `order` of the examples that still need their targets."""
    shown: Sequence[int] = ()
    """For each of those, the example as the base is shown it."""

    def __len__(self) -> int:
        return ceil(len(self.order) / self.step_rows)

    def steps(self) -> Iterator[list[Example]]:
        examples = self.examples()
        return (list(islice(examples, self.step_rows)) for _ in range(len(self)))

    def part(self, start: int, stop: int | None) -> "Schedule":
        rows = self.step_rows
        return replace(self, order=self.order[start * rows : stop and stop * rows])

    def examples(self) -> Iterator[Example]:
        return (self.token_file[offset] for offset in self.order)

    def tokens(self) -> int:
        return self.computed.total()

    @cached_property
    def computed(self) -> Counter[str]:
        return sum(map(computed_tokens, self.steps()), Counter())


def _library_tokens(inputs: Inputs, settings: Train) -> float:
    """The tokens of the dataset and the study rows in a whole run. Rehearsal grows with them."""
    tokens = inputs.study_tokens + inputs.chat_tokens
    text_epochs = settings.text_epochs if inputs.study else settings.epochs
    return settings.epochs * tokens + text_epochs * inputs.text_tokens


def _row_limit(settings: Train) -> float:
    return (settings.max_steps or inf) * settings.batch_size * settings.grad_accum


def general_rows(inputs: Inputs, settings: Train) -> int:
    """How many exchanges a run needs for its scripted general rows and its decoys."""
    if settings.on_policy and not settings.decoys:
        return 0
    return int(min(fresh_rows(_library_tokens(inputs, settings), settings), _row_limit(settings)))


class _Mixer:
    """Mixes the library's rows with rehearsal. The rows of a step share one system prompt."""

    def __init__(
        self,
        inputs: Inputs,
        general: Sequence[Exchange],
        encoder: Encoder,
        settings: Train,
        groups: Groups | None,
    ) -> None:
        self.inputs, self.general, self.groups = inputs, general, groups
        self.encoder, self.settings = encoder, settings
        self._unsplit = replace(encoder, limit=4 * encoder.limit)
        self._tokens = _library_tokens(inputs, settings)
        self.step_rows = settings.batch_size * settings.grad_accum
        self.random = Random(settings.seed)
        self.order, self.unscored, self.shown = array("q"), array("q"), array("q")
        self._rehearsed = 0
        self._step = -1
        self._system: list[Message] = []
        self._idle_tools: list[Tool] = []
        self._last_study_chat: list[Message] = []
        self._streams: dict[str, Iterator[Group]] = {}
        self._waiting: list[Group] = []

    def _add(self, examples: Iterable[Example]) -> None:
        self.order.extend(self.inputs.token_file.add(examples))

    def _add_scored(self, examples: list[Example], shown: list[Example]) -> None:
        """The base's predictions are the target, unless the length limit has split the row."""
        ours, theirs = ([e.ids[e.trained].tolist() for e in found] for found in (examples, shown))
        if ours == theirs:
            self.unscored.extend(range(len(self.order), len(self.order) + len(examples)))
            self.shown.extend(self.inputs.token_file.add(shown))
        self._add(examples)

    def _framed(self, kind: str, messages: list[Message]) -> Conversation:
        tools = self._idle_tools if self.random.random() < IDLE_TOOLS_SHARE[kind] else []
        return Conversation(self._system + messages, tools)

    def _study(self, number: int) -> None:
        row = self.inputs.study[number]
        if row.get("kind") in ("question", "cue"):
            self._last_study_chat = row["messages"]
        if "text" in row:
            self._add(self.encoder.row("study", row))
            return
        examples = self.encoder.chat("study", self._framed("study", row["messages"]))
        if self.settings.question_loss:
            examples = [self.encoder.with_questions(e, row["messages"]) for e in examples]
        self._add(examples)

    def _generated(self, kind: str, generate: Callable[[Random], list[Message]]) -> None:
        self._add(self.encoder.chat(kind, self._framed(kind, generate(self.random))))

    def _general(self, exchange: Exchange) -> None:
        self._rehearsed += 1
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
        self._rehearsed += len(chats)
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

    def _count(self, minimum: int, share: float) -> int:
        """An epoch's rows of one kind of rehearsal."""
        epochs = self.settings.epochs
        rows = round(self._tokens / epochs / SHARE_ROW_TOKENS)
        return minimum and max(round(rows * share), ceil(minimum / epochs))

    def _group_counts(self) -> dict[str, int]:
        """An epoch's on-policy groups, by kind."""
        settings, rows = self.settings, {}
        if settings.on_policy:
            rows["general"] = fresh_rows(self._tokens, settings) / settings.epochs
        if has_on_policy_tools(settings):
            rows["tools"] = self._count(settings.tool_rows, tool_share(settings))
        if self.encoder.tokenizer.chat.skips:
            rows["thinking"] = thinking_rows(self._tokens, settings) / settings.epochs
        return {kind: ceil(rows[kind] / GROUP_ROWS[kind]) for kind in rows if self.groups}

    def _scripted(self, epoch: int) -> Iterator[tuple[Callable[[int], None], Sequence[int]]]:
        """An epoch's scripted rehearsal: each function that adds rows, and its arguments."""
        settings, general, offers = self.settings, self.general, []
        left = self._count(settings.tool_rows, tool_share(settings))
        left = 0 if has_on_policy_tools(settings) else left
        while left:
            offers.append(min(left, self.random.choice([1] * 7 + [2, 2, 3])))
            left -= offers[-1]
        yield self._tools, offers
        if general and not settings.on_policy:
            wanted = ceil(fresh_rows(self._tokens, settings) / settings.epochs)
            numbers = range(epoch * wanted, (epoch + 1) * wanted)
            yield lambda n: self._general(general[n % len(general)]), numbers
        unknown = round(len(self.inputs.study) * UNKNOWN_SHARE)
        yield lambda _: self._generated("unknown", unknown_messages), range(unknown)
        if (reading := self.inputs.reading) and reading.sentences:
            count = self._count(settings.reading_rows, READING_SHARE)
            yield lambda _: self._generated("reading", reading.messages), range(count)
        count = decoy_rows(self._tokens, settings) // settings.epochs
        distinct = int(min(count, MOST_DECOYS, _row_limit(settings)))
        if made := decoys(general, distinct, self.random):
            numbers = range(len(made) * count // distinct)
            yield lambda n: self._general(made[n % len(made)]), numbers

    def _start_steps(self) -> None:
        """A waiting group opens a step, whose other rows take its system prompt and tools."""
        while self._step != len(self.order) // self.step_rows:
            self._step = len(self.order) // self.step_rows
            self._system, self._idle_tools = any_system(self.random), []
            self.add_waiting()

    def add_waiting(self) -> None:
        for group in self._waiting:
            self._add(group.examples)
            if group.examples and group.examples[0].kind != "thinking":
                self._rehearsed += len(group.examples)
                self._system, self._idle_tools = group.system, group.tools
        self._waiting.clear()

    def _is_enough(self) -> bool:
        whitened = self.settings.optimizer == "adamw_whitened" and self.settings.general_rows
        has_sample = not whitened or self._rehearsed >= WHITENING_ROWS
        return len(self.order) >= _row_limit(self.settings) and has_sample

    def add_epoch(self, epoch: int) -> bool:
        """Prepare rows in order, until `max_steps` has enough. Returns whether all were."""
        counts = self._group_counts()
        kinds = list(counts)
        parts: list[tuple[Callable[[int], None], Sequence[int]]] = [
            (self.order.append, [*self._text(epoch), *self.inputs.chats]),
            (self._study, range(len(self.inputs.study))),
            *self._scripted(epoch),
            (
                lambda n: self._waiting.append(next(self._streams[kinds[n]])),
                [n for n, kind in enumerate(kinds) for _ in range(counts[kind])],
            ),
        ]
        # One integer for each entry, as there may be millions.
        entries = array(
            "q", (n * len(parts) + at for at, part in enumerate(parts) for n in part[1])
        )
        self.random.shuffle(entries)
        if self.groups and not epoch:
            epochs = min(self.settings.epochs, _row_limit(self.settings) / max(len(entries), 1))
            self._streams = {kind: self.groups(kind, ceil(counts[kind] * epochs)) for kind in kinds}
        with progress("Preparing the rows", len(entries), "rows") as task:
            for entry in entries:
                self._start_steps()
                if self._is_enough():
                    return False
                number, at = divmod(entry, len(parts))
                parts[at][0](number)
                task.advance()
        return True


def make_schedule(
    inputs: Inputs,
    general: Sequence[Exchange],
    encoder: Encoder,
    settings: Train,
    groups: Groups | None = None,
) -> Schedule:
    """A run's rows. With `max_steps`, they end soon after that many steps."""
    mixer = _Mixer(inputs, general, encoder, settings, groups)
    is_whole = all(map(mixer.add_epoch, range(settings.epochs)))
    mixer.add_waiting()
    if not is_whole or len(mixer.order) > _row_limit(settings):
        say(f"`train.max_steps` leaves out the rows after step {settings.max_steps:,}.")
    return Schedule(inputs.token_file, mixer.order, mixer.step_rows, mixer.unscored, mixer.shown)
