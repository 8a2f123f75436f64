"""Records in JSON: a list, one object to a line, or lists inside an object."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from shelftune.extract.book import Book
from shelftune.extract.records.json_text import BadJson, JsonText
from shelftune.extract.records.rows import TEXTS, book_of, field_name, is_record
from shelftune.extract.source import SourceFile, Unreadable
from shelftune.text.encoding import decode


def read(source: SourceFile) -> Book:
    text, template = JsonText(decode(source.path.read_bytes())), source.settings.template
    notes: list[str] = []
    try:
        records = _records(text, template, notes)
        book = book_of(((text.line_of(at), record) for at, record in records), template)
    except BadJson as error:
        where = f"line {error.line}, column {error.column}"
        if error.line > error.start:
            where = f"the record that starts on line {error.start} (noticed at {where})"
        raise Unreadable(f"At {where}: {error}. Fix it there.") from error
    book.notes += notes
    return book


def _records(text: JsonText, template: str | None, notes: list[str]) -> Iterator[tuple[int, Any]]:
    entries = text.entries()
    first = list(islice(entries, 2))
    conversation = None
    for at, value, in_list in chain(first, entries):
        if in_list is None:
            wraps = not is_record(value, template) or (
                len(first) == 1 and not template and _has_blurb(value)
            )
            lists = list(_lists_in(text, at, template)) if wraps and isinstance(value, dict) else []
            if not lists:
                yield at, value
            elif is_record(value, template):
                notes.append("The records in its lists were read, and not the text around them.")
            for start in lists:
                yield from ((place, item) for place, item, _ in text.items(start))
        elif in_list == conversation:
            continue
        elif isinstance(value, dict) and value.keys() in ({"role", "content"}, {"from", "value"}):
            conversation = in_list
            yield in_list, {"messages": text.value(in_list)[0]}
        else:
            yield at, {"messages": value} if isinstance(value, list) else value


def _has_blurb(record: dict[str, Any]) -> bool:
    """Whether the object is a wrapper whose `text` only describes the records inside it."""
    rest = {key: value for key, value in record.items() if field_name(key) not in TEXTS}
    return not is_record(rest, None) and 2 * len(str(rest)) > len(str(record))


def _lists_in(text: JsonText, start: int, template: str | None) -> Iterator[int]:
    """Where the lists of records start in an export such as {"version": 2, "data": [...]}."""
    for _, at, inner in text.members(start):
        if isinstance(inner, dict):
            yield from _lists_in(text, at, template)
        elif isinstance(inner, list) and inner and is_record(inner[0], template):
            yield at
