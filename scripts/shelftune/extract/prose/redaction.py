"""Replacing recognisable secrets, so that none reaches the results or a model."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from shelftune.extract.book import Book, Record
from shelftune.extract.wordlists import wordlist
from shelftune.runtime.progress import counted

REDACTED = "REDACTED"

_TOKENS = [re.compile(pattern) for pattern in wordlist("secret_tokens")]
_NAME = rf"(?i:{'|'.join(wordlist('secret_names'))})(?:_?(?:\d+|(?i:prod|live|dev|value|base)))?"
_TYPE = r"(?:\s*:\s*[\w&\[\]| ]{1,30}?|\s+string|\[\d*\])?"
_QUOTED = r"""[bru]?(?:"{1,3}([^"\n]{4,})"|'{1,3}([^'\n]{4,})'|`([^`\s]{4,})`)"""
_PLACEHOLDER = re.compile(r"<[\w/| -]+>|\[[A-Z]+\]|\$?\{+ ?[\w.]+ ?\}+|\$[A-Z_]+")
# A page's margin may break a token. The rest of it is one word of digits and both letter cases.
_REST = r"(?=[\w-]{8})(?=[\w-]*\d)(?=[\w-]*[a-z])(?=[\w-]*[A-Z])[\w-]+\b(?!=)"
_WRAPPED_HEAD = re.compile(rf"(?<![\w-])[\w-]++(?=\s+({_REST}))")
_WRAPPED_TAIL = re.compile(rf"(?<={REDACTED})(?:\s+{_REST})+")
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{20,}=*|[A-Za-z0-9+/]+=+$|^(?=.*[A-Z\d])(?:[\w+/]{4})+$")
KEY_HEADER_LINES = 4
"""How many lines without base64 may follow a private key's BEGIN line."""
_ASSIGNMENTS = [
    re.compile(rf"""{_NAME}["']?\]?{_TYPE}\s*(?:=>|:=|<-|={{1,3}}|:)\s*\(?\s*{_QUOTED}"""),
    # A default for an environment variable, or a C macro.
    re.compile(rf"""(?i:get|env|fetch|default)\(\s*["']\w*{_NAME}["']\s*,\s*{_QUOTED}"""),
    re.compile(rf"""{_NAME}["']?[\])]*\s*(?:\|\||\?\?|\bor)\s*{_QUOTED}"""),
    re.compile(rf"#define\s+\w*{_NAME}\s+{_QUOTED}"),
    # Shell, .env and YAML have no quotes, so a digit must tell the value from a variable.
    re.compile(rf"(?m){_NAME}(?:=|: )(?=\S{{0,80}}\d)([\w+/@!#%^&*~=-]{{6,}})(?=\s|$)"),
    re.compile(rf"(?m)^\s*(?:export\s+)?(?=[A-Z0-9_]+=)\w*{_NAME}=([^\s\"'`$(),]{{4,}})\s*$"),
]


class Redactor:
    """Replaces secrets, and counts them. In `code`, a variable's name can mark a secret too."""

    def __init__(self, code: bool = False) -> None:
        self._patterns = _TOKENS + _ASSIGNMENTS if code else _TOKENS
        self.count = 0

    def redact(self, value: Any) -> Any:
        """Redact a string, or every string in a dict, list or tuple. Line numbers stay true."""
        if isinstance(value, dict):
            return dict(map(self.redact, value.items()))
        if isinstance(value, list | tuple):
            return type(value)(map(self.redact, value))
        if not isinstance(value, str):
            return value
        before = self.count
        for pattern in self._patterns:
            value = pattern.sub(self._blank, value)
        value = _WRAPPED_HEAD.sub(self._blank_head, value)
        if self.count > before:
            value = _WRAPPED_TAIL.sub(lambda tail: "\n" * tail[0].count("\n"), value)
        return value

    def redact_records(self, records: Iterable[Record]) -> Iterator[Record]:
        """Redact each record, and the lines of a private key that is split one to a record."""
        key_lines = Redactor()
        key_lines._patterns = [_KEY_LINE]
        patience = 0
        for record in records:
            row, before = self.redact(record.row), key_lines.count
            if patience:
                row = key_lines.redact(row)
                self.count += key_lines.count - before
                patience = KEY_HEADER_LINES if key_lines.count > before else patience - 1
            if edges := _KEY_EDGE.findall(str(record.row)):
                patience = KEY_HEADER_LINES * (edges[-1] == "BEGIN")
            yield Record(row, record.line)

    def notes(self) -> list[str]:
        return [f"{counted(self.count, 'secret')} replaced with {REDACTED}."] if self.count else []

    def _blank(self, match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        if REDACTED in match.string[start:end] or _PLACEHOLDER.fullmatch(match.string, start, end):
            return match[0]
        self.count += 1
        filler = REDACTED + "\n" * match.string.count("\n", start, end)
        return match.string[match.start() : start] + filler + match.string[end : match.end()]

    def _blank_head(self, head: re.Match[str]) -> str:
        """Blank the start of a broken token, which is too short to be recognised alone."""
        if not any(token.search(head[0] + head[1]) for token in _TOKENS):
            return head[0]
        self.count += 1
        return REDACTED


def excerpt(text: str, length: int = 30) -> str:
    """The start of some text from a user's file, safe to quote in a note or an error."""
    return str(Redactor().redact(text)[:length])


def redact_book(book: Book, in_project: bool) -> None:
    """Redact a book of any format. A project's documents quote its settings, so count as code."""
    if book.kind == "code":
        return  # The code reader redacts the whole file, before a key can be cut into parts.
    secrets = Redactor(code=in_project and book.kind == "prose")
    book.title, book.author = secrets.redact((book.title, book.author))
    book.records = list(secrets.redact_records(book.records))
    # All blocks at once, because a private key may run over many paragraphs or pages.
    lines = iter(secrets.redact("\n".join(block.text for block in book.blocks)).split("\n"))
    book.notes = secrets.redact(book.notes) + secrets.notes()
    outlines = {titles: secrets.redact(titles) for titles in {b.outline for b in book.blocks}}
    blocks = []
    for block in book.blocks:
        text = "\n".join(islice(lines, block.text.count("\n") + 1))
        if text == block.text and outlines[block.outline] == block.outline:
            blocks.append(block)
        elif text.strip():
            blocks.append(replace(block, text=text.strip(), outline=outlines[block.outline]))
    book.blocks = blocks
