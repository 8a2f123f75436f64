"""Converting a record with the user's own fields to a row of the dataset."""

import json
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from shelftune.config.extract import TEMPLATE_FIELD
from shelftune.extract.book import Book, Record
from shelftune.extract.prose.redaction import excerpt
from shelftune.extract.records.conversations import BadRecord, chat_row, text_of
from shelftune.extract.source import Unreadable
from shelftune.runtime.progress import counted

CONVERSATIONS = ("messages", "conversations", "conversation")
QUESTIONS = ("instruction", "question", "prompt", "input")
ANSWERS = ("output", "answer", "response", "completion")
TEXTS = ("text", "content")
BESIDE_A_CONVERSATION = ("system", "tools", "functions")
BESIDE_A_QUESTION = ("input", "context", "history", "system", "system_prompt")

Fields = dict[str, Any]


def book_of(records: Iterable[tuple[int, Any]], template: str | None) -> Book:
    """Convert (line, record) pairs. A faulty record rejects the file, so none is lost silently."""
    book = Book("", "records")
    empty = []
    unused: dict[str, None] = {}
    for line, value in records:
        record = {"text": value} if isinstance(value, str) else value
        try:
            row, used = _row(record, template)
        except BadRecord as error:
            raise Unreadable(f"At line {line}: {error}") from error
        if row is None:
            empty.append(line)
            continue
        # JSON can hold a lone surrogate, such as half an emoji, but UTF-8 cannot.
        stored = json.dumps(row, ensure_ascii=False).encode("utf-8", "ignore")
        book.records.append(Record(json.loads(stored), line))
        unused |= {name: None for name in _filled(record) if name and field_name(name) not in used}
    if empty:
        book.notes.append(f"{counted(len(empty), 'empty record')} left out, from line {empty[0]}.")
    if unused:
        names = ", ".join(map(excerpt, list(unused)[:12]))
        book.notes.append(f"Fields that are not used: {names}. `extract.template` can use them.")
    return book


def field_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def is_record(value: Any, template: str | None) -> bool:
    """Whether the template or a known shape fits these fields."""
    if not isinstance(value, dict):
        return False
    fields = _fields(value)
    pair = _first(fields, QUESTIONS) and _first(fields, ANSWERS)
    return bool(_fits(template, fields) or pair or _first(fields, CONVERSATIONS + TEXTS))


def unknown_fields(names: Iterable[str], template: str | None) -> str:
    listed = [excerpt(name) for name in names if name]
    found = f"the fields are {', '.join(listed[:8]) or 'missing'}"
    if template:
        fields = _fields(dict.fromkeys(names))
        lacking = [key for key in TEMPLATE_FIELD.findall(template) if _look_up(key, fields) is ...]
        return f"{found}, and `extract.template` also needs {', '.join(lacking)}. Fix either one."
    example = " ".join(f"%{name}%" for name in listed[:2]) or "%key%"
    return (
        f"{found}. Name them `text`, or `instruction` and `output`, or `messages`; "
        f'or set `extract.template`, for example to "{example}".'
    )


def _fields(record: Mapping[str, Any]) -> Fields:
    return {field_name(name): value for name, value in record.items()}


def _filled(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def _first(fields: Fields, names: Iterable[str]) -> str | None:
    return next((name for name in names if name in fields), None)


def _look_up(key: str, fields: Fields) -> Any:
    """The value of `title` or `author.name`, or the ellipsis if there is none."""
    if field_name(key) in fields:
        return fields[field_name(key)]
    outer, dot, rest = key.partition(".")
    inner = fields.get(field_name(outer))
    return _look_up(rest, _fields(inner)) if dot and isinstance(inner, dict) else ...


def _fits(template: str | None, fields: Fields) -> bool:
    keys = TEMPLATE_FIELD.findall(template or "")
    return bool(keys) and all(_look_up(key, fields) is not ... for key in keys)


def _row(record: Any, template: str | None) -> tuple[Fields | None, Container[str | None]]:
    """The record's row, or None if it is empty, and the names of the fields that the row uses."""
    if not isinstance(record, dict):
        raise BadRecord(f"{excerpt(json.dumps(record))} is not a record. Use an object or text.")
    fields = _fields(record)
    filled = _filled(fields)
    if not filled:
        return None, ()
    if template and _fits(template, fields):
        layout, keys = template.replace("\\n", "\n"), TEMPLATE_FIELD.findall(template)
        text = TEMPLATE_FIELD.sub(lambda key: _shown(_look_up(key[1], fields)), layout)
        used = {field_name(name) for key in keys for name in (key, key.partition(".")[0])}
        return {"text": text.strip()}, used
    if name := _first(filled, CONVERSATIONS):
        tools = fields.get("tools") or fields.get("functions")
        return chat_row(fields[name], fields.get("system"), tools), (name, *BESIDE_A_CONVERSATION)
    question, answer = _first(filled, QUESTIONS), _first(filled, ANSWERS)
    paired = _first(fields, QUESTIONS) and _first(fields, ANSWERS)
    if paired and (answer or not _first(filled, TEXTS)):
        if question is None or answer is None:
            name = _first(fields, ANSWERS if question else QUESTIONS)
            raise BadRecord(f"`{name}` is empty. Fill it in, or delete the record.")
        return _exchange(filled, question, answer), (question, answer, *BESIDE_A_QUESTION)
    if name := _first(filled, TEXTS) or _first(fields, TEXTS):
        return {"text": text} if (text := text_of(fields[name])) else None, (name,)
    raise BadRecord(unknown_fields(list(record), template))


def _exchange(filled: Fields, question: str, answer: str) -> Fields:
    """The row for Alpaca and similar shapes, given the names of the question and answer fields."""
    parts = [text_of(filled.get(name)) for name in dict.fromkeys([question, "input", "context"])]
    history = filled.get("history", [])
    if not isinstance(history, list) or any(
        not isinstance(p, list) or len(p) != 2 for p in history
    ):
        raise BadRecord("`history` must be a list of [question, answer] pairs.")
    messages = [
        {"role": role, "content": content}
        for pair in [*history, ["\n\n".join(filter(None, parts)), filled[answer]]]
        for role, content in zip(("user", "assistant"), pair, strict=True)
    ]
    return chat_row(messages, filled.get("system") or filled.get("system_prompt"), None)


def _shown(value: Any) -> str:
    if not isinstance(value, list):
        return text_of(value)
    if any(isinstance(item, dict | list) for item in value):
        return json.dumps(value, ensure_ascii=False)
    return ", ".join(map(text_of, value))
