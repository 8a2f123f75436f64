"""General chat, with the base's own answers, so that the model keeps its way of talking."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from shelftune.chat.messages import Conversation, Message, message
from shelftune.rehearsal.tools import idle_tools
from shelftune.rehearsal.wording import any_system, wording

# Gives the base's answer to each conversation, and whether it ended that answer itself.
Answerer = Callable[[Sequence[list[Message]]], list[tuple[str, bool]]]


@dataclass(frozen=True)
class Exchange:
    asked: list[Message]
    answer: str
    finished: bool


def _questions(random: Random) -> Iterator[str]:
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
    random = Random(0)
    asked = [
        [*any_system(random), message("user", question)]
        for question in itertools.islice(_questions(random), count)
    ]
    answers = answer(asked)
    return [Exchange(a, *said) for a, said in zip(asked, answers, strict=True) if said[0].strip()]


def general_conversation(
    exchange: Exchange, others: Sequence[Exchange], random: Random
) -> Conversation:
    """The exchange alone, after another, or beside tools of which none should be called."""
    *system, question = exchange.asked
    earlier = random.choice(others)
    history = []
    if random.random() < 0.12 and earlier.finished:
        history = [earlier.asked[-1], message("assistant", earlier.answer)]
    messages = [*system, *history, question, message("assistant", exchange.answer)]
    return Conversation(messages, idle_tools(random) if random.random() < 0.3 else [])
