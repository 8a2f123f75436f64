import random
from textwrap import fill

import pytest

from extract.book_files import paragraphs

PARAGRAPHS = paragraphs(1)


def texts(book):
    return [block.text for block in book.blocks]


@pytest.mark.parametrize(
    "saved",
    [
        *("\n\n".join(fill(text, width) for text in PARAGRAPHS) for width in (40, 72, 120)),
        "\n".join(fill(text, 72, initial_indent="    ") for text in PARAGRAPHS),
        "\n\n".join(fill(text, 72) for text in PARAGRAPHS).replace("\n", "\n\n"),
        "\n".join(PARAGRAPHS),
    ],
    ids=["narrow", "usual", "wide", "indented", "double-spaced", "unwrapped"],
)
def test_any_wrapping_gives_the_same_paragraphs(read, saved):
    assert texts(read("a.txt", saved)) == PARAGRAPHS


def test_japanese_is_unwrapped_without_spaces(read):
    text = "潮は一日に二度満ちて引くので漁師は夜明け前に船を出す" * 5 + "。"
    wrapped = "\n".join(text[at : at + 34] for at in range(0, len(text), 34))
    assert texts(read("a.txt", wrapped)) == [text]


def test_headings_lists_and_tables(read):
    parts = [
        "CHAPTER II.",
        "Neaps\n-----",
        "2.1. Low water",
        "* one\n* two",
        "+----+------+\n| K  | Call |\n+----+------+\n| 40 | very |\n|    | dear |\n+----+------+\n"
        "| 45 | low  |\n+----+------+",
        "Strike    Put\n40        1.99",
        "Chapter 3 tells of the rest.",
    ]
    blocks = read("a.txt", "\n\n".join([*parts, fill(" ".join(PARAGRAPHS))])).blocks
    assert [(block.kind, block.level, block.text) for block in blocks[:-1]] == [
        ("heading", 1, "CHAPTER II."),
        ("heading", 1, "Neaps"),
        ("heading", 2, "2.1. Low water"),
        ("list", 0, "* one\n* two"),
        ("table", 0, "K | Call\n40 | very dear\n45 | low"),
        ("table", 0, "Strike | Put\n40 | 1.99"),
        ("paragraph", 0, "Chapter 3 tells of the rest."),
    ]


def test_printed_pages_lose_their_headers_and_numbers(read):
    pages = [
        f"The Tide Tables\n\n{fill(text)}\n\n- {at + 1} -\n" for at, text in enumerate(PARAGRAPHS)
    ]
    assert texts(read("a.txt", "\f".join(pages))) == PARAGRAPHS


@pytest.mark.parametrize("seed", range(20))
def test_no_letter_is_lost_whatever_the_layout(read, seed):
    chance = random.Random(seed)
    pieces = [
        "tide ",
        "Ebb ",
        "LOW ",
        "1. ",
        "* ",
        "| ",
        "---",
        "===",
        "-\n",
        "\n",
        "\n\n",
        "    ",
        ".",
        "+",
    ]
    text = "a" + "".join(chance.choices(pieces, [9, 3, *[1] * 12], k=600))
    found = "".join(texts(read("a.txt", text)))
    assert list(filter(str.isalnum, found)) == list(filter(str.isalnum, text))
