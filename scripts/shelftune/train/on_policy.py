"""Rehearsal rows that the base generates under the very prompt that they are trained with.

Its top log-probabilities come with each token, so they cost no further pass. The rows depend on
neither the books nor the seed, and are cached in blocks for every folder with that base.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, islice
from pathlib import Path
from random import Random
from zipfile import BadZipFile

import numpy as np

from shelftune.compute.generation import Request, generate
from shelftune.compute.hardware.workload import has_on_policy_tools
from shelftune.config.model import Train
from shelftune.folders import user_cache
from shelftune.models.chat.messages import message
from shelftune.runtime.files import digest, link_or_copy, replacing
from shelftune.runtime.progress import progress
from shelftune.train.examples import TARGET, TOP_LOGPROBS, Example, Group, as_targets
from shelftune.train.fresh import ExchangeGenerator, request_prompts
from shelftune.train.rehearsal.general import stock_questions
from shelftune.train.rehearsal.held_out import resembles_a_test
from shelftune.train.rehearsal.requests import (
    Question,
    RequestGroup,
    general_group,
    thinking_group,
    tool_group,
)
from shelftune.train.store import trained_format, training_data

VERSION = 1
"""Raise it when the code builds other requests, so that no cached block is used."""
BLOCK_GROUPS = 4
BLOCKS_AT_ONCE = 32
"""Enough rows to fill a GPU. An interrupted run loses at most these."""
WRITTEN_REQUESTS = {"general": 16, "thinking": 12, "tools": 0}
"""How many of a block's general requests the base writes. The rest come from a list."""
TEMPERATURE = 0.6


def _save(path: Path, groups: Sequence[Group]) -> None:
    examples = [example for group in groups for example in group.examples]
    layout = [
        [group.system, group.tools, [[len(e), int(e.trained.sum())] for e in group.examples]]
        for group in groups
    ]
    ids = np.concatenate([np.empty(0, np.int32), *(e.ids for e in examples)])
    targets = [np.empty(0, TARGET), *(e.targets for e in examples if e.targets is not None)]
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, layout=json.dumps(layout), ids=ids, targets=np.concatenate(targets))


def _load(path: Path, kind: str) -> list[Group]:
    """A block that is absent or damaged has no groups."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            layout = json.loads(stored["layout"].item())
            ids, targets = stored["ids"], stored["targets"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return []
    groups = []
    for system, tools, sizes in layout:
        groups.append(Group(system, tools, []))
        for length, answer in sizes:
            trained = np.arange(length) >= length - answer
            groups[-1].examples.append(Example(kind, ids[:length], trained, targets[:answer]))
            ids, targets = ids[length:], targets[answer:]
    return groups


@dataclass(frozen=True)
class OnPolicy:
    base: ExchangeGenerator
    settings: Train
    quant: str | None
    kept: Path
    """A copy is kept here, with the checkpoints, as another machine would generate other text."""

    def _requests(self, kind: str, blocks: Sequence[int]) -> list[RequestGroup]:
        rngs, count = [Random(f"{kind} {block}") for block in blocks], WRITTEN_REQUESTS[kind]
        lines = iter(self.base.lines([p for rng in rngs for p in request_prompts(count, rng)]))
        groups = []
        for rng in rngs:
            written = [line for line in islice(lines, count) if line.endswith((".", "?"))]
            stock = stock_questions(rng)
            asked = written + list(islice(stock, BLOCK_GROUPS))
            general = filterfalse(resembles_a_test, chain(rng.sample(asked, len(asked)), stock))
            for place in range(BLOCK_GROUPS):
                if kind == "thinking":
                    tools = has_on_policy_tools(self.settings) and place == 1
                    groups.append(thinking_group(general, rng, tools=tools))
                else:
                    groups.append((tool_group if kind == "tools" else general_group)(general, rng))
        return groups

    def _answer(self, kind: str, asked: Sequence[tuple[Group, Question]], seed: str) -> None:
        """Add the base's answer to each question's group, unless the prompt leaves no room."""
        tokenizer, rng, fitting = self.base.tokenizer, Random(seed), []
        for group, question in asked:
            messages = group.system + question.messages
            if kind == "general":
                ids = tokenizer.direct_prompt(messages)
            else:
                ids = tokenizer.prompt(messages, group.tools, think=kind == "thinking")
            wanted = round(question.length * self.base.answer_tokens)
            if (room := min(wanted, self.settings.max_length - len(ids))) > 0:
                request = Request(ids, room, TEMPERATURE, rng.getrandbits(31), None, TOP_LOGPROBS)
                fitting.append((group, request))
        ends = [tokenizer.special[end] for end in tokenizer.chat.ends]
        replies = generate(self.base.model, [request for _, request in fitting], ends)
        for (group, request), reply in zip(fitting, replies, strict=True):
            ids = [*request.ids, *reply.ids]
            trained = np.arange(len(ids)) >= len(request.ids)
            targets = as_targets(reply.top_ids, reply.top_logprobs)
            group.examples.append(Example(kind, np.array(ids, np.int32), trained, targets))

    def _follow_up(self, requests: RequestGroup, group: Group) -> Question | None:
        """It comes after the first answer that the base finished."""
        tokenizer = self.base.tokenizer
        if requests.follow_up and len(group.examples) == len(requests.questions):
            for question, example in zip(requests.questions, group.examples, strict=True):
                answer = self.base.text(example.ids[example.trained].tolist())
                if answer and example.ids[-1] == tokenizer.end:
                    turns = [message("assistant", answer), message("user", requests.follow_up)]
                    return Question(question.messages + turns)
        return None

    def _generate(self, kind: str, blocks: Sequence[int]) -> list[Group]:
        requests = self._requests(kind, blocks)
        pairs = [(asked, Group(asked.system, asked.tools, [])) for asked in requests]
        first = [(group, question) for asked, group in pairs for question in asked.questions]
        self._answer(kind, first, f"{kind} {blocks[0]}")
        later = [(group, q) for asked, group in pairs if (q := self._follow_up(asked, group))]
        self._answer(kind, later, f"after {blocks[0]}")
        return [group for _, group in pairs]

    def _cache(self) -> Path:
        settings, chat = self.settings, trained_format(self.base.tokenizer.chat)
        data = {k: v for k, v in training_data(settings).items() if k.startswith("rehearsal/")}
        keys = settings.max_length, has_on_policy_tools(settings)
        name = digest(VERSION, self.base.base.identity, self.quant, chat, keys, data)
        return user_cache() / "replay" / name

    def _blocks(self, kind: str, blocks: range) -> Iterator[Group]:
        cache, names = self._cache(), {n: f"{kind}-{n}.npz" for n in blocks}
        kept = {n: _load(self.kept / names[n], kind) for n in blocks}
        found = {n: kept[n] or _load(cache / names[n], kind) for n in blocks}
        if missing := [n for n in blocks if not found[n]]:
            made = iter(self._generate(kind, missing))
            for n in missing:
                found[n] = list(islice(made, BLOCK_GROUPS))
                _save(cache / names[n], found[n])
        for n in filterfalse(kept.get, blocks):
            with replacing(self.kept / names[n]) as scratch:
                link_or_copy(cache / names[n], scratch)
        return chain.from_iterable(found.values())

    def groups(self, kind: str, expected: int) -> Iterator[Group]:
        """Endless fresh groups. Past the `expected` number, one block is generated at a time."""
        start, total = 0, -(-expected // BLOCK_GROUPS)
        while True:
            stop = max(start + 1, min(total, start + BLOCKS_AT_ONCE))
            with progress(f"Generating {kind} rehearsal, to block {stop} of {max(stop, total)}"):
                groups = self._blocks(kind, range(start, stop))
            yield from groups
            start = stop
