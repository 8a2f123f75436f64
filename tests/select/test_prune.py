"""What the report calls kept is in the dataset, and curation can overrule the rest."""

from pathlib import Path

import pytest

from dataset.shelves import RELEVANT, book, chapter, heading, prose
from shelftune.extract.book import Block, Book, Record
from shelftune.select.curation.lines import CurationLine, edited
from shelftune.select.curation.overrule import overrule
from shelftune.select.curation.table import Rule
from shelftune.select.passage import read_passages, selections

FILE = Path("curation.csv")
SHARED = prose("shared")


def dataset_text(shelf):
    return "\n\n".join(row["text"] for row in shelf.rows())


def passages():
    manifest = RELEVANT / "manifest.json"
    return [passage for each in selections(manifest) for passage in read_passages(manifest, each)]


@pytest.fixture
def editions(shelf):
    """The PDF comes second, so it loses the shared paragraph."""
    texts = [SHARED, "* * *", "It costs 19 crowns."]
    shelf.books = {
        "first.md": book([heading("Fares"), Block(SHARED), Block("It costs 17 crowns.")]),
        "second.pdf": book([heading("Fares", page=1), *(Block(text, page=1) for text in texts)]),
    }
    return shelf


def test_all_kept_text_is_in_the_dataset_and_is_kept_once(editions):
    text = dataset_text(editions)
    kept = [passage.text for passage in passages() if passage.decision == "keep"]
    assert all(each in text for each in kept)
    assert "".join(kept).count(SHARED) == text.count(SHARED) == 1
    assert (RELEVANT / "corpus.txt").read_text().count(f"# Fares\n\n{SHARED}") == 2
    rows = [row for row in editions.select() if row["book"] == "second.pdf"]
    assert [(row["decision"], row["reason"], row["excerpt"][:25]) for row in rows] == [
        ("keep", "body text", "Fares It costs 19 crowns."),
        ("drop", "repeat", SHARED[:25]),
        ("drop", "debris", "* * *"),
    ]


def test_a_heading_without_text_and_a_repeated_record_are_not_called_kept(shelf):
    records = [Record({"text": "a"}, line) for line in (1, 2)]
    shelf.books = {
        "a.md": book([Block(SHARED)]),
        "b.pdf": book([heading("Lost", page=1), Block(SHARED, page=1)]),
        "c.jsonl": Book("", "records", records=records),
    }
    kept = [(row["book"], row["line"]) for row in shelf.select() if row["decision"] == "keep"]
    assert kept == [("a.md", ""), ("c.jsonl", "1")]


def test_a_repeat_comes_back_when_its_first_copy_is_dropped(editions):
    FILE.write_text("book,decision\nfirst.md,drop")
    assert dataset_text(editions).count(SHARED) == 1


def test_a_repeat_is_kept_by_its_id_and_not_with_its_book(editions):
    (repeat,) = (row["id"] for row in editions.select() if row["reason"] == "repeat")
    stored = [passage for passage in passages() if passage.book == "second.pdf"]
    overrule(stored, [Rule(2, "keep", book="second.pdf")])  # As the review page does.
    assert [passage.decision for passage in stored] == ["keep", "drop", "keep"]
    FILE.write_text("book,decision\nsecond.pdf,keep")
    assert dataset_text(editions).count(SHARED) == 1
    for decision, copies in (("keep", 2), ("drop", 1)):
        line = CurationLine("second.pdf", decision, id=repeat)
        FILE.write_text(edited(FILE.read_text(), FILE, [line], {}))
        text = dataset_text(editions)
        assert (text.count(SHARED), text.count("19 crowns")) == (copies, 1)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", {"colour"}),
        ("copy.pdf,,keep", {"colour", "color"}),
        ("copy.pdf,,keep\nbook.epub,,drop", {"color"}),
        ("book.epub,,keep\ncopy.pdf,,drop", {"colour"}),
        ("copy.pdf,,keep\nbook.epub,Paint,drop", set()),
        ("copy.pdf,,keep\ncopy.pdf,Paint,drop", set()),
    ],
)
def test_curation_overrules_the_choice_of_copy(shelf, lines, expected):
    shelf.books = {
        name: book(chapter("Soil"), [heading("Paint"), Block(f"{SHARED} Mind the {word}.")])
        for name, word in (("book.epub", "colour"), ("copy.pdf", "color"))
    }
    shelf.duplicates = {"copy.pdf": "book.epub"}
    FILE.write_text(f"book,chapter,decision\n{lines}")
    text = dataset_text(shelf)
    assert {word for word in ("colour", "color") if word in text} == expected
    soil = {p.book for p in passages() if p.decision == "keep" and prose("Soil 0") in p.text}
    assert soil == {"copy.pdf" if "copy.pdf,,keep" in lines else "book.epub"}
