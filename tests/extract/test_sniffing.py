import random

import pytest

from extract.book_files import epub, paragraphs, zipped
from shelftune.extract.source import Unreadable


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"", "empty"),
        ("a.txt", b" \n\n", "no text"),
        ("a.csv", b",,\n,,\n", "no text"),
        ("a.pdf", b"<!DOCTYPE html><h1>404</h1>", "mislabelled: it holds a web page"),
        ("a.epub", b"Just words.", "mislabelled: it holds plain text"),
        ("a.txt", random.Random(0).randbytes(3000), "binary data"),
        ("a.txt", b"\x89PNG\r\n", "picture"),
        ("a.epub", zipped({"a.pdf": "x"}), "ZIP archive"),
        ("a.csv", zipped({"xl/workbook.xml": "x"}), "Excel workbook"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.azw", b"\xeaDRMION\xee", "DRM"),
        ("a.pdf", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.chm", b"ITSF", r"type \.chm are not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(read, name, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(name, content)


def test_a_book_under_another_suffix_is_read_and_reported(read):
    book = read("a.PDF", epub(paragraphs(1)))
    assert [block.text for block in book.blocks] == paragraphs(1)
    assert "read as the EPUB" in book.notes[0]
