"""Finding a fact's likely answers, and building cues: questions made of the fact's own words."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from random import Random

from shelftune.study.passages import Fact
from shelftune.study.words import WORD, is_content, is_number, listed, names, stems

NAME_CUES = 3
MOST_WORDS = 5


def _phrases(text: str) -> list[str]:
    """Runs of content words."""
    runs = [
        list(run) for kept, run in groupby(WORD.finditer(text), lambda m: is_content(m[0])) if kept
    ]
    return [text[run[0].start() : run[-1].end()] for run in runs]


def answer_spans(fact: Fact) -> list[str]:
    """Likely answers, best first: numbers, names that are not in the topic, the closing words."""
    found = [word for word in WORD.findall(fact.text) if is_number(word)]
    found += [name for name in reversed(names(fact.text)) if not stems(name) <= stems(fact.topic)]
    found += [" ".join(phrase.split()[-3:]) for phrase in _phrases(fact.text)[-1:]]
    return list(dict.fromkeys(found))


def _request(chosen: list[str], random: Random) -> str:
    """Put the words in a random question frame, so that the model learns to ignore the frame."""
    if len(chosen) > 1 and random.random() < 0.6:
        cut = random.randint(1, len(chosen) - 1)
        halves = " ".join(chosen[:cut]), " ".join(chosen[cut:])
        return str(random.choice(listed("split_cues")).format(*halves))
    return str(random.choice(listed("cues")).format(" ".join(chosen)))


def name_cues(fact: Fact, random: Random) -> list[str]:
    """Ask about each name. Learning "the mascot is Basalt" does not teach who Basalt is."""
    found = [*names(fact.text), *(" ".join(p.split()[-3:]) for p in _phrases(fact.text)[-1:])]
    own = [name for name in dict.fromkeys(found) if not stems(name) <= stems(fact.topic)]
    frames = random.sample(listed("name_cues"), NAME_CUES)
    return [frame.format(name) for frame, name in zip(frames, cycle(own))]


def cue(fact: Fact, random: Random) -> str:
    """Ask with a few of the fact's words, so that any wording of a question recalls the fact."""
    spans = answer_spans(fact)
    hidden = stems(random.choice(spans[:2])) if spans and random.random() < 0.7 else set()
    found = dict.fromkeys(WORD.findall(fact.text))
    own = [word for word in found if is_content(word) and not stems(word) <= hidden]
    telling = [word for word in own if not stems(word) <= stems(fact.topic)] or own
    count = random.randint(1 + len(telling) // 4, 2 + len(telling) // 3)
    chosen = random.sample(telling, min(len(telling), count, MOST_WORDS))
    if random.random() < 0.5:
        chosen.sort(key=own.index)
    subjects = names(fact.topic) or [word for word in own if word not in telling]
    if subjects and random.random() < 0.7:
        chosen.insert(random.choice([0, len(chosen)]), random.choice(subjects))
    return _request(chosen or [fact.topic], random)


def _kind(span: str) -> str:
    if span[0].isdigit():
        return "year" if len(span) == 4 else "number"
    return "name" if span[0].isupper() else "other"


def cloze(
    fact: Fact,
    frames: Sequence[str],
    asking: Mapping[str, Sequence[str]],
    random: Random,
    cue_share: float = 0,
) -> str:
    """Ask for a span of the sentence by the words on either side of it."""
    span = random.choice(answer_spans(fact))
    parts = re.split(rf"\S*{re.escape(span)}\S*", fact.text.rstrip("."), maxsplit=1)
    if len(parts) < 2 or random.random() < cue_share:
        return cue(fact, random)
    before, after = parts
    asked = random.choice(frames).format(
        before=" ".join(before.split()[-random.randint(4, 9) :]),
        what=random.choice(asking[_kind(span)]),
        after=" ".join(after.split()[: random.randint(2, 7)]).strip(",;: "),
    )
    question = " ".join(asked.split()).replace(" ?", "?")
    # Too few words would fit any sentence.
    if not cue_share and len(stems(question) & stems(fact.text)) < 2:
        return cue(fact, random)
    return question[0].upper() + question[1:]
