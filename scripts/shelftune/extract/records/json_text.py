"""Parsing JSON as people save it: a list, one value to a line, or values one after another."""

import json
import re
from bisect import bisect_left
from collections.abc import Generator, Iterator
from typing import Any

_GAP = re.compile(r"(?:[\s\ufeff,]|(?:#|//|```).*)*")


class BadJson(Exception):
    """The message is the cause, as the end of a sentence."""

    def __init__(self, cause: str, start: int, line: int, column: int) -> None:
        super().__init__(cause)
        self.start = start
        """The line on which the value starts. One that lacks its end is noticed only later."""
        self.line, self.column = line, column


class JsonText:
    """Parses one value at a time, and keeps its offset. `options` go to `json.JSONDecoder`."""

    def __init__(self, text: str, **options: Any) -> None:
        self.text = text
        # Not strict, as people leave tabs in strings.
        self._decoder = json.JSONDecoder(strict=False, **options)
        self._line_ends = [found.start() for found in re.finditer("\n", text)]

    def entries(self) -> Iterator[tuple[int, Any, int | None]]:
        """Yield (offset, value, its list's offset) for each top-level value or list item."""
        at = 0
        while (at := self._skip(at)) < len(self.text):
            if self.text[at] == "[":
                at = yield from self.items(at)
            else:
                value, end = self.value(at)
                yield at, value, None
                at = end

    def items(self, start: int) -> Generator[tuple[int, Any, int], None, int]:
        """Yield the entries of the list at `start`, and return the offset of its end."""
        at = self._skip(start + 1)
        while not self.text.startswith("]", at):
            value, end = self.value(at)
            yield at, value, start
            at = self._skip(end)
        return at + 1

    def members(self, start: int) -> Iterator[tuple[str, int, Any]]:
        """Each key of the valid object at `start`, with its value's offset and its value."""
        at = self._skip(start + 1)
        while self.text[at] != "}":
            key, end = self.value(at)
            at = self._skip(self.text.index(":", end) + 1)
            value, end = self.value(at)
            yield key, at, value
            at = self._skip(end)

    def line_of(self, at: int) -> int:
        return bisect_left(self._line_ends, at) + 1

    def value(self, at: int) -> tuple[Any, int]:
        """The value that starts here, and where it ends."""
        try:
            return self._decoder.raw_decode(self.text, at)
        except json.JSONDecodeError as error:
            cause = f"this is not JSON ({error.msg.removesuffix(' at').lower()})"
            if error.pos >= len(self.text.rstrip()):
                cause = "this is not JSON (it is cut short)"
            elif self.text.startswith(("“", "”", "'"), error.pos):
                cause = "JSON needs straight double quotes"
            elif re.search(r",\s*[\]}]", self.text[at : error.pos + 2]):
                cause = "JSON allows no comma before a closing bracket"
            raise BadJson(cause, self.line_of(at), error.lineno, error.colno) from error

    def _skip(self, at: int) -> int:
        """The offset after any white space, commas, comments and code fences."""
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at
