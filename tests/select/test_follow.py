"""A decision stays with its text when a better reader changes that text."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dataset.shelves import book, heading, prose
from shelftune.errors import UserError
from shelftune.extract.book import Block
from shelftune.extract.manifest import read_documents, store_book
from shelftune.extract.shelf.former import FORMER_BOOKS

FILE = Path("curation.csv")
TEXTS = [prose(number, 9) for number in range(8)]


def garden(texts):
    return book([heading("Soil"), *map(Block, texts)])


def mended(text):
    return text.replace("spade", "spadé").replace("clover.", "clover.[7]")


def drop_second(shelf, columns=("id", "decision")):
    """The second passage is of the third and fourth paragraphs."""
    shelf.books = {"a.pdf": garden(TEXTS)}
    row = shelf.select()[1] | {"decision": "drop"}
    with FILE.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns or row, [row[name] for name in columns or row]])


def leave_as_former(shelf):
    """Where extract would have left this book's earlier reading, with nothing else remembered."""
    shelf.select(select={"curation": "none.csv"})
    (document,) = read_documents(Path("results/manifest.json"))
    shutil.rmtree(".shelftune")
    return FORMER_BOOKS / document.id / "earlier.book"


NEW_READINGS = {
    "mended words": [mended(text) for text in TEXTS],
    "other borders": [prose("new", 9), *map(mended, TEXTS)],
    "joined paragraphs": [
        TEXTS[0],
        f"{TEXTS[1]} {mended(TEXTS[2])}",
        " ".join(TEXTS[3:5]),
        *TEXTS[5:],
    ],
}


@pytest.mark.parametrize("reading", NEW_READINGS)
@pytest.mark.parametrize("known_from", ["the last build", "the earlier reading", "the report"])
def test_the_same_text_is_dropped(shelf, reading, known_from):
    drop_second(shelf, () if known_from == "the report" else ("id", "decision"))
    if known_from == "the last build":
        shelf.select()
    shelf.books = {"a.pdf": garden(NEW_READINGS[reading])}
    if known_from == "the earlier reading":
        store_book(leave_as_former(shelf), garden(TEXTS))
    kept = shelf.kept()
    whole = " ".join(NEW_READINGS[reading])
    gone = whole.replace(f"{mended(TEXTS[2])} ", "")
    gone = gone.replace(f"{TEXTS[3]} ", "").replace(f"{mended(TEXTS[3])} ", "")
    assert kept.split() == ["#", "Soil", *gone.split()]


def test_a_chapter_that_is_one_no_more_is_followed(shelf):
    blocks = [heading("Soil"), Block(TEXTS[0]), heading("Tip"), Block(TEXTS[1])]
    FILE.write_text("book,chapter,decision\na.txt,Tip,drop\n")
    shelf.books = {"a.txt": book([*blocks[:2], replace(blocks[2], kind="paragraph"), blocks[3]])}
    store_book(leave_as_former(shelf), book(blocks))
    assert shelf.kept().split() == ["#", "Soil", *TEXTS[0].split()]


def test_the_build_stops_only_if_the_passage_left_a_book_that_is_still_there(shelf, capsys):
    drop_second(shelf)
    shelf.select()
    shelf.books = {"a.pdf": garden(TEXTS[:2] + TEXTS[4:])}
    with pytest.raises(UserError, match=r"curation.csv, line 2: the passage .* no longer"):
        shelf.select()
    shelf.books = {"b.pdf": garden(TEXTS[4:])}
    assert TEXTS[4] in shelf.kept()
    assert "line 2 matches nothing" in capsys.readouterr().err
