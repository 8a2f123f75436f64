"""Having a teacher write about each fact of some passages, and keeping what passes the checks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from shelftune.chat.messages import message
from shelftune.chat.rows import Row
from shelftune.study import grounding
from shelftune.study.passages import Fact, Passage
from shelftune.study.rows import NO_REPLY, PassageRows
from shelftune.study.teachers.prompt import Prompt, Teacher
from shelftune.study.words import stems, words

LEAD_IN = re.compile(r"|.*:\**|```\w*|(?:Sure|Certainly|Of course|Okay)\W*")
QUOTED = re.compile(r'^["“]?([^"“”*]*)(?:["”]|\*+)$')
LABEL = re.compile(r"^[\s*]*(?:(?:-|\d\.) +)?(?:(?:Question|Answer|Rewritten)[\s*]*:[\s*]*)?")


@dataclass
class Draft:
    kind: str
    prompt: Prompt
    span: str = ""
    text: str = ""
    answer: str | None = None


Drafts = Callable[[Fact], Iterable[Draft]]
Fill = Callable[[Fact, int], list[Row]]
"""More rows for a fact that has so many questions."""


def first_line(reply: str) -> str:
    """Of what was asked for: not of a lead-in, and without a label, a list mark or quotes."""
    lines = [LABEL.sub("", line).strip() for line in reply.strip().splitlines()]
    said = [line for line in lines if not LEAD_IN.fullmatch(line)] or lines or [""]
    return QUOTED.sub(r"\1", said[0])


def _replies(teacher: Teacher, asked: Sequence[tuple[Prompt, PassageRows]]) -> list[str]:
    replies = teacher.write([prompt for prompt, _ in asked])
    for reply, (_, made) in zip(replies, asked, strict=True):
        if reply is None:
            made.rejected[NO_REPLY] += 1
    return [first_line(reply or "") for reply in replies]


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


def question_row(kind: str, question: str, answer: str) -> Row:
    return {"kind": kind, "messages": [message("user", question), message("assistant", answer)]}


def _add_rows(
    drafts: list[Draft], fact: Fact, passage: Passage, made: PassageRows, fill: Fill
) -> None:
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
        rows.append(question_row(draft.kind, draft.text, answer))
    rows += fill(fact, len(rows))
    rows += [{"kind": d.kind, "text": d.text} for d in drafts if d.kind == "restatement"]
    made.rows += rows


def write_questions(
    passages: Sequence[Passage], teacher: Teacher, own_answers: bool, draft_for: Drafts, fill: Fill
) -> list[PassageRows]:
    """Without `own_answers`, or where one fails its check, the answer is the sentence itself."""
    all_made = [PassageRows() for _ in passages]
    work = [
        (list(draft_for(fact)), fact, passage, made)
        for passage, made in zip(passages, all_made, strict=True)
        for fact in passage.facts
    ]
    drafts = [(draft, made) for written, _, _, made in work for draft in written]
    lines = _replies(teacher, [(draft.prompt, made) for draft, made in drafts])
    for (draft, _), line in zip(drafts, lines, strict=True):
        draft.text = line
    work = [(_checked(*entry), *entry[1:]) for entry in work]
    if own_answers:
        asked = [
            (
                draft,
                Prompt("answer", (passage.source, draft.text), draft.prompt.seed, 0.3, 96),
                made,
            )
            for kept, _, passage, made in work
            for draft in kept
            if draft.kind != "restatement"
        ]
        lines = _replies(teacher, [(prompt, made) for _, prompt, made in asked])
        for (draft, *_), line in zip(asked, lines, strict=True):
            draft.answer = line
    for entry in work:
        _add_rows(*entry, fill)
    return all_made
