"""The `questions` method for a small teacher, which asks about one fact. The fact is the answer."""

from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random

from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest
from shelftune.study.grounding import fault_in_question
from shelftune.study.methods.cues import answer_spans
from shelftune.study.mix import NO_REPLY, PassageRows, question_row
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.teachers.prompt import Prompt, Teacher, first_line
from shelftune.study.words import words

OPEN_QUESTIONS = 2
AIMED_QUESTIONS = 3
"""For each fact. An aimed question is generated for a given answer."""
CODE_QUESTIONS = 3


def _fact_prompts(fact: Fact, passage: StudyPassage) -> list[Prompt]:
    asked: list[tuple[str, tuple[str, ...]]]
    if passage.is_code:
        asked = [("code", (fact.text,))] * CODE_QUESTIONS
    else:
        spans, shown = answer_spans(fact), (fact.topic, fact.text)
        asked = [("aimed", (*shown, spans[n % len(spans)])) for n in range(AIMED_QUESTIONS)]
        asked += [("question", shown)] * OPEN_QUESTIONS
    rng = Random(digest(fact.text))
    return [Prompt(task, values, rng.getrandbits(31), 0.8, 32) for task, values in asked]


def _checked(passage: StudyPassage, replies: Iterator[str | None]) -> PassageRows:
    made = PassageRows()
    for fact in passage.facts:
        seen = set()
        for reply in islice(replies, len(_fact_prompts(fact, passage))):
            question = first_line(reply or "")
            fault = NO_REPLY if reply is None else fault_in_question(question, fact, passage)
            if fault or tuple(words(question)) in seen:
                made.rejected[fault or "repeated"] += 1
                continue
            seen.add(tuple(words(question)))
            made.rows.append(question_row("question", question, fact.text))
        made.covered += bool(seen)
    return made


def generate(passages: Sequence[StudyPassage], teacher: Teacher) -> list[PassageRows]:
    prompts = [p for passage in passages for f in passage.facts for p in _fact_prompts(f, passage)]
    replies = iter(teacher.generate(prompts))
    return [_checked(passage, replies) for passage in passages]


def rows(passage: StudyPassage, generated: PassageRows, rng: Random) -> Iterator[Row]:
    answers = {fact.text: fact.answer for fact in passage.facts}
    for row in rng.sample(generated.rows, len(generated.rows)):
        question, sentence = (entry["content"] for entry in row["messages"][:2])
        yield question_row(row["kind"], question, answers[sentence])
