"""Having a teacher write about each fact of some passages, and keeping what passes the checks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from shelftune.chat.messages import message
from shelftune.chat.rows import Row
from shelftune.study import grounding
from shelftune.study.passages import Fact, Passage
from shelftune.study.rows import PassageRows
from shelftune.study.teachers.prompt import Prompt, Teacher
from shelftune.study.words import stems, words

LABEL = re.compile(r"^[\s*]*(?:(?:Question|Answer|Rewritten)[\s*]*:[\s*]*)?")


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
    return LABEL.sub("", reply.strip()).partition("\n")[0].strip()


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
    drafts = [draft for written, *_ in work for draft in written]
    for draft, reply in zip(drafts, teacher.write([d.prompt for d in drafts]), strict=True):
        draft.text = first_line(reply)
    work = [(_checked(*entry), *entry[1:]) for entry in work]
    if own_answers:
        asked = [
            (draft, Prompt("answer", (passage.source, draft.text), draft.prompt.seed, 0.3, 96))
            for kept, _, passage, _ in work
            for draft in kept
            if draft.kind != "restatement"
        ]
        for (draft, _), reply in zip(asked, teacher.write([p for _, p in asked]), strict=True):
            draft.answer = first_line(reply)
    for entry in work:
        _add_rows(*entry, fill)
    return all_made
