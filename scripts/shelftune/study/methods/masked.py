"""Studying with no teacher: a passage is asked for from a copy that lacks many of its words."""

import re
from collections.abc import Iterator
from random import Random

from shelftune.chat.rows import Row
from shelftune.sentences import UNSPACED
from shelftune.study.methods.questions import question_row
from shelftune.study.passages import Passage
from shelftune.study.rows import PassageRows
from shelftune.study.words import request_frames

GAP = "…"
MASKED_SHARES = (0.5, 0.95)
"""A word that is shown is copied and not learned, so most are hidden."""
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def _masked(text: str, rng: Random) -> str:
    share = rng.uniform(*MASKED_SHARES)
    holed = _WORD.sub(lambda word: GAP if rng.random() < share else word[0], text)
    return re.sub(rf"{GAP}(?:\s*{GAP})+", GAP, holed)


def rows(passage: Passage, _: PassageRows, rng: Random) -> Iterator[Row]:
    on = f" on {passage.heading}" if passage.heading else ""
    while True:
        frame = rng.choice(request_frames()["masked"])
        asked = frame.format(on=on, text=_masked(passage.text, rng))
        yield question_row("masked", asked, passage.text)
