"""General chat, with the base's own answers, so that the model keeps its way of talking."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from shelftune.models.chat.messages import Message, message
from shelftune.train.rehearsal.wording import wording


@dataclass(frozen=True)
class Exchange:
    asked: str
    answer: str
    finished: bool
    """Whether the base ended its answer, and was not cut off."""
    before: tuple[str, ...] = ()
    """The question and answer that it follows up, if any."""

    def messages(self) -> list[Message]:
        said = [*self.before, self.asked, self.answer]
        return [message(("user", "assistant")[turn % 2], text) for turn, text in enumerate(said)]


def stock_questions(random: Random) -> Iterator[str]:
    """Endless questions, interleaved so that even the first few cover every kind."""
    while True:
        spread = [
            ((place + random.random()) / len(kind), question)
            for kind in [*wording("general").values(), *[wording("general")["patterns"]] * 2]
            for place, question in enumerate(random.sample(kind, len(kind)))
        ]
        for _, question in sorted(spread):
            words = {gap: random.choice(fill) for gap, fill in wording("fillers").items()}
            yield question.format(a=random.randint(2, 9), b=random.randint(2, 9), **words)
