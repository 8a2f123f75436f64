"""Studying source code: questions that a definition answers."""

from collections.abc import Iterator, Sequence
from random import Random

from shelftune.files import digest
from shelftune.study.methods.questions import Draft, write_questions
from shelftune.study.passages import Fact, Passage
from shelftune.study.rows import PassageRows
from shelftune.study.teachers.prompt import Prompt, Teacher

CODE_QUESTIONS = 3


def _drafts(fact: Fact) -> Iterator[Draft]:
    rng = Random(digest(fact.text))
    for _ in range(CODE_QUESTIONS):
        yield Draft("question", Prompt("code", (fact.text,), rng.getrandbits(31), 0.8, 32))


def write(passages: Sequence[Passage], teacher: Teacher, own_answers: bool) -> list[PassageRows]:
    return write_questions(passages, teacher, own_answers, _drafts, lambda *_: [])
