"""The general questions that a model is tested on, and keeping their wording out of rehearsal."""

import re
from functools import cache

from shelftune.train.rehearsal.wording import wording

PATTERN_WORDS = 4


def general_questions() -> dict[str, list[str]]:
    """Questions with their accepted answers, mixed so that the first few cover all kinds."""
    placed = [
        ((place + 0.5) / len(kind), question, answers)
        for kind in wording("held_out").values()
        for place, (question, answers) in enumerate(kind.items())
    ]
    return {question: list(map(str, answers)) for _, question, answers in sorted(placed)}


def _patterns(text: str) -> set[tuple[str, ...]]:
    """The text's word n-grams, with all numbers treated as equal."""
    words = re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold()))
    starts = range(max(len(words) - PATTERN_WORDS, 0) + 1)
    return {tuple(words[start : start + PATTERN_WORDS]) for start in starts}


@cache
def _tested_patterns() -> set[tuple[str, ...]]:
    return {pattern for question in general_questions() for pattern in _patterns(question)}


def resembles_a_test(request: str) -> bool:
    return not _patterns(request).isdisjoint(_tested_patterns())
