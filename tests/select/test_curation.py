import csv
import shutil
from pathlib import Path

import pytest
from pydantic import ValidationError

from dataset.shelves import RELEVANT, book, chapter, heading, prose
from shelftune.config.select import Select
from shelftune.errors import UserError
from shelftune.extract.book import Block, Book, Record
from shelftune.extract.manifest import Document
from shelftune.runtime.files import read_json
from shelftune.select.curation.table import Rule, read_rules

FILE = Path("curation.csv")
HEADER = "book,chapter,pages,id,decision\n"
CLEAN = "book,chapter,pages,decision\nGärten.pdf,Soil,,drop\nGärten.pdf,,3-4,keep\n"
TITLES = ["Preface", "Chapter 1. Soil", "Chapter 2. Seeds", "Chapter 3. Water"]


@pytest.fixture
def garden(shelf):
    """Two pages for each title."""
    blocks = []
    for page in range(1, 9):
        blocks += [heading(TITLES[page // 2], page=page)] if page % 2 else []
        blocks.append(Block(prose(page), page=page))
    shelf.books = {"plants/Garden.pdf": book(blocks), "other.txt": book(chapter("Ponds"))}
    return shelf


def pages_kept(shelf, lines=None, **settings):
    if lines is not None:
        FILE.write_text(HEADER + lines)
    kept = shelf.kept(**settings)
    return [page for page in range(1, 9) if prose(page) in kept]


def unmatched():
    found = read_json(RELEVANT / "manifest.json")["unmatched_curation"]
    return {entry["line"]: entry["reason"] for entry in found}


@pytest.mark.parametrize(
    ("lines", "pages"),
    [
        ("", [3, 4, 5, 6, 7, 8]),
        ("plants/Garden.pdf,,,,drop", []),
        ("GARDEN,,,,drop", []),
        ("eBooks\\plants\\garden.pdf,,,,drop", []),
        ("plants/,,,,drop", []),
        ("Garden.pdf,,4-6,,drop", [3, 7, 8]),
        ('Garden.pdf,,"3, 7-",,drop', [4, 5, 6]),
        ("Garden.pdf,Chapter 2. Seeds,,,drop", [3, 4, 7, 8]),
        ("Garden.pdf,seeds,,,drop", [3, 4, 7, 8]),
        ("Garden.pdf,2,,,drop", [3, 4, 7, 8]),
        (",Preface,,,keep", [1, 2, 3, 4, 5, 6, 7, 8]),
        ("Garden.pdf,,6,,drop\nGarden.pdf,Seeds,,,keep\nGarden.pdf,,,,drop", [5]),
        ("Garden.pdf,Soil,,,keep\nGarden.pdf,Soil,,,drop", [5, 6, 7, 8]),
    ],
)
def test_what_a_line_can_name(garden, lines, pages):
    assert pages_kept(garden, lines) == pages
    assert not unmatched()
    assert FILE.read_text() == HEADER + lines


def test_keeping_a_book_overrules_the_topic_and_not_its_front_matter(garden):
    assert pages_kept(garden, "Garden,,,,keep", topic="options-trading") == [3, 4, 5, 6, 7, 8]


def test_in_a_copy_of_the_report_only_changed_rows_count(garden):
    rows = garden.select()
    for row in rows:
        row["decision"] = {"1": "KEEP", "3": "Drop"}.get(row["pages"], row["decision"])
    with FILE.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    assert pages_kept(garden) == [1, 4, 5, 6, 7, 8]
    shutil.copy(RELEVANT / "report.csv", FILE)
    garden.books["renamed.pdf"] = garden.books.pop("plants/Garden.pdf")
    shutil.rmtree(".shelftune")
    assert pages_kept(garden) == [1, 4, 5, 6, 7, 8]
    assert pages_kept(garden, topic="options-trading") == [1]


def test_a_decision_follows_a_renamed_book(garden):
    pages_kept(garden, "Garden.pdf,Soil,,,drop")
    for old, new in (("plants/Garden.pdf", "b.pdf"), ("b.pdf", "c.pdf")):
        garden.books[new] = garden.books.pop(old)
        assert pages_kept(garden) == [5, 6, 7, 8]


def test_a_decision_follows_a_duplicate_unless_that_is_only_a_part(garden):
    garden.others = [
        Document(name, "duplicate", name, "plants/Garden.pdf", chars=chars)
        for name, chars in (("whole.epub", 4000), ("part.pdf", 900))
    ]
    lines = "whole.epub,Soil,,,drop\npart.pdf,,,,drop\nwhole.epub,,7,,drop"
    assert pages_kept(garden, lines) == [5, 6, 7, 8]
    assert list(unmatched()) == [3, 4]


def test_records_can_be_dropped_by_line(shelf):
    records = [Record({"text": word}, line) for line, word in enumerate(["a", "b", "c"], 1)]
    shelf.books = {"r.jsonl": Book("", "records", records=records)}
    FILE.write_text("book,line,decision\nr.jsonl,2,drop")
    assert shelf.kept().split() == ["a", "c"]


def test_lines_that_match_nothing_are_reported(garden, capsys):
    lines = "othr.txt,,,,drop\nother.txt,Soil,,,drop\nother.txt,,2,,drop\n,,,p123,keep\nother.txt"
    assert pages_kept(garden, lines) == [3, 4, 5, 6, 7, 8]
    causes = ["did you mean `other.txt`", "no chapter", "only PDFs", "id p123", "no decision"]
    assert all(cause in unmatched()[line] for line, cause in enumerate(causes, 2))
    assert "curation.csv, line 3 matches nothing" in capsys.readouterr().err


def test_a_drop_of_an_id_that_nothing_explains_stops_the_build(garden):
    with pytest.raises(UserError, match=r"line 2: no passage has the id p123.*\.shelftune/"):
        pages_kept(garden, ",,,p123,drop")


def test_study_first_marks_rows_and_changes_nothing_else(shelf):
    titles = ["Soil", "Seeds", "Water"]
    shelf.books = {"a.txt": book(*map(chapter, titles)), "b.txt": book(chapter("Ponds"))}
    settings = {"dataset": {"chunk_chars": 1200, "min_chars": 100}}
    before = shelf.rows(**settings)
    FILE.write_text("book,chapter,decision\na.txt,Seeds,Study first\nb.txt,,first\n")
    rows = shelf.rows(**settings)
    wanted = [prose(f"{title} {number}") for title in ("Seeds", "Ponds") for number in range(4)]
    marked = [row.pop("first", None) for row in rows]
    assert marked == [any(text in row["text"] for text in wanted) or None for row in rows]
    assert rows == before and None in marked


def test_a_workbook_beside_the_expected_name_is_mentioned(garden, capsys):
    Path("curation.xlsx").touch()
    garden.select()
    assert "curation.xlsx is not read" in capsys.readouterr().err


def test_the_file_cannot_be_one_that_builds_overwrite():
    with pytest.raises(ValidationError, match="outside"):
        Select(curation="results/relevant/report.csv")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        ("My decisions, May,,\n,,,\n" + CLEAN.replace("\n", ",,\n,,,\n\n")).encode(),
        CLEAN.replace("book", "Book")
        .replace("decision", "DECISION")
        .replace("drop", "Drop")
        .encode(),
        CLEAN.replace(",", " , ").replace("3-4", "pp. 3 – 4").encode(),
        CLEAN.replace("\n", '\n# a "comment, drop\n', 1).replace("3-4", "3 to 4").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / FILE).write_bytes(saved)
    (first, second), _, idle = read_rules(tmp_path / FILE)
    assert first == Rule(first.number, "drop", book="Gärten.pdf", chapter="Soil")
    assert second == Rule(second.number, "keep", book="Gärten.pdf", pages=(range(3, 5),))
    assert not idle


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("a.pdf,drop", "no header row"),
        ("PK\x03\x04", "Save it as CSV"),
        ("book,pgaes,decision\na,3,drop", "Did you mean `pages`"),
        ("book,file,decision\na,b,drop", "both mean `book`"),
        (HEADER + "a,,,,dorp", "line 2: the decision is `dorp`"),
        (HEADER + "\na,,03-May,,drop", "line 3: .*made a date"),
        (HEADER + "a,,2026-03-05,,drop", "made a date"),
        (HEADER + "a,,9-3,,drop", "`pages` is `9-3`"),
        (HEADER + 'a,,"1,200",,drop', "one number or two"),
        (HEADER + ",,3,,drop", "names no book"),
        (HEADER + "a,drop", "stands in the `chapter` column"),
        (HEADER + 'a,"Soil,,,drop\nb,,,,drop', "line 2: a quote"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, saved, message):
    (tmp_path / FILE).write_text(saved)
    with pytest.raises(UserError, match=message):
        read_rules(tmp_path / FILE)
