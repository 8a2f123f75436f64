"""Plain text."""

import re

from shelftune.encoding import decode
from shelftune.extract.book import Block, Book
from shelftune.extract.cleaning import one_line
from shelftune.extract.source import Source


def read(source: Source) -> Book:
    parts = filter(None, map(one_line, re.split(r"\n\s*\n", decode(source.path.read_bytes()))))
    return Book(
        "",
        blocks=[
            Block(part, "heading", 1) if part.isupper() and len(part) < 80 else Block(part)
            for part in parts
        ],
    )
