from pathlib import Path

import pytest

from dataset.shelves import RESULTS, book, chapter, heading, on_options, prose
from shelftune.errors import UserError
from shelftune.extract.book import Block, Book, Record
from shelftune.runtime.files import read_json

TOPIC = {"topic": "options-trading"}
CHAT = {
    "messages": [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "sky"}}]},
    ],
    "tools": [{"type": "function", "function": {"name": "sky"}}],
}


def options_book(name):
    return book(chapter(name, 20, on_options))


def test_names_and_off_topic_books_do_not_change_the_dataset(shelf):
    shelf.books = {"alpha.pdf": options_book("Calls"), "omega.pdf": options_book("Puts")}
    shelf.rows(**TOPIC)
    before = (RESULTS / "dataset.jsonl").read_bytes()
    shelf.books["zulu.pdf"] = shelf.books.pop("alpha.pdf")
    shelf.books["garden.txt"] = book(chapter("Calls", 20))
    shelf.rows(**TOPIC)
    assert (RESULTS / "dataset.jsonl").read_bytes() == before
    assert b".pdf" not in before


def test_an_added_book_leaves_the_other_rows_alone(shelf):
    shelf.books = {"a": book(chapter("Beds", 30))}
    before = shelf.rows()
    shelf.books["b"] = book(chapter("Hedges", 30))
    assert [row for row in shelf.rows() if row in before] == before


def test_records_and_code_pass_every_filter(shelf):
    plain = {"text": "Index"}
    code = {"messages": [{"role": "user", "content": "f?"}, {"role": "assistant", "content": "}"}]}
    shelf.books = {
        "notes.jsonl": Book("", "records", records=[Record(plain, 1), Record(CHAT, 2)]),
        "f.c": Book("", "code", records=[Record(code, 1)]),
    }
    rows = shelf.rows(**TOPIC)
    assert len({row.pop("id") for row in rows}) == 3
    expected = [{"kind": "record"} | plain, {"kind": "record"} | CHAT, {"kind": "code"} | code]
    assert sorted(rows, key=str) == sorted(expected, key=str)


def test_a_short_book_and_slides_are_not_lost(shelf):
    slides = [[heading(f"Slide {n}", page=n), Block(f"Point {n}", page=n)] for n in range(1, 9)]
    shelf.books = {"deck.pdf": book(*slides)}
    [row] = shelf.rows()
    assert row["text"] == "\n\n".join(f"# Slide {n}\n\nPoint {n}" for n in range(1, 9))


def test_a_passage_in_two_books_is_trained_on_once(shelf):
    shared = [Block(prose("shared"))]
    shelf.books = {"a": book(chapter("A"), shared), "b": book(chapter("B"), shared)}
    assert str(shelf.rows()).count(shared[0].text) == 1
    stats = read_json(RESULTS / "dataset.stats.json")
    assert (stats["rows"], stats["dropped"]) == (2, {"repeated paragraph": 1})
    assert str(shelf.rows(dataset={"drop_repeats": False})).count(shared[0].text) == 2


def test_of_a_repeated_passage_the_copy_from_a_pdf_goes(shelf):
    text = prose("shared")
    for seed in "abcd":
        pdf = book(chapter(seed, page=1), [Block(text.replace("e ", "e- "), page=2)])
        shelf.books = {"a": pdf, "b": book(chapter("B"), [Block(text)])}
        assert text in str(shelf.rows())


def test_junk_goes_unless_it_is_wanted(shelf):
    shelf.books = {"a": book(chapter("A"), [Block("* * *")])}
    assert "* * *" not in str(shelf.rows())
    assert "* * *" in str(shelf.rows(dataset={"drop_junk": False}))


@pytest.mark.parametrize(
    ("books", "settings", "curation", "cause"),
    [
        ({}, {}, "", r"could be read.*rejected\.json"),
        ({"a": book(chapter("Beds"))}, TOPIC, "", "matches the topic.*`topic`"),
        ({"a": book(chapter("Beds"))}, {}, "book,decision\na,drop", r"curation\.csv drops all"),
        ({"a": book([Block("\ufffd" * 900)])}, {}, "", "drop_junk"),
        ({"a": book([Block("Copyright 2020. All rights reserved.")])}, {}, "", "only front and"),
    ],
)
def test_an_empty_dataset_says_why(shelf, books, settings, curation, cause):
    shelf.books = books
    Path("curation.csv").write_text(curation)
    with pytest.raises(UserError, match=cause):
        shelf.rows(**settings)
    assert (RESULTS / "relevant/report.csv").exists()
    assert not (RESULTS / "dataset.jsonl").exists()
