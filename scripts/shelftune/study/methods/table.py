"""Which way each passage is studied. A new way is a file beside this one, and a row here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shelftune.study.methods import code, sentences
from shelftune.study.passages import Passage
from shelftune.study.rows import PassageRows
from shelftune.study.teachers.prompt import Teacher


@dataclass(frozen=True)
class Method:
    takes: Callable[[Passage], bool]
    write: Callable[[Sequence[Passage], Teacher, bool], list[PassageRows]]
    prompts_per_fact: int
    rows_per_fact: int
    """For the estimates of time and of tokens."""


METHODS = [
    Method(lambda passage: passage.is_code, code.write, code.CODE_QUESTIONS, code.CODE_QUESTIONS),
    Method(lambda _: True, sentences.write, sentences.PROMPTS_PER_FACT, sentences.ROWS_PER_FACT),
]


def method_for(passage: Passage) -> Method:
    return next(method for method in METHODS if method.takes(passage))


def write_rows(
    passages: Sequence[Passage], teacher: Teacher, own_answers: bool
) -> list[PassageRows]:
    made: dict[Passage, PassageRows] = {}
    for method in METHODS:
        if taken := [passage for passage in passages if method_for(passage) is method]:
            made |= zip(taken, method.write(taken, teacher, own_answers), strict=True)
    return [made[passage] for passage in passages]
