"""Questions on the books, and the file that holds them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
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
    found: dict[str, Question] = {}
    for line, entry in _entries(text, path):
        try:
            question = _question(entry)
        except ValueError as error:
            raise _mistake(path, line, str(error)) from error
        if first := found.get(question.question):
            answers = tuple(dict.fromkeys(first.answers + question.answers))
            question = Question(first.question, answers, first.source, first.row)
        found[question.question] = question
    if not found and not empty_ok:
        raise UserError(f"{path} holds no questions. Write one on each line, as in {SHAPE}")
    return list(found.values())


def _mistake(path: Path, line: int, cause: str) -> UserError:
    return UserError(f"{path}, line {line}: {cause}. Write each line as in {SHAPE}")


def _entries(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value and the line on which it starts. Numbers keep their spelling."""
    parsed = JsonText(text, parse_int=str, parse_float=str)
    try:
        for at, entry, _ in parsed.entries():
            yield parsed.line_of(at), entry
    except BadJson as error:
        raise _mistake(path, error.start, str(error)) from error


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
