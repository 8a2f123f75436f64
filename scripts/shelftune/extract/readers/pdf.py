"""PDF."""

import re

import pypdfium2

from shelftune.extract.book import Block, Book
from shelftune.extract.cleaning import one_line
from shelftune.extract.source import Source, Unreadable


def read(source: Source) -> Book:
    try:
        document = pypdfium2.PdfDocument(source.path)
    except pypdfium2.PdfiumError as error:
        raise Unreadable(str(error)) from error
    book = Book("")
    for number, page in enumerate(document, 1):
        parts = map(one_line, re.split(r"(?<=\.)\r\n", page.get_textpage().get_text_range()))
        book.blocks += [Block(part, page=number) for part in parts if part]
    return book
