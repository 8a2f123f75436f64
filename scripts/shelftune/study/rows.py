"""Having a teacher write about passages, and keeping what passes the checks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from shelftune.chat.messages import message
from shelftune.chat.rows import Row
from shelftune.files import digest
from shelftune.study import grounding
from shelftune.study.cues import answer_spans, cue, name_cues, subject_span
from shelftune.study.passages import Fact, Passage
from shelftune.study.teachers.prompt import Prompt, Teacher
from shelftune.study.words import stems, words

OPEN_QUESTIONS = 3
AIMED_QUESTIONS = 4
RESTATEMENTS = 1
PROMPTS_PER_FACT = OPEN_QUESTIONS + AIMED_QUESTIONS + 1 + RESTATEMENTS
# Cues fill up to this, so that a fact on which the teacher fails is still learned.
ROWS_PER_FACT = 15
CODE_QUESTIONS = 3
LABEL = re.compile(r"^[\s*]*(?:(?:Question|Answer|Rewritten)[\s*]*:[\s*]*)?")


@dataclass
class PassageRows:
    """All that was written about one passage."""

    rows: list[Row] = field(default_factory=list)
    held_out: list[dict[str, Any]] = field(default_factory=list)
    rejected: dict[str, int] = field(default_factory=Counter)
    covered: int = 0
    """Facts with at least one of the teacher's questions."""


@dataclass
class Draft:
    kind: str
    prompt: Prompt
    span: str = ""
    text: str = ""
    answer: str | None = None


def _first_line(reply: str) -> str:
    return LABEL.sub("", reply.strip()).partition("\n")[0].strip()


def _drafts(fact: Fact, is_code: bool) -> Iterator[Draft]:
    rng = Random(digest(fact.text))

    def prompt(task: str, *values: str, temperature: float = 0.8, tokens: int = 32) -> Prompt:
        return Prompt(task, values, rng.getrandbits(31), temperature, tokens)

    if is_code:
        yield from (Draft("question", prompt("code", fact.text)) for _ in range(CODE_QUESTIONS))
        return
    given, spans = (fact.topic, fact.text), answer_spans(fact)[:2]
    for _ in range(OPEN_QUESTIONS):
        yield Draft("question", prompt("question", *given))
    for index in range(AIMED_QUESTIONS):
        span = spans[index % len(spans)]
        yield Draft("question", prompt("aimed", *given, span), span)
    yield Draft("reverse", prompt("aimed", *given, subject_span(fact), temperature=0.6))
    for _ in range(RESTATEMENTS):
        length = 16 + len(fact.text) // 3
        yield Draft("restatement", prompt("restatement", *given, temperature=0.6, tokens=length))


def _checked(drafts: list[Draft], fact: Fact, passage: Passage, made: PassageRows) -> list[Draft]:
    kept: dict[tuple[str, ...], Draft] = {}
    for draft in drafts:
        if draft.kind == "restatement":
            fault = grounding.fault_in_restatement(draft.text, fact, passage)
        else:
            fault = grounding.fault_in_question(draft.text, fact, passage)
        wording = tuple(words(draft.text))
        if fault := fault or ("repeated" if wording in kept else None):
            made.rejected[fault] += 1
        else:
            kept[wording] = draft
    return list(kept.values())


def _question_row(kind: str, question: str, answer: str) -> Row:
    return {"kind": kind, "messages": [message("user", question), message("assistant", answer)]}


def _add_rows(drafts: list[Draft], fact: Fact, passage: Passage, made: PassageRows) -> None:
    questions = [draft for draft in drafts if draft.kind != "restatement"]
    made.covered += bool(questions)
    testable = [q for q in questions if q.span and not stems(q.span) & stems(q.text)]
    if testable and len(questions) >= 4:
        questions.remove(held := testable[0])
        made.held_out.append({"question": held.text, "answers": [held.span], "source": fact.text})
    rows = []
    for draft in questions:
        answer = fact.text
        if draft.answer is not None:
            if fault := grounding.fault_in_answer(draft.answer, draft.text, fact, passage.source):
                made.rejected[fault] += 1
            else:
                answer = draft.answer
        rows.append(_question_row(draft.kind, draft.text, answer))
    if not passage.is_code:
        rng = Random(digest(fact.text, "cues"))
        cues = name_cues(fact, rng)
        cues += [cue(fact, rng) for _ in range(ROWS_PER_FACT - len(rows) - len(cues))]
        rows += [_question_row("cue", asked, fact.text) for asked in dict.fromkeys(cues)]
    rows += [{"kind": d.kind, "text": d.text} for d in drafts if d.kind == "restatement"]
    made.rows += rows


def write_rows(
    passages: Sequence[Passage], teacher: Teacher, own_answers: bool
) -> list[PassageRows]:
    """Without `own_answers`, or where one fails its check, the answer is the sentence itself."""
    all_made = [PassageRows() for _ in passages]
    work = [
        (list(_drafts(fact, passage.is_code)), fact, passage, made)
        for passage, made in zip(passages, all_made, strict=True)
        for fact in passage.facts
    ]
    drafts = [draft for written, *_ in work for draft in written]
    for draft, reply in zip(drafts, teacher.write([d.prompt for d in drafts]), strict=True):
        draft.text = _first_line(reply)
    work = [(_checked(*entry), *entry[1:]) for entry in work]
    if own_answers:
        asked = [
            (draft, Prompt("answer", (passage.source, draft.text), draft.prompt.seed, 0.3, 96))
            for kept, _, passage, _ in work
            for draft in kept
            if draft.kind != "restatement"
        ]
        for (draft, _), reply in zip(asked, teacher.write([p for _, p in asked]), strict=True):
            draft.answer = _first_line(reply)
    for entry in work:
        _add_rows(*entry)
    return all_made
