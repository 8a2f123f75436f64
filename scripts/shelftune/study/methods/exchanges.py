"""Studying a passage by the teacher's questions on it.

A teacher that writes its own answers is given the whole passage. A weaker one is given a sentence
at a time, which is then the answer.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random

from shelftune.chat.rows import Row
from shelftune.files import digest
from shelftune.study import grounding
from shelftune.study.cues import answer_spans
from shelftune.study.methods import code
from shelftune.study.methods.questions import Draft, question_row, write_questions
from shelftune.study.passages import Fact, Passage
from shelftune.study.rows import NO_REPLY, PassageRows
from shelftune.study.teachers.prompt import PASSAGE_PROMPTS, Prompt, Teacher
from shelftune.study.words import stems, words

SAMPLES = 3
"""Of a whole passage. More wordings than three add little."""
OPEN_QUESTIONS = 2
AIMED_QUESTIONS = 3
EXCHANGES_IN_A_CHAT = 3
PASSES = 2
EXCHANGE = re.compile(
    r"^[\W\d]*(Q|Question|Follow-up|Example)\b[\d *]*:[ *]*(.+?)"
    r"[\s*]+(?:A|Answer)[\d *]*:[ *]*(.+)$",
    re.MULTILINE,
)
KINDS = {"Follow-up": "follow-up", "Example": "example"}


def _passage_prompts(passage: Passage) -> list[Prompt]:
    rng = Random(digest(passage.text))
    values, lines = (passage.heading, passage.text), len(passage.facts) + 3
    tokens = 60 + len(passage.text) // 3
    return [
        Prompt("exchanges", values, rng.getrandbits(31), 0.8, tokens, lines, PASSAGE_PROMPTS)
        for _ in range(SAMPLES)
    ]


def _read_exchanges(passage: Passage, replies: Sequence[str | None]) -> PassageRows:
    made, seen, covered = PassageRows(), set(), set()
    for reply in replies:
        found = EXCHANGE.findall(reply or "")
        if not found:
            made.rejected[NO_REPLY if reply is None else "malformed"] += 1
        last: Row | None = None
        for label, question, answer in found:
            kind, wording, answer = KINDS.get(label, "question"), words(question), answer.strip()
            fault = grounding.fault_in_exchange(kind, question, answer, passage)
            fault = fault or ("repeated" if tuple(wording) in seen else None)
            if fault := fault or (
                "does not stand alone" if kind == "follow-up" and not last else None
            ):
                made.rejected[fault] += 1
                last = None
                continue
            seen.add(tuple(wording))
            said = stems(f"{question} {answer}")
            covered.add(max(passage.facts, key=lambda fact: len(stems(fact.text) & said)))
            row = question_row("question", question, answer)
            if last and kind == "follow-up":
                last["messages"] += row["messages"]
            else:
                made.rows.append(last := row)
    made.covered = len(covered)
    return made


def _write_by_passage(passages: Sequence[Passage], teacher: Teacher) -> list[PassageRows]:
    replies = teacher.write([p for passage in passages for p in _passage_prompts(passage)])
    return [
        _read_exchanges(passage, replies[place * SAMPLES : (place + 1) * SAMPLES])
        for place, passage in enumerate(passages)
    ]


def _sentence_drafts(fact: Fact) -> Iterator[Draft]:
    rng, spans = Random(digest(fact.text)), answer_spans(fact)
    for index in range(OPEN_QUESTIONS + AIMED_QUESTIONS):
        aim = [spans[index % len(spans)]] if index < AIMED_QUESTIONS else []
        values = (fact.topic, fact.text, *aim)
        task = "aimed" if aim else "question"
        yield Draft("question", Prompt(task, values, rng.getrandbits(31), 0.8, 32))


def write(passages: Sequence[Passage], teacher: Teacher, own_answers: bool) -> list[PassageRows]:
    made = {passage: PassageRows() for passage in passages}
    if source := [passage for passage in passages if passage.is_code]:
        made |= zip(source, code.write(source, teacher, own_answers), strict=True)
    prose = [passage for passage in passages if passage.facts and not passage.is_code]
    if own_answers:
        written = _write_by_passage(prose, teacher)
    else:
        written = write_questions(prose, teacher, False, _sentence_drafts, lambda *_: [])
    made |= zip(prose, written, strict=True)
    return [made[passage] for passage in passages]


def rows(passage: Passage, written: PassageRows, rng: Random) -> Iterator[Row]:
    """Written answers come several to a chat, in another order on each pass."""
    answers = {fact.text: fact.answer for fact in passage.facts}
    if all(row["messages"][1]["content"] in answers for row in written.rows):
        for row in rng.sample(written.rows, len(written.rows)):
            question, sentence = (entry["content"] for entry in row["messages"][:2])
            yield question_row(row["kind"], question, answers[sentence])
        return
    for _ in range(PASSES):
        left = rng.sample(written.rows, len(written.rows))
        while left:
            count = rng.randint(1, EXCHANGES_IN_A_CHAT)
            messages = [entry for row in left[:count] for entry in row["messages"]]
            yield {"kind": "question", "messages": messages, "source": passage.text}
            del left[:count]
