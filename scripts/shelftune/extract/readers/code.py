"""A source file as questions about its definitions, answered with the code itself."""

import re
import zlib
from collections.abc import Sequence
from textwrap import dedent

from shelftune.config.languages import language_of
from shelftune.extract.book import Book, Record
from shelftune.extract.prose.redaction import Redactor
from shelftune.extract.records.definitions import LONGEST, definitions_of
from shelftune.extract.source import SourceFile, Unreadable
from shelftune.extract.wordlists import wordlist
from shelftune.text.encoding import decode

SHORTEST_DOC = 20
QUESTIONS = [line.split(" ", 1) for line in wordlist("code_questions")]

_GENERATED = re.compile(r"@generated|generated (by|from|code).*do not (edit|modify)", re.IGNORECASE)


def read(source: SourceFile) -> Book:
    path = source.code_path or source.path.name
    language = language_of(path) or ""
    secrets = Redactor(code=True)
    text = secrets.redact(decode(source.path.read_bytes()))
    lines = [line.rstrip() for line in text.split("\n")]
    if _GENERATED.search(text[:600]) or len(text) > 1000 * len(lines):
        raise Unreadable("It is generated or minified code. Leave it out with `extract.exclude`.")
    book = Book(path, "code", notes=secrets.notes())

    def ask(kind: str, name: str, answers: Sequence[str], line: int) -> None:
        wordings = [wording for each, wording in QUESTIONS if each == kind]
        wording = wordings[zlib.crc32(name.encode()) % len(wordings)]
        question = wording.format(name=name, path=path, language=language)
        for number, answer in enumerate(answers, 1):
            part = f" (Part {number} of {len(answers)}.)" if len(answers) > 1 else ""
            messages = [
                {"role": "user", "content": question + part},
                {"role": "assistant", "content": answer},
            ]
            book.records.append(Record({"messages": messages}, line))

    definitions = definitions_of(lines, language)
    covered = {at for found in definitions for at in range(found.start, found.end)}
    rest = [line for at, line in enumerate(lines) if at not in covered]
    ask("rest" if definitions else "whole", "", _fenced(rest, language), 1)
    for found in definitions:
        ask("show", found.name, _fenced(lines[found.start : found.end], language), found.start + 1)
        if len(found.doc) >= SHORTEST_DOC:
            ask("explain", found.name, [found.doc], found.start + 1)
    return book


def _fenced(lines: Sequence[str], language: str) -> list[str]:
    """The code as Markdown, in parts short enough to train on, cut at blank lines if possible."""
    parts = []
    code = re.sub(r"\n{4,}", "\n\n\n", dedent("\n".join(lines))).strip("\n")
    while any(map(str.isalnum, code)):
        cut = len(code)
        if cut > 1.5 * LONGEST:
            breaks = (code.rfind(gap, LONGEST // 2, LONGEST) for gap in ("\n\n", "\n"))
            cut = next((at for at in breaks if at > 0), LONGEST)
        part, code = code[:cut], code[cut:].lstrip("\n")
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", part))])
        parts.append(f"{fence}{language}\n{part}\n{fence}")
    return parts
