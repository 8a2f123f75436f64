"""Studying prose: questions, cues and a restatement for each sentence."""

from collections.abc import Iterator, Sequence
from random import Random

from shelftune.chat.rows import Row
from shelftune.files import digest
from shelftune.study.cues import answer_spans, cue, name_cues, subject_span
from shelftune.study.methods.questions import Draft, question_row, write_questions
from shelftune.study.passages import Fact, Passage
from shelftune.study.rows import PassageRows
from shelftune.study.teachers.prompt import Prompt, Teacher

OPEN_QUESTIONS = 3
AIMED_QUESTIONS = 4
RESTATEMENTS = 1
PROMPTS_PER_FACT = OPEN_QUESTIONS + AIMED_QUESTIONS + 1 + RESTATEMENTS
# Cues fill up to this, so that a fact on which the teacher fails is still learned.
ROWS_PER_FACT = 15


def _drafts(fact: Fact) -> Iterator[Draft]:
    rng = Random(digest(fact.text))

    def prompt(task: str, *values: str, temperature: float = 0.8, tokens: int = 32) -> Prompt:
        return Prompt(
            task, (fact.topic, fact.text, *values), rng.getrandbits(31), temperature, tokens
        )

    spans = answer_spans(fact)[:2]
    for _ in range(OPEN_QUESTIONS):
        yield Draft("question", prompt("question"))
    for index in range(AIMED_QUESTIONS):
        span = spans[index % len(spans)]
        yield Draft("question", prompt("aimed", span), span)
    yield Draft("reverse", prompt("aimed", subject_span(fact), temperature=0.6))
    for _ in range(RESTATEMENTS):
        length = 16 + len(fact.text) // 3
        yield Draft("restatement", prompt("restatement", temperature=0.6, tokens=length))


def _cues(fact: Fact, questions: int) -> list[Row]:
    rng = Random(digest(fact.text, "cues"))
    cues = name_cues(fact, rng)
    cues += [cue(fact, rng) for _ in range(ROWS_PER_FACT - questions - len(cues))]
    return [question_row("cue", asked, fact.text) for asked in dict.fromkeys(cues)]


def write(passages: Sequence[Passage], teacher: Teacher, own_answers: bool) -> list[PassageRows]:
    return write_questions(passages, teacher, own_answers, _drafts, _cues)
