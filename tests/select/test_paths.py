"""The heading path that a passage is cited by."""

from pathlib import Path

import pytest

from dataset.shelves import book, heading, prose
from shelftune.extract.book import Block
from shelftune.select.curation.chapters import chapters
from shelftune.select.split import split_book

TABLE = Block("Notes | 33 | 11\nGold | 18 | 3", "table")


def guessed(text, level=1, **fields):
    return heading(text, level, guessed=True, **fields)


def body(seed, **fields):
    return Block(prose(seed, 20), **fields)


def paths(*blocks):
    passages = split_book(book(blocks), "a.txt")
    return [" > ".join(passage.chapter) for passage in passages if not passage.matter]


BANK = [
    *(guessed("CHAPTER I."), body(1), guessed("CHAPTER II."), Block("A General View."), body(2)),
    *(guessed("BANKING DEPARTMENT."), TABLE, body(3), body(4), guessed("CHAPTER III."), body(5)),
]


def test_a_tables_caption_is_no_chapter():
    assert paths(*BANK) == ["CHAPTER I.", *["CHAPTER II. A General View."] * 3, "CHAPTER III."]
    passages = split_book(book(BANK), "a.txt")
    assert [chapter.passages for chapter in chapters(passages)] == [[0], [1, 2, 3], [4]]
    assert passages[2].paragraphs[0] == "# BANKING DEPARTMENT."  # Its id depends on this.


@pytest.mark.parametrize(("name", "kept"), [("BANKING DEPARTMENT.", [1, 2, 5]), ("II", [1, 5])])
def test_a_curation_line_may_name_the_caption_or_the_chapter(shelf, name, kept):
    shelf.books = {"a.txt": book(BANK)}
    Path("curation.csv").write_text(f"book,chapter,decision\na.txt,{name},drop\n")
    text = shelf.kept()
    assert [seed for seed in range(1, 6) if prose(seed, 20) in text] == kept


def test_a_marked_heading_above_a_table_opens_a_section_unless_it_is_a_numbered_caption():
    blocks = [heading("Ports"), body(1), heading("Fees", 2), TABLE, body(2)]
    blocks += [heading("Table 3. Depths", 2), TABLE, body(3)]
    assert paths(*blocks) == ["Ports", "Ports > Fees", "Ports > Fees"]


def test_guessed_headings_stay_inside_their_chapter_and_part():
    titles = ["Chapter 1. Soil", "LOAM", "Part B. Drills", "Chapter 2. Seeds", "EPILOGUE"]
    blocks = [block for title in titles for block in (guessed(title), body(title))]
    assert paths(guessed("Book I. Land"), *blocks) == [
        "Book I. Land > Chapter 1. Soil",
        "Book I. Land > Chapter 1. Soil > LOAM",
        "Book I. Land > Chapter 1. Soil > Part B. Drills",
        "Book I. Land > Chapter 2. Seeds",
        "EPILOGUE",
    ]


def test_a_bookmark_gets_the_number_that_its_page_prints():
    entries = {
        ("Soil",): "Chapter 1 Soil",
        ("Soil", "Loam"): "1.1 Loam",
        ("Seeds",): "Seeds",
        ("Seeds", "Oats"): "2.1 Oats",
        ("III: Water",): "III",
    }
    blocks = [
        block
        for outline, title in entries.items()
        for block in (heading(title, len(outline), outline=outline), body(title, outline=outline))
    ]
    assert paths(*blocks) == [
        "Chapter 1 Soil",
        "Chapter 1 Soil > 1.1 Loam",
        "2. Seeds",
        "2. Seeds > 2.1 Oats",
        "III: Water",
    ]


def test_slides_have_their_chapter_above_their_section():
    blocks = []
    for section in ("§ 3.1 Floors", "§ 3.2 Caps", "§ 4.1 Swaps"):
        for title in (f"Chapter {section[2]}. Hedges", "An example"):
            outline = {"outline": (section,)}
            blocks += [guessed(title, **outline), body(section + title, **outline)]
    assert paths(*blocks)[2:5] == [
        "Chapter 3. Hedges > § 3.2 Caps",
        "Chapter 3. Hedges > § 3.2 Caps > An example",
        "Chapter 4. Hedges > § 4.1 Swaps",
    ]


def test_the_rest_of_a_long_table_knows_its_column_names():
    rows = "\n".join(f"Port {number} | {number}" for number in range(400))
    head, other = "Harbour | Berths", "Harbour | Fee | Depth"
    tables = [f"{head}\n{rows}", rows, f"{other}\nA | 1 | 2"]
    blocks = [Block(text, "table", page=page) for page, text in enumerate(tables, 1)]
    passages = split_book(book([*blocks, body(1, page=4)]), "a.pdf")
    assert [passage.table_head for passage in passages] == ["", head, head, head, "", ""]
