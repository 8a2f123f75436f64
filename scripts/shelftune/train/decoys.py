"""Requests in the shape of study's cues, on what the base knows and not on the books.

Without them, the model learns to answer any request of that shape with a sentence from the books.
"""

from collections.abc import Sequence
from itertools import cycle, islice
from random import Random

from shelftune.study.methods.cues import request
from shelftune.study.passages import Fact
from shelftune.study.words import stems
from shelftune.text.sentences import split_sentences
from shelftune.train.rehearsal.general import Exchange
from shelftune.train.rehearsal.held_out import resembles_a_test

MIN_WORDS = 3


def _first_sentence(exchange: Exchange) -> tuple[str, bool]:
    """The answer's first sentence, and whether the base's turn ended there."""
    sentence = "".join(split_sentences(exchange.answer.partition("\n")[0])[:1])
    return sentence, exchange.finished and sentence == exchange.answer


def decoys(exchanges: Sequence[Exchange], count: int, random: Random) -> list[Exchange]:
    """A decoy asks for the first sentence of one of the base's answers, by some of its words."""
    sentences = (_first_sentence(exchange) for exchange in exchanges if not exchange.before)
    usable = ((text, ended) for text, ended in sentences if len(stems(text)) >= MIN_WORDS)
    made = [
        Exchange(request(Fact(text, ""), random), text, ended)
        for text, ended in islice(cycle(usable), count)
    ]
    return [decoy for decoy in made if not resembles_a_test(decoy.asked)]
