"""What the review page's requests do to the curation file, with no browser and no Snakemake."""

from pathlib import Path

import pytest

from dataset.conftest import shelf
from dataset.shelves import book, chapter, heading, prose
from shelftune.dataset.review import is_approved
from shelftune.extract.book import Block
from shelftune.runtime.files import file_digest
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.table import read_rules
from shelftune.serve.errors import HttpError
from shelftune.serve.review import PageRequest, Review
from shelftune.workflow.records import StageRecord

__all__ = ["shelf"]

FILE = Path("curation.csv")
CITED = [
    Block(f"Brine, A. ({year}). Soils of Vessby. London: Tide Press.") for year in range(1980, 1999)
]


@pytest.fixture
def garden(shelf):
    soil = [*chapter("Soil"), heading("Bibliography", 2), *CITED]
    shelf.books = {"a.txt": book(soil, chapter("Seeds"), chapter("Water"))}
    kept = shelf.kept()
    assert prose("Soil 0") in kept and "Tide Press" not in kept
    return shelf


def flip(review, decision, book="a.txt", **place):
    return review.decide(PageRequest(lines=[CurationLine(book, decision, **place)], is_switch=True))


def test_a_passage_switched_off_and_on_goes_with_its_chapter(garden):
    passage = next(row["id"] for row in garden.select() if row["chapter"] == "Seeds")
    review = Review(FILE, [])
    flip(review, "drop", id=passage)
    assert prose("Seeds 0") not in garden.kept()
    flip(review, "keep", id=passage)
    flip(review, "drop", chapter="Seeds")
    assert prose("Seeds 0") not in garden.kept()
    flip(review, "keep", id=passage)
    assert prose("Seeds 0") in garden.kept()


@pytest.mark.parametrize("place", [{}, {"chapter": "Soil"}])
@pytest.mark.parametrize("topic", [None, "options-trading"])
def test_a_switch_that_goes_back_leaves_no_line(garden, place, topic):
    before = garden.kept(topic=topic)
    review = Review(FILE, [])
    there, back = ("keep", "drop") if topic else ("drop", "keep")
    flip(review, there, **place)
    assert garden.kept(topic=topic) != before
    flip(review, back, **place)
    assert garden.kept(topic=topic) == before and not read_rules(FILE)[0]


def test_a_chapter_switched_on_in_a_dropped_book_leaves_its_bibliography_out(garden):
    review = Review(FILE, [])
    flip(review, "drop")
    flip(review, "keep", chapter="Soil")
    kept = garden.kept()
    assert prose("Soil 3") in kept and "Tide Press" not in kept and prose("Seeds 0") not in kept


def test_undo_says_what_it_undid_in_another_tab(garden):
    ours, theirs = Review(FILE, []), Review(FILE, [])
    flip(theirs, "drop", chapter="Seeds")
    flip(theirs, "keep", chapter="Seeds")
    every = [CurationLine("a.txt", "drop", id=row["id"]) for row in garden.select()[:2]]
    theirs.decide(PageRequest(lines=every))
    assert [ours.undo(PageRequest())["undone"] for _ in range(3)] == [
        "Took back “drop” for 2 passages of a.txt.",
        "Restored “drop” for a.txt, Seeds.",
        "Took back “drop” for a.txt, Seeds.",
    ]


def test_decisions_on_a_renamed_book_can_be_taken_back(garden):
    FILE.write_text("book,chapter,decision\na.txt,,study first\na.txt,Seeds,drop\nnew/,,first\n")
    garden.books["new/b.txt"] = garden.books.pop("a.txt")
    garden.select()
    review = Review(FILE, [])
    shown = [(line["book"], line["decision"]) for line in review.state()["lines"]]
    assert shown == [("new/b.txt", "first"), ("new/b.txt", "drop"), ("new/", "first")]
    review.decide(PageRequest(lines=[CurationLine("new/b.txt", "not first")]))
    flip(review, "keep", "new/b.txt", chapter="Seeds")
    assert [rule.book for rule in read_rules(FILE)[0]] == ["new/"]


@pytest.mark.parametrize("change", [None, "books", "config", "decisions"])
def test_approval_is_refused_only_for_a_change_that_the_page_did_not_show(
    shelf, monkeypatch, change
):
    shelf.books = {name: book(chapter(name), chapter("Seeds")) for name in ("a.txt", "b.txt")}
    keys = {}

    def build(_):
        shelf.rows(**keys)
        inputs = {"manifest": file_digest(Path("results/manifest.json"))}
        StageRecord(keys | {"curation": FILE.exists()}, inputs, {}).save("select")

    monkeypatch.setattr("shelftune.serve.review.build", build)
    (repeating,) = {row["book"] for row in shelf.select() if row["reason"] == "repeat"}
    build([])
    review = Review(FILE, [])
    shown = flip(review, "drop", *shelf.books.keys() - {repeating})
    asked = PageRequest(edition=shown["edition"], version=shown["version"])
    if change == "books":
        shelf.books["c.txt"] = book(chapter("Ponds"))
    elif change == "config":
        keys["select"] = {"neighbors": 2}
    elif change == "decisions":
        review.decide(PageRequest(lines=[CurationLine(repeating, "first")]))
    if change:
        with pytest.raises(HttpError, match=change):
            review.approve(asked)
    else:
        assert review.approve(asked)["edition"] != shown["edition"]
    assert is_approved(Path("results/dataset.jsonl")) == (not change)
