"""The `questions` method: the teacher asks questions about a passage.

With written answers, the teacher is given a whole passage of prose. With extractive answers it is
given one fact at a time, and the fact is the answer. Source code always goes a fact at a time.
"""

import re
from collections.abc import Iterator, Sequence
from random import Random

from shelftune.config.study import METHODS
from shelftune.models.chat.rows import Row
from shelftune.runtime.files import digest
from shelftune.study import grounding
from shelftune.study.methods.cues import answer_spans
from shelftune.study.mix import NO_REPLY, PassageRows, question_row
from shelftune.study.passages import Fact, StudyPassage
from shelftune.study.teachers.prompt import Prompt, Teacher, first_line
from shelftune.study.words import stems, words

SAMPLES = 3
"""How many times a whole passage is asked about. More wordings than three add little."""
OPEN_QUESTIONS = 2
AIMED_QUESTIONS = 3
"""For each fact. An aimed question is generated for a given answer."""
CODE_QUESTIONS = 3
EXCHANGES_IN_A_CHAT = 3
PASSES = 2
EXCHANGE = re.compile(
    r"^[\W\d]*(Q|Question|Follow-up|Example)\b[\d *]*:[ *]*(.+?)"
    r"[\s*]+(?:A|Answer)[\d *]*:[ *]*(.+)$",
    re.MULTILINE,
)
KINDS = {"Follow-up": "follow-up", "Example": "example"}


def _passage_prompts(passage: StudyPassage) -> Iterator[Prompt]:
    rng, file = Random(digest(passage.text)), METHODS["questions"].prompts
    values, lines = (passage.heading, passage.text), len(passage.facts) + 3
    tokens = 60 + len(passage.text) // 3
    for _ in range(SAMPLES):
        yield Prompt("exchanges", values, rng.getrandbits(31), 0.8, tokens, lines, file)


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


def _read_exchanges(passage: StudyPassage, replies: Sequence[str | None]) -> PassageRows:
    made, seen, covered = PassageRows(), set(), set()
    for reply in replies:
        found = EXCHANGE.findall(reply or "")
        if not found:
            made.rejected[NO_REPLY if reply is None else "malformed"] += 1
        last: Row | None = None
        for label, question, answer in found:
            kind, wording, answer = KINDS.get(label, "question"), words(question), answer.strip()
            fault = grounding.fault_in_exchange(question, answer, passage, kind)
            if not fault and tuple(wording) in seen:
                fault = "repeated"
            if not fault and kind == "follow-up" and not last:
                fault = "does not stand alone"
            if fault:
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


def _by_passage(passages: Sequence[StudyPassage], teacher: Teacher) -> list[PassageRows]:
    replies = teacher.generate([p for passage in passages for p in _passage_prompts(passage)])
    return [
        _read_exchanges(passage, replies[place * SAMPLES : (place + 1) * SAMPLES])
        for place, passage in enumerate(passages)
    ]


def _line(reply: str | None, made: PassageRows) -> str:
    if reply is None:
        made.rejected[NO_REPLY] += 1
    return first_line(reply or "")


def _by_fact(
    passages: Sequence[StudyPassage], teacher: Teacher, written_answers: bool
) -> list[PassageRows]:
    """The fact is the answer, unless the teacher writes one that passes the checks."""
    results = [PassageRows() for _ in passages]
    facts = [
        (fact, passage, made, _fact_prompts(fact, passage))
        for passage, made in zip(passages, results, strict=True)
        for fact in passage.facts
    ]
    replies = iter(teacher.generate([prompt for *_, prompts in facts for prompt in prompts]))
    unanswered = []
    for fact, passage, made, prompts in facts:
        seen = set()
        for prompt in prompts:
            question = _line(next(replies), made)
            fault = grounding.fault_in_question(question, fact, passage)
            if fault or tuple(words(question)) in seen:
                made.rejected[fault or "repeated"] += 1
                continue
            seen.add(tuple(words(question)))
            made.rows.append(row := question_row("question", question, fact.text))
            if written_answers:
                asked = Prompt("answer", (passage.source, question), prompt.seed, 0.3, 96)
                unanswered.append((asked, row, passage, made))
        made.covered += bool(seen)
    answers = teacher.generate([asked for asked, *_ in unanswered])
    for (asked, row, passage, made), reply in zip(unanswered, answers, strict=True):
        answer = _line(reply, made)
        if fault := grounding.fault_in_exchange(asked.values[-1], answer, passage):
            made.rejected[fault] += 1
        else:
            row["messages"][1]["content"] = answer
    return results


def generate(
    passages: Sequence[StudyPassage], teacher: Teacher, written_answers: bool
) -> list[PassageRows]:
    code = [passage for passage in passages if passage.is_code]
    prose = [passage for passage in passages if passage.facts and not passage.is_code]
    made = _by_fact(code, teacher, written_answers)
    made += _by_passage(prose, teacher) if written_answers else _by_fact(prose, teacher, False)
    found = dict(zip(code + prose, made, strict=True))
    return [found.get(passage, PassageRows()) for passage in passages]


def rows(passage: StudyPassage, generated: PassageRows, rng: Random) -> Iterator[Row]:
    """Written answers come several to a chat, in another order on each pass."""
    answers = {fact.text: fact.answer for fact in passage.facts}
    if all(row["messages"][1]["content"] in answers for row in generated.rows):
        for row in rng.sample(generated.rows, len(generated.rows)):
            question, sentence = (entry["content"] for entry in row["messages"][:2])
            yield question_row(row["kind"], question, answers[sentence])
        return
    for _ in range(PASSES):
        left = rng.sample(generated.rows, len(generated.rows))
        while left:
            count = rng.randint(1, EXCHANGES_IN_A_CHAT)
            messages = [entry for row in left[:count] for entry in row["messages"]]
            yield {"kind": "question", "messages": messages, "source": passage.text}
            del left[:count]
