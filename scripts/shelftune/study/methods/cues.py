"""The `cues` method: each fact is asked for by some of its own words. It needs no teacher."""

from collections.abc import Iterator
from random import Random

from shelftune.models.chat.rows import Row
from shelftune.study.cues import cloze, cue, name_cues
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.rows import question_row
from shelftune.study.words import request_frames

NAME_SHARE = 0.15
CLOZE_SHARE = 0.45
FOLLOW_UP_SHARE = 0.3
"""The chance that the next sentence is asked for in a second turn, if it is still to come."""


def request(fact: Fact, rng: Random) -> str:
    chance = rng.random()
    if chance < NAME_SHARE and (asked := name_cues(fact, rng)):
        return rng.choice(asked)
    if chance < NAME_SHARE + CLOZE_SHARE:
        return cloze(fact, request_frames()["cloze"], request_frames()["asking"], rng)
    return cue(fact, rng)


def rows(passage: StudyPassage, _: None, rng: Random) -> Iterator[Row]:
    while passage.facts:
        left = rng.sample(passage.facts, len(passage.facts))
        while left:
            fact = left.pop()
            row = question_row("cue", request(fact, rng), fact.answer)
            after = passage.facts[passage.facts.index(fact) + 1 :][:1]
            if after and after[0] in left and rng.random() < FOLLOW_UP_SHARE:
                left.remove(after[0])
                asked = rng.choice(request_frames()["follow_ups"]).format(request(after[0], rng))
                row["messages"] += question_row("cue", asked, after[0].text)["messages"]
            yield row
