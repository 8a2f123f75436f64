"""Records in JSON: a list, one object to a line, or objects one after another."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

from shelftune.encoding import decode
from shelftune.extract.book import Book
from shelftune.extract.cleaning import unfenced
from shelftune.extract.rows import book_of, is_record
from shelftune.extract.source import Source, Unreadable

_SPACE = re.compile(r"[\s\ufeff]*")
_SEPARATOR = re.compile(r"[\s\ufeff]*,?[\s\ufeff]*")
_KEY = re.compile(r'"(?:[^"\\]|\\.)*"\s*:\s*')
# Not strict, as people leave tabs in strings.
_DECODER = json.JSONDecoder(strict=False)


def read(source: Source) -> Book:
    text, template = unfenced(decode(source.path.read_bytes())), source.settings.template
    return book_of(_with_lines(text, template), template)


def _with_lines(text: str, template: str | None) -> Iterator[tuple[int, Any]]:
    line, counted = 1, 0
    for at, record in _records(text, template):
        line, counted = line + text.count("\n", counted, at), at
        yield line, record


def _records(text: str, template: str | None) -> Iterator[tuple[int, Any]]:
    at = _past(_SPACE, text, 0)
    while at < len(text):
        if text[at] == "[":
            at = yield from _items(text, at)
        else:
            value, end = _value(text, at)
            if (key := _wrapping_key(value, template)) is None:
                yield at, value
            else:
                yield from _items(text, _start_of(key, text, at))
            at = end
        at = _past(_SEPARATOR, text, at)


def _items(text: str, start: int) -> Generator[tuple[int, Any], None, int]:
    """The items of the list at `start`, one in memory at a time. Returns where it ends."""
    at = _past(_SPACE, text, start + 1)
    while not text.startswith("]", at):
        value, end = _value(text, at)
        if isinstance(value, dict) and value.keys() in ({"role", "content"}, {"from", "value"}):
            messages, end = _value(text, start)  # The list is one conversation.
            yield start, {"messages": messages}
            return end
        yield at, {"messages": value} if isinstance(value, list) else value
        at = _past(_SEPARATOR, text, end)
    return at + 1


def _wrapping_key(value: Any, template: str | None) -> str | None:
    """Of an export such as {"version": 2, "data": [...]}."""
    if not isinstance(value, dict) or is_record(value, template):
        return None
    for key, inner in value.items():
        if isinstance(inner, list) and inner and is_record(inner[0], template):
            return str(key)
    return None


def _start_of(key: str, text: str, at: int) -> int:
    """Where the value of `key` starts, in the valid object at `at`."""
    at = _past(_SPACE, text, at + 1)
    while True:
        name, at = _value(text, at)[0], _past(_KEY, text, at)
        if name == key and text[at] == "[":
            return at
        at = _past(_SEPARATOR, text, _value(text, at)[1])


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def _value(text: str, at: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        first, line = text.count("\n", 0, at) + 1, error.lineno
        problem = "it is cut short" if error.pos >= len(text.rstrip()) else error.msg.lower()
        where = f"line {line}, column {error.colno}"
        # A line that lacks its end is only noticed on the next.
        if line > first:
            where = f"the record that starts on line {first} (noticed at {where})"
        raise Unreadable(
            f"The JSON is not valid at {where}: {problem.removesuffix(' at')}. "
            "Mend it there: JSON needs straight double quotes, and has no comments."
        ) from error
