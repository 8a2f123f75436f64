"""General requests that the base generates and answers itself. A longer run gets more of them.

They do not depend on the books or the seed, so they are cached for every folder with that base.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice
from pathlib import Path
from random import Random

from shelftune.compute.device import Device
from shelftune.compute.generation import Request, generate
from shelftune.compute.model import Model
from shelftune.folders import user_cache
from shelftune.models.chat.messages import Message, message
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.models.checkpoint import Checkpoint
from shelftune.runtime.digests import parsed_fingerprint
from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.runtime.progress import progress
from shelftune.study.teachers.local import LocalTeacher
from shelftune.study.teachers.prompt import Prompt, first_line
from shelftune.train.rehearsal.general import Exchange, stock_questions
from shelftune.train.rehearsal.held_out import resembles_a_test
from shelftune.train.rehearsal.wording import FOLDER, wording

SUBJECTS = str(FOLDER / "subjects.yaml")
BLOCK = 96
"""Requests in a cached block."""
STOCK, GREETINGS, FOLLOW_UPS = 18, 4, 8
"""How many of a block's requests come from fixed lists. The base generates the rest."""
MAX_BLOCKS = 256


def request_prompts(count: int, rng: Random) -> list[Prompt]:
    """Prompts for the base to write requests, each on another subject."""
    words = wording("subjects")
    return [
        Prompt("request", values, rng.getrandbits(31), 0.9, 24, file=SUBJECTS)
        for subject in rng.sample(words["subjects"].split(), count)
        for values in [(rng.choice(words["kinds"]), subject)]
    ]


@dataclass(frozen=True)
class ExchangeGenerator:
    base: Checkpoint
    model: Model
    device: Device
    tokenizer: ChatTokenizer
    answer_tokens: int

    def lines(self, prompts: Sequence[Prompt]) -> list[str]:
        teacher = LocalTeacher(self.base, self.device).use(self.model)
        return list(map(first_line, teacher.generate(prompts))) if prompts else []

    def text(self, ids: Sequence[int]) -> str:
        special = set(self.tokenizer.special.values())
        return self.tokenizer.decode([id_ for id_ in ids if id_ not in special]).strip()

    def _requests(self, block: int) -> list[str]:
        rng, words = Random(block), wording("subjects")
        lines = self.lines(request_prompts(BLOCK - STOCK - GREETINGS - FOLLOW_UPS, rng))
        asked = [line for line in lines if line.endswith((".", "?"))]
        asked += islice(stock_questions(Random(0)), block * STOCK, (block + 1) * STOCK)
        return asked + rng.sample(words["greetings"], GREETINGS)

    def _answered(self, chats: Sequence[list[Message]]) -> list[Exchange]:
        prompts = [self.tokenizer.direct_prompt(messages) for messages in chats]
        end = self.tokenizer.end
        requests = [Request(ids, self.answer_tokens) for ids in prompts]
        generated = [reply.ids for reply in generate(self.model, requests, [end])]
        return [
            Exchange(asked["content"], answer, ids[-1] == end, tuple(m["content"] for m in before))
            for (*before, asked), ids in zip(chats, generated, strict=True)
            if (answer := self.text(ids))
        ]

    def block(self, block: int) -> list[Exchange]:
        rng, words = Random(block), wording("subjects")
        exchanges = self._answered([[message("user", asked)] for asked in self._requests(block)])
        finished = [exchange for exchange in exchanges if exchange.finished]
        follow_ups = words["follow_ups"] + words["closings"]
        chats = [
            [*first.messages(), message("user", rng.choice(follow_ups))]
            for first in rng.sample(finished, min(len(finished), FOLLOW_UPS))
        ]
        exchanges += self._answered(chats) if chats else []
        return rng.sample(exchanges, len(exchanges))


def fresh_exchanges(count: int, generator: ExchangeGenerator, kept: Path) -> list[Exchange]:
    """A copy is `kept` with the checkpoints, as another machine would generate other text."""
    files = parsed_fingerprint(SUBJECTS, str(FOLDER / "general.yaml"), str(FOLDER / "fillers.yaml"))
    opening = generator.tokenizer.direct_prompt([message("user", "")])
    key = digest(generator.base.identity, opening, generator.answer_tokens, files)
    blocks = min(-(-count // BLOCK), MAX_BLOCKS)
    exchanges = []
    with progress("Asking the base general questions", blocks * BLOCK, "questions") as task:
        for block in range(blocks):
            paths = [kept / f"{block}.json", user_cache() / "replay" / key / f"{block}.json"]
            cached = next(filter(None, map(read_cached, paths)), None)
            cached = cached or {"exchanges": list(map(vars, generator.block(block)))}
            for path in filterfalse(read_cached, paths):
                write_json(path, cached)
            for fields in cached["exchanges"]:
                exchanges.append(Exchange(**fields | {"before": tuple(fields["before"])}))
            task.advance(BLOCK)
    return [exchange for exchange in exchanges if not resembles_a_test(exchange.asked)]
