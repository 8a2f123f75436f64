"""Questions on the books, and the file that holds them."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.extract.records.json_text import BadJson, JsonText
from shelftune.text.encoding import decode

__all__ = ["Question", "read_questions"]

SHAPE = '{"question": "Who founded the desk?", "answers": ["Ottilie Brandvold", "Brandvold"]}'
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")


@dataclass(frozen=True)
class Question:
    question: str
    answers: tuple[str, ...]
    """Any one of these makes a reply right."""
    source: str = ""
    """The text that holds the answer, where it is known."""
    row: str | None = None
    """The id of the dataset row that holds the source."""


def read_questions(path: Path, *, empty_ok: bool = False) -> list[Question]:
    """Read JSON lines or a JSON array. A repeated question adds its answers to the first."""
    try:
        text = decode(path.expanduser().read_bytes())
    except OSError as error:
        raise UserError(
            f"Cannot read the questions in {path} ({error.strerror}). Fix `eval.questions`, or "
            "leave it out to use generated questions."
        ) from error
    parsed = JsonText(text, parse_int=str, parse_float=str)  # Numbers keep their spelling.
    found: dict[str, Question] = {}
    try:
        for offset, entry, _ in parsed.entries():  # noqa: B007
            new = _question(entry)
            first = found.get(new.question, new)
            answers = tuple(dict.fromkeys(first.answers + new.answers))
            found[new.question] = replace(first, answers=answers)
    except (BadJson, ValueError) as error:
        line = error.start if isinstance(error, BadJson) else parsed.line_of(offset)
        raise UserError(f"{path}, line {line}: {error}. Write each line as in {SHAPE}") from error
    if not found and not empty_ok:
        raise UserError(f"{path} holds no questions. Write one on each line, as in {SHAPE}")
    return list(found.values())


def _question(entry: Any) -> Question:
    if not isinstance(entry, dict):
        raise ValueError("this is not a JSON object")
    fields = {key.strip().lower(): value for key, value in entry.items()}
    question = fields.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ValueError('"question" is missing or is not text')
    given = fields.get("answers", fields.get("answer"))
    answers: list[Any] = given if isinstance(given, list) else [given]
    if given is None or not answers:
        raise ValueError('"answers" is missing or empty')
    for answer in answers:
        if not isinstance(answer, str) or not any(map(str.isalnum, answer)):
            raise ValueError(f"the answer {json.dumps(answer)} is not a word or a number in quotes")
    source, row = fields.get("source"), fields.get("row")
    return Question(
        _tidy(question),
        tuple(map(_tidy, answers)),
        _tidy(source) if isinstance(source, str) else "",
        row if isinstance(row, str) else None,
    )


def _tidy(text: str) -> str:
    """Remove the invisible characters that pasting leaves, which would become strange tokens."""
    text = _UNSEEN.sub("", text).replace("\xa0", " ")
    # Half of a surrogate pair is valid in JSON, and can be neither sent nor saved.
    return text.encode("utf-8", "replace").decode().strip()
