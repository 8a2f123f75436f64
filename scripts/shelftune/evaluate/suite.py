"""The questions on the books: which to ask, and what might make their score mislead."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from shelftune.evaluate.questions import Question, read_questions
from shelftune.evaluate.results import Origin
from shelftune.models.chat.rows import Row, row_text
from shelftune.runtime.files import digest, read_jsonl
from shelftune.text.matching import mentions

GENERATED_QUESTIONS = 40
QUOTED = 3


def unstudied_questions(generated: Path) -> set[str]:
    """The questions on passages that the study budget did not reach."""
    return {entry["question"] for entry in read_jsonl(generated) if not entry.get("studied", True)}


def choose_questions(own: str | None, generated: Path) -> tuple[Origin, list[Question]]:
    if own:
        return "file", read_questions(Path(own))
    held_out = read_questions(generated, empty_ok=True)
    # Sort by hash, so that a new book displaces few questions and cached replies stay useful.
    held_out.sort(key=lambda case: digest(case.question))
    others = unstudied_questions(generated)
    unstudied = [case for case in held_out if case.question in others][: GENERATED_QUESTIONS // 2]
    sample = [case for case in held_out if case.question not in others]
    sample = sample[: GENERATED_QUESTIONS - len(unstudied)] + unstudied
    return "generated" if sample else "none", sample


def _letters(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def studied(questions: Sequence[Question], rows: Iterable[Row]) -> list[Question]:
    """The questions that appear word for word in a training row."""
    unseen = {case: _letters(case.question) for case in questions}
    for row in rows:
        text = _letters(row_text(row))
        unseen = {case: asked for case, asked in unseen.items() if asked not in text}
    return [case for case in questions if case not in unseen]


def warnings(questions: Sequence[Question], study_rows: Iterable[Row]) -> list[str]:
    """`questions` must already have their sources."""
    doubts = {
        "Word for word in the study rows, so recall looks better than it is; reword them": studied(
            questions, study_rows
        ),
        "No accepted answer was found in the dataset; check their spelling, and that their "
        "passages were kept": [case for case in questions if not case.source],
        "An accepted answer is in the question, so repeating the question counts as right": [
            case for case in questions if mentions(case.question, case.answers)
        ],
    }
    return [
        f"{doubt} ({len(found)} of {len(questions)} questions): "
        + ", ".join(f'"{case.question}"' for case in found[:QUOTED])
        + (" and others." if len(found) > QUOTED else "")
        for doubt, found in doubts.items()
        if found
    ]
