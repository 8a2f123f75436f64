"""The `cues` method: each fact is asked for by some of its own words. It needs no teacher."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, groupby
from random import Random

from shelftune.models.chat.rows import Row
from shelftune.study.mix import question_row
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.words import WORD, is_content, is_number, listed, names, stems

NAME_CUES = 3
MOST_WORDS = 5
NAME_SHARE = 0.15
CLOZE_SHARE = 0.45
FOLLOW_UP_SHARE = 0.3
"""The chance that the next sentence is asked for in a second turn, if it is still to come."""


def _closing_words(text: str) -> list[str]:
    """The end of the last run of content words, if the text has any."""
    runs = [
        list(run) for kept, run in groupby(WORD.finditer(text), lambda m: is_content(m[0])) if kept
    ]
    return [" ".join(text[run[0].start() : run[-1].end()].split()[-3:]) for run in runs[-1:]]


def answer_spans(fact: Fact) -> list[str]:
    """Likely answers, best first: numbers, names that are not in the topic, the closing words."""
    found = [word for word in WORD.findall(fact.text) if is_number(word)]
    found += [name for name in reversed(names(fact.text)) if not stems(name) <= stems(fact.topic)]
    return list(dict.fromkeys(found + _closing_words(fact.text)))


def _framed(chosen: list[str], rng: Random) -> str:
    """Put the words in a random question frame, so that the model learns to ignore the frame."""
    if len(chosen) > 1 and rng.random() < 0.6:
        cut = rng.randint(1, len(chosen) - 1)
        halves = " ".join(chosen[:cut]), " ".join(chosen[cut:])
        return str(rng.choice(listed("split_cues")).format(*halves))
    return str(rng.choice(listed("cues")).format(" ".join(chosen)))


def name_cues(fact: Fact, rng: Random) -> list[str]:
    """Ask about each name. Learning "the mascot is Basalt" does not teach who Basalt is."""
    found = dict.fromkeys(names(fact.text) + _closing_words(fact.text))
    own = [name for name in found if not stems(name) <= stems(fact.topic)]
    frames = rng.sample(listed("name_cues"), NAME_CUES)
    return [frame.format(name) for frame, name in zip(frames, cycle(own))]


def cue(fact: Fact, rng: Random) -> str:
    """Ask with a few of the fact's words, so that any wording of a question recalls the fact."""
    spans = answer_spans(fact)
    hidden = stems(rng.choice(spans[:2])) if spans and rng.random() < 0.7 else set()
    found = dict.fromkeys(WORD.findall(fact.text))
    own = [word for word in found if is_content(word) and not stems(word) <= hidden]
    telling = [word for word in own if not stems(word) <= stems(fact.topic)] or own
    count = rng.randint(1 + len(telling) // 4, 2 + len(telling) // 3)
    chosen = rng.sample(telling, min(len(telling), count, MOST_WORDS))
    if rng.random() < 0.5:
        chosen.sort(key=own.index)
    subjects = names(fact.topic) or [word for word in own if word not in telling]
    if subjects and rng.random() < 0.7:
        chosen.insert(rng.choice([0, len(chosen)]), rng.choice(subjects))
    return _framed(chosen or [fact.topic], rng)


def _kind(span: str) -> str:
    if span[0].isdigit():
        return "year" if len(span) == 4 else "number"
    return "name" if span[0].isupper() else "other"


def cloze(
    fact: Fact,
    frames: Sequence[str],
    asking: Mapping[str, Sequence[str]],
    rng: Random,
    cue_share: float = 0,
) -> str:
    """Ask for a span of the sentence by the words on either side of it."""
    span = rng.choice(answer_spans(fact))
    parts = re.split(rf"\S*{re.escape(span)}\S*", fact.text.rstrip("."), maxsplit=1)
    if len(parts) < 2 or rng.random() < cue_share:
        return cue(fact, rng)
    before, after = parts
    asked = rng.choice(frames).format(
        before=" ".join(before.split()[-rng.randint(4, 9) :]),
        what=rng.choice(asking[_kind(span)]),
        after=" ".join(after.split()[: rng.randint(2, 7)]).strip(",;: "),
    )
    question = " ".join(asked.split()).replace(" ?", "?")
    # Too few words would fit any sentence.
    if not cue_share and len(stems(question) & stems(fact.text)) < 2:
        return cue(fact, rng)
    return question[0].upper() + question[1:]


def request(fact: Fact, rng: Random) -> str:
    chance = rng.random()
    if chance < NAME_SHARE and (asked := name_cues(fact, rng)):
        return rng.choice(asked)
    if chance < NAME_SHARE + CLOZE_SHARE:
        return cloze(fact, listed("cloze", "requests.yaml"), listed("asking", "requests.yaml"), rng)
    return cue(fact, rng)


def rows(passage: StudyPassage, _: object, rng: Random) -> Iterator[Row]:
    while passage.facts:
        left = rng.sample(passage.facts, len(passage.facts))
        while left:
            fact = left.pop()
            row = question_row("cue", request(fact, rng), fact.answer)
            after = passage.facts[passage.facts.index(fact) + 1 :][:1]
            if after and after[0] in left and rng.random() < FOLLOW_UP_SHARE:
                left.remove(after[0])
                frame = rng.choice(listed("follow_ups", "requests.yaml"))
                asked = frame.format(request(after[0], rng))
                row["messages"] += question_row("cue", asked, after[0].text)["messages"]
            yield row
