"""Setting a book's title and author in the curation file."""

from dataclasses import replace
from pathlib import Path

import pytest

from dataset.shelves import RELEVANT, book, chapter
from shelftune.errors import UserError
from shelftune.extract.manifest import Document, store_book
from shelftune.extract.shelf.former import FORMER_BOOKS
from shelftune.runtime.files import read_json
from shelftune.select.curation.books import BookNames
from shelftune.select.curation.lines import CurationLine
from shelftune.select.curation.overrule import Curation
from shelftune.select.curation.store import CurationFile
from shelftune.select.curation.table import Rule
from shelftune.select.passage import selections

FILE = Path("curation.csv")
NAMED = "book,title,author\na.txt,Tides,Ada Brine\n"


@pytest.fixture
def two(shelf):
    shelf.books = {"a.txt": book(chapter("Soil")), "b.txt": book(chapter("Ponds"))}
    return shelf


def credits(shelf):
    shelf.select()
    found = selections(RELEVANT / "manifest.json")
    return {each.path: (each.title, each.author) for each in found if each.title or each.author}


def test_a_title_and_author_change_no_row_and_follow_a_rename(two):
    rows = two.rows()
    FILE.write_text(NAMED)
    assert two.rows() == rows
    assert not read_json(RELEVANT / "manifest.json")["unmatched_curation"]
    two.books["moved/c.txt"] = two.books.pop("a.txt")
    assert credits(two) == {"moved/c.txt": ("Tides", "Ada Brine")}


def test_only_a_line_for_a_whole_book_counts_and_its_title_names_the_book(two):
    lines = ["a,,,Tides,", "a,,,,Ada Brine", "b,Ponds,keep,A note,", "Tides,,drop,,", "x,,,X,"]
    FILE.write_text("\n".join(["book,chapter,decision,title,author", *lines]))
    assert credits(two) == {"a.txt": ("Tides", "Ada Brine")}
    manifest = read_json(RELEVANT / "manifest.json")
    assert [each["path"] for each in manifest["dropped"]] == ["a.txt"]
    assert [each["line"] for each in manifest["unmatched_curation"]] == [6]


def test_a_dash_removes_a_wrong_author_from_the_kept_copy_too(shelf):
    kept = Document("a.epub", "kept", "1", title="Tides", author="Tess Typist")
    FILE.write_text("book,author\na.pdf,-\n")
    (found,) = Curation(FILE, [kept, Document("a.pdf", "duplicate", "2", "a.epub")]).books
    assert (found.title, found.author) == ("Tides", "")


@pytest.mark.parametrize("text", [NAMED, "book,title,author,decision\na.txt,Tides,Ada Brine,keep"])
def test_the_review_page_leaves_the_title_alone(two, text):
    FILE.write_text(text)
    for decisions in (["automatic"], ["drop"], ["keep", "automatic"]):
        for decision in decisions:
            CurationFile(FILE).save([CurationLine("a.txt", decision)])
        assert credits(two) == {"a.txt": ("Tides", "Ada Brine")}
        assert bool(read_json(RELEVANT / "manifest.json")["dropped"]) == (decisions == ["drop"])


@pytest.mark.parametrize("text", ["book,title,descision\na,,drop", "book,title,decision\na,drop"])
def test_a_decision_is_never_taken_for_a_title_or_passed_over(two, text):
    FILE.write_text(text)
    with pytest.raises(UserError, match=r"decision|`title` column"):
        two.select()


def test_a_line_finds_a_book_by_any_title_that_it_has_had(shelf):
    store_book(FORMER_BOOKS / "1" / "old.book", replace(book(), title="Before the upgrade"))
    first = Document("a.pdf", "kept", "1", title="In Calibre")
    BookNames([first], [])
    names = BookNames([replace(first, title="Edited")], [])
    for title in ("Before the upgrade", "In Calibre", "Edited"):
        assert names.ids_for(Rule(1, "drop", book=title)) == {"1"}
