from dataclasses import replace

import pytest

from dataset.shelves import chapter, heading, prose
from shelftune.extract.book import Block
from shelftune.extract.matter import find_matter
from shelftune.extract.matter.structure import read_structure

TITLES = ["Chapter 1. Soil", "Chapter 2. Seeds", "Chapter 3. Water", "Chapter 4. Frost"]
BODY = [block for title in TITLES for block in chapter(title, 8)]
PLANTS = ["Apple", "Barley", "Clover", "Dill", "Elm", "Fig", "Gorse", "Hop", "Ivy", "Kale"]
ENTRIES = [Block(f"{plant}, {number + 3}, {number + 40}") for number, plant in enumerate(PLANTS)]
CITATIONS = [Block(f"{plant}ton, A. (1987). On {plant}. Field Press.") for plant in PLANTS]
FRONT = [
    heading("The Garden Year"),
    Block("by Ann Example"),
    Block("Copyright © 2019 Ann Example. All rights reserved."),
    Block("For my mother"),
    heading("Contents"),
    *(Block(title) for title in ["Preface", *TITLES, "Glossary", "Index"]),
    *chapter("Preface", 2),
    *chapter("Acknowledgments", 1),
]
GLOSSARY = chapter("Glossary", 2)
BACK = [
    heading("Bibliography"),
    *CITATIONS,
    heading("Index"),
    *ENTRIES,
    *chapter("About the Author", 1),
    *chapter("Also by Ann Example", 1),
]


def body_of(blocks):
    structure = read_structure(blocks)
    pairs = zip(structure.blocks, find_matter(structure), strict=True)
    return [block.text for block, kind in pairs if kind is None]


def texts(blocks):
    return [block.text for block in blocks]


def unmarked(blocks):
    return [Block(block.text) for block in blocks]


@pytest.mark.parametrize("markup", [list, unmarked])
def test_a_whole_book_with_and_without_headings(markup):
    assert body_of(markup(FRONT + BODY + GLOSSARY + BACK)) == texts(BODY + GLOSSARY)


def test_publishers_markup_needs_no_known_title():
    preface = chapter("Before We Dig", 2, semantics=("frontmatter", "preface"))
    introduction = chapter("Why Garden?", 2, semantics=("frontmatter", "introduction"))
    assert body_of(preface + introduction + BODY) == texts(introduction + BODY)


def test_markup_that_runs_on_into_the_chapters_stops_at_them():
    blocks = [replace(block, semantics=("toc",)) for block in [Block("Soil, Seeds"), *BODY[:9]]]
    assert body_of(blocks + BODY[9:]) == texts(BODY)


def test_bookmarks_need_no_headings():
    preface = [Block(prose(n), outline=("Preface", "Thanks")[: n + 1]) for n in range(2)]
    body = [Block(prose(f"body {n}"), outline=("Soil",)) for n in range(20)]
    assert body_of(preface + body) == texts(body)


def test_a_last_bookmark_does_not_take_the_chapters_with_it():
    blocks = [replace(block, outline=("Preface",)) for block in chapter("Preface", 1) + BODY]
    assert body_of(blocks) == texts(BODY)


def test_a_preface_takes_its_subsections():
    preface = [*chapter("Preface", 1), heading("1. Who should read this", 2), Block(prose(1))]
    assert body_of(preface + BODY) == texts(BODY)


def test_a_preface_with_no_visible_end_does_not_take_the_book():
    blocks = chapter("Preface", 40)
    assert body_of(blocks) == texts(blocks)


@pytest.mark.parametrize(
    "title", ["Index", "References", "Contents", "Licence", "Credits", "Cover"]
)
@pytest.mark.parametrize("place", [9, len(BODY)])
def test_a_real_section_may_have_the_title_of_matter(title, place):
    blocks = [*BODY[:place], heading(title, 2), Block(prose(title)), *BODY[place:]]
    assert body_of(blocks) == texts(blocks)


def test_a_numbered_chapter_on_copyright_stays():
    blocks = BODY + chapter("Chapter 5. Copyright") + chapter("Chapter 6. References")
    assert body_of(blocks) == texts(blocks)


def test_the_references_of_a_chapter_go():
    assert body_of([*BODY[:9], heading("References", 2), *CITATIONS, *BODY[9:]]) == texts(BODY)


def test_contents_and_index_without_titles():
    contents = [Block(f"{plant} . . . . . . . . {n + 1}") for n, plant in enumerate(PLANTS)]
    assert body_of(contents + BODY + ENTRIES) == texts(BODY)


def test_an_index_with_letters_as_headings():
    index = [block for entry in ENTRIES for block in (heading(entry.text[0]), entry)]
    assert body_of([*BODY, heading("I N D E X"), *index]) == texts(BODY)


def test_contents_end_where_there_is_no_prose():
    slides = [block for p in PLANTS for block in (heading(f"{p} care"), Block(prose(p), "list"))]
    assert body_of([heading("Contents"), Block("Trees\nHerbs", "list"), *slides]) == texts(slides)


def test_the_lead_of_an_article_stays():
    lead = chapter("Gardening", 1)
    contents = [heading("Contents"), Block("\n".join(TITLES), "list")]
    assert body_of(lead + contents + BODY) == texts(lead + BODY)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (
            "*** START OF THE PROJECT GUTENBERG EBOOK X ***",
            "*** END OF THE PROJECT GUTENBERG EBOOK X ***",
        ),
        ("*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*", "End of Project Gutenberg's X"),
    ],
)
def test_gutenberg_boilerplate_even_of_two_books_in_one_file(start, end):
    header = [Block(prose("header")), Block(start), Block("Produced by A. Volunteer")]
    licence = [Block(end), *chapter("Section 1. Terms of use")]
    blocks = header + BODY[:18] + licence + header[:2] + BODY[18:] + licence
    assert body_of(blocks) == texts(BODY)


def test_adverts_after_the_end_go_but_an_appendix_stays():
    end = [Block("THE END")]
    assert body_of(BODY + end + chapter("Messrs. Field's List", 1)) == texts(BODY)
    blocks = BODY + end + chapter("Appendix A. Tables", 1)
    assert body_of(blocks) == texts(blocks)


def test_a_licence_as_an_appendix():
    clauses = [
        block
        for title in ("0. Preamble", "1. Copying")
        for block in (heading(title), Block("You may copy the work under this License, at no fee."))
    ]
    licence = [heading("Appendix B. Free Documentation License"), *clauses]
    assert body_of(BODY + licence) == texts(BODY)


@pytest.mark.parametrize(
    "title", ["Vorwort", "Предисловие", "まえがき", "Preface to the Second Edition"]
)
def test_other_titles_of_a_preface(title):
    assert body_of(chapter(title, 2) + BODY) == texts(BODY)


def test_a_publishers_catalogue_without_a_title():
    lines = [line for p in PLANTS for line in (f"Crown 8vo. {len(p)}s. 6d. net.", f"On the {p}")]
    assert body_of(BODY + [Block(line) for line in lines]) == texts(BODY)


def test_a_book_whose_title_sounds_like_a_chapter():
    notice = Block(f"Copyright 2019 Ann Example. All rights reserved. {prose(1, 2)}")
    assert body_of([heading("Introduction to Gardening"), notice, *BODY]) == texts(BODY)


def test_a_paper_keeps_the_text_above_its_copyright_line():
    opening = chapter("Loam and Yield", 5)
    blocks = [*opening, Block("© 2019 Field Press"), *chapter("Method", 30)]
    assert body_of(blocks) == texts(opening + chapter("Method", 30))


def test_a_section_in_the_middle_is_no_advert():
    blocks = BODY[:18] + chapter("Works by Capability Brown", 1) + BODY[18:]
    assert body_of(blocks) == texts(blocks)
