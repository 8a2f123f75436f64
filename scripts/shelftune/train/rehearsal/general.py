"""Chat that is not about the books, so that the model keeps its way of talking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

from shelftune.models.chat.messages import Message, message
from shelftune.study.methods.cues import request
from shelftune.study.passages import Fact
from shelftune.study.words import stems
from shelftune.text.sentences import split_sentences
from shelftune.train.rehearsal.held_out import resembles_a_test
from shelftune.train.rehearsal.wording import wording

MIN_DECOY_WORDS = 3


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


def decoys(exchanges: Sequence[Exchange], count: int, random: Random) -> list[Exchange]:
    """Requests in the shape of study's cues, each for the first sentence of an answer of the base.

    Without them, the model answers any request of that shape with a sentence from the books.
    """
    usable = []
    for exchange in exchanges:
        sentence = "".join(split_sentences(exchange.answer.partition("\n")[0])[:1])
        if not exchange.before and len(stems(sentence)) >= MIN_DECOY_WORDS:
            usable.append((sentence, exchange.finished and sentence == exchange.answer))
    made = [
        Exchange(request(Fact(sentence, ""), random), sentence, finished)
        for sentence, finished in islice(cycle(usable), count)
    ]
    return [decoy for decoy in made if not resembles_a_test(decoy.asked)]


def unknown_messages(random: Random) -> list[Message]:
    """A question that nothing answers, so that the model may say that it does not know."""
    words = wording("unknown")
    name, other = ("".join(random.sample(words["syllables"], n)).title() for n in (3, 2))
    question, thing = random.choice(words["questions"]), random.choice(words["things"])
    asked = question.format(name=name, other=other, thing=thing)
    return [message("user", asked), message("assistant", random.choice(words["answers"]))]
