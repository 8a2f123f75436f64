"""General chat, with the base's own answers, so that the model keeps its way of talking."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from shelftune.chat.messages import Message, message
from shelftune.rehearsal.wording import wording

# Gives the base's answer to each conversation, and whether it ended that answer itself.
Answerer = Callable[[Sequence[list[Message]]], list[tuple[str, bool]]]


@dataclass(frozen=True)
class Exchange:
    asked: str
    answer: str
    finished: bool
    before: tuple[str, ...] = ()
    """The question and answer that it follows up, if any."""

    def messages(self) -> list[Message]:
        said = [*self.before, self.asked, self.answer]
        return [message(("user", "assistant")[turn % 2], text) for turn, text in enumerate(said)]


def stock_questions(random: Random) -> Iterator[str]:
    """Every kind of question in its share, however few are taken."""
    while True:
        spread = [
            ((place + random.random()) / len(kind), question)
            for kind in [*wording("general").values(), *[wording("general")["patterns"]] * 2]
            for place, question in enumerate(random.sample(kind, len(kind)))
        ]
        for _, question in sorted(spread):
            words = {gap: random.choice(fill) for gap, fill in wording("fillers").items()}
            yield question.format(a=random.randint(2, 9), b=random.randint(2, 9), **words)


def general_exchanges(count: int, answer: Answerer) -> list[Exchange]:
    """The questions do not depend on the training seed, so that their answers can be cached."""
    asked = list(itertools.islice(stock_questions(Random(0)), count))
    answers = answer([[message("user", question)] for question in asked])
    return [Exchange(a, *said) for a, said in zip(asked, answers, strict=True) if said[0].strip()]


def general_messages(
    exchange: Exchange, others: Sequence[Exchange], random: Random
) -> list[Message]:
    """The exchange alone, or after another."""
    earlier = random.choice(others)
    turns = [earlier, exchange] if random.random() < 0.12 and earlier.finished else [exchange]
    return [entry for turn in turns for entry in turn.messages()]
