"""Generating test questions, on passages within the budget and beyond it. None is trained on."""

import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shelftune.runtime.files import digest, read_cached, write_json
from shelftune.runtime.progress import progress
from shelftune.study.grounding import fault_in_question, fault_in_test
from shelftune.study.methods.cues import answer_spans
from shelftune.study.outputs import Studied
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.recipe import cache_path
from shelftune.study.teachers.prompt import Prompt, Teacher, first_line, tasks
from shelftune.study.words import stems, words

PASSAGES = 48
"""A small teacher writes a usable question for about half."""
TRIES = 2


def _prompts(fact: Fact, tries: int) -> list[Prompt]:
    spans = answer_spans(fact)
    return [
        Prompt("aimed", (fact.topic, fact.text, spans[seed % len(spans)]), seed, 0.6, 32)
        for seed in range(tries)
    ]


def _replies(prompts: Sequence[Prompt], teacher: Teacher) -> dict[Prompt, str]:
    def path(prompt: Prompt) -> Path:
        return cache_path(tasks()[prompt.task], teacher.identity, prompt.values, prompt.seed)

    replies = {p: cached["reply"] for p in prompts if (cached := read_cached(path(p)))}
    if missing := [prompt for prompt in prompts if prompt not in replies]:
        with progress("Generating test questions"):
            for prompt, reply in zip(missing, teacher.generate(missing), strict=True):
                replies[prompt] = first_line(reply or "")
                if reply is not None:
                    write_json(path(prompt), {"reply": replies[prompt]})
    return replies


def _questions(
    drawn: Sequence[tuple[StudyPassage, Fact]], teacher: Teacher, tries: int
) -> list[dict[str, Any]]:
    """Keep well-formed questions that the teacher answers correctly when shown the sentence."""
    prompts = {fact: _prompts(fact, tries) for _, fact in drawn}
    replies = _replies([prompt for own in prompts.values() for prompt in own], teacher)
    found: dict[Prompt, dict[str, Any]] = {}
    for passage, fact in drawn:
        for prompt in prompts[fact]:
            question, answer = replies[prompt], prompt.values[-1]
            if not (fault_in_question(question, fact, passage) or fault_in_test(question, answer)):
                check = Prompt("answer", (f"{fact.topic}. {fact.text}", question), 0, 0.0, 48)
                asked = {"question": question, "answers": [answer], "source": fact.text}
                found[check] = asked | {"row": passage.row}
                break
    answers = _replies(list(found), teacher)
    return [q for check, q in found.items() if stems(q["answers"][0]) <= stems(answers[check])]


def held_out_questions(
    studied: Studied, rest: Sequence[StudyPassage], teacher: Teacher
) -> list[dict[str, Any]]:
    """Facts are drawn by their hash, so that a new book displaces few.

    Beyond the budget each is from another passage. Within it a short book has too few for that.
    """
    prose = (passage for passage in rest if passage.facts and not passage.is_code)
    beyond = [
        (passage, min(passage.facts, key=lambda fact: digest(fact.text)))
        for passage in heapq.nsmallest(PASSAGES, prose, lambda passage: passage.id)
    ]
    facts = ((p, fact) for p in studied.passages if not p.is_code for fact in p.facts)
    within = heapq.nsmallest(PASSAGES, facts, lambda drawn: digest(drawn[1].text))
    found = [{**asked, "studied": False} for asked in _questions(beyond, teacher, TRIES)]
    found += _questions(within, teacher, 1)

    wordings = {tuple(words(asked["question"])) for asked in found}
    trained = wordings.intersection(tuple(words(question)) for question in studied.questions())
    return [asked for asked in found if tuple(words(asked["question"])) not in trained]
