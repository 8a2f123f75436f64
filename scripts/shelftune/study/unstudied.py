"""Test questions on passages that the budget did not reach. Nothing here is trained on."""

import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shelftune.files import digest, read_cached, write_json
from shelftune.folders import STORE
from shelftune.progress import progress
from shelftune.study.cues import answer_spans
from shelftune.study.grounding import fault_in_question
from shelftune.study.methods.questions import first_line
from shelftune.study.passages import Fact, Passage
from shelftune.study.teachers.prompt import Prompt, Teacher, tasks
from shelftune.study.words import stems

PASSAGES = 48
"""A small teacher writes a usable question for about half."""
TRIES = 2


def _fact(passage: Passage) -> Fact:
    return min(passage.facts, key=lambda fact: digest(fact.text))


def _prompts(fact: Fact) -> list[Prompt]:
    spans = answer_spans(fact)
    return [
        Prompt("aimed", (fact.topic, fact.text, spans[seed % len(spans)]), seed, 0.6, 32)
        for seed in range(TRIES)
    ]


def _replies(prompts: Sequence[Prompt], teacher: Teacher) -> dict[Prompt, str]:
    def path(prompt: Prompt) -> Path:
        key = digest(tasks()[prompt.task], teacher.identity, prompt.values, prompt.seed)
        return STORE / "study" / key[:2] / f"{key}.json"

    replies = {p: cached["reply"] for p in prompts if (cached := read_cached(path(p)))}
    if missing := [prompt for prompt in prompts if prompt not in replies]:
        with progress("Writing test questions on the rest of the shelf"):
            for prompt, reply in zip(missing, teacher.write(missing), strict=True):
                replies[prompt] = first_line(reply or "")
                if reply is not None:
                    write_json(path(prompt), {"reply": replies[prompt]})
    return replies


def unstudied_questions(rest: Sequence[Passage], teacher: Teacher) -> list[dict[str, Any]]:
    """Passages are drawn by their hash, so that a new book displaces few."""
    prose = (passage for passage in rest if not passage.is_code)
    drawn = {p: _prompts(_fact(p)) for p in heapq.nsmallest(PASSAGES, prose, lambda p: p.id)}
    replies = _replies([prompt for prompts in drawn.values() for prompt in prompts], teacher)
    found = []
    for passage, prompts in drawn.items():
        fact = _fact(passage)
        for prompt in prompts:
            question, answer = replies[prompt], prompt.values[-1]
            gives_it_away = stems(answer) & stems(question)
            if not gives_it_away and not fault_in_question(question, fact, passage):
                asked = {"question": question, "answers": [answer], "source": fact.text}
                found.append(asked | {"row": passage.row, "studied": False})
                break
    return found
